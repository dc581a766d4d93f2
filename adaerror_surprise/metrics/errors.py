"""Surprise's rating measures, from arrays."""

import numpy as np
from surprise import AlgoBase, accuracy

from ..data import IdMap, Ratings
from ..estimators.base import Estimator
from ..serving import estimates as serving
from .foreign import estimates, keeps
from .timing import moments_of


def rating_measures(model: AlgoBase, test: Ratings, kinds: list[str]) -> dict[str, float]:
    truths, guesses = _truths_and_estimates(model, test)
    errors = guesses - truths
    mse = float(np.mean(errors**2))
    results = {"rmse": mse**0.5, "mse": mse, "mae": float(np.mean(np.abs(errors)))}
    if "fcp" in kinds:
        rows = zip(test.user_codes.tolist(), truths.tolist(), guesses.tolist(), strict=True)
        results["fcp"] = float(accuracy.fcp([(u, 0, r, est, 0) for u, r, est in rows], False))
    return results


def _truths_and_estimates(model: AlgoBase, test: Ratings) -> tuple[np.ndarray, np.ndarray]:
    """Prediction objects cost more than most models do, so they are made only if needed."""
    if isinstance(model, Estimator) and not model._is_customised():
        users, items = test.codes_in(model.data_)
        wanted = test.values if model.model_.positives is None else np.ones(len(test))
        moments = moments_of(test, model.model_)
        return wanted, serving.estimates(model.model_, users, items, True, model.n_jobs, moments)
    if not keeps(model, AlgoBase, "predict", "test"):
        _, _, truths, guesses, _ = zip(*model.test(list(test)), strict=True)
        return np.array(truths, float), np.array(guesses, float)
    trainset = model.trainset
    users = _inner_ids(test.users, trainset._raw2inner_id_users)[test.user_codes]
    items = _inner_ids(test.items, trainset._raw2inner_id_items)[test.item_codes]
    return test.values, estimates(model, users.tolist(), items.tolist()).clip(
        *trainset.rating_scale
    )


def _inner_ids(ids: IdMap, known: dict[object, int]) -> np.ndarray:
    inner = (known.get(raw, f"UKN__{raw}") for raw in ids.ids.tolist())
    return np.fromiter(inner, object, len(ids))
