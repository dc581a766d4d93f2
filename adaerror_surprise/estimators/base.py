"""What every estimator shares: Surprise's protocol, on arrays."""

import copy
import dataclasses
import itertools
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from surprise import AlgoBase, Prediction, PredictionImpossible, Trainset

from ..data import UNKNOWN, Ratings, as_ratings
from ..data.surprise_objects import paused_gc, tuple_columns
from ..training.checkpoint import Checkpoint
from ..training.driver import Record, run_epochs

# By [user is unknown][item is unknown].
UNKNOWN_SIDES = ((None, "item"), ("user", "user and item"))
_INTEGERS = (int, np.integer)


class NotFittedError(ValueError, AttributeError):
    """The model was used before `fit`."""


class Estimator(AlgoBase):
    """An AlgoBase that works in batches. Subclasses are dataclasses of their parameters."""

    _data: Ratings

    def __post_init__(self) -> None:
        AlgoBase.__init__(self)

    def _fit(self, data: Ratings) -> None:
        """Set the fitted attributes."""
        raise NotImplementedError

    def _estimates(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return the unclipped estimate for each pair of codes, which may be UNKNOWN."""
        raise NotImplementedError

    def _can_estimate_unknown(self) -> bool:
        return True

    def _truths(self, given: np.ndarray) -> Any:
        """Return the true values that estimates are to be compared with."""
        return given

    def _annotate(
        self, predictions: list[Prediction], users: np.ndarray, items: np.ndarray
    ) -> None:
        """Add to the predictions' details."""

    def _train(self, learner: Any, checkpoint: Checkpoint | None = None) -> None:
        def after_epoch(record: Record) -> object:
            model = copy.copy(self)
            model.__dict__.update(learner.fitted())
            return self.callback(model, record)

        callback = self.callback and after_epoch
        progress = callback, self.verbose, self.n_epochs, checkpoint
        self.history_ = run_epochs(learner, learner.stopping, *progress)
        if hasattr(learner, "finish"):
            learner.finish()
        self.__dict__.update(learner.fitted())

    def fit(self, trainset: Any) -> Self:
        """Learn from a Trainset, Dataset, Ratings, DataFrame or sparse matrix.

        A fit that fails or is interrupted leaves the model as it was.
        """
        return self._refit(trainset)

    def _refit(self, trainset: Any, **options: Any) -> Self:
        data = as_ratings(trainset)
        if len(data) == 0:
            raise ValueError("The training set is empty: there are no ratings to learn from.")
        fitted = copy.copy(self)
        AlgoBase.fit(fitted, trainset if isinstance(trainset, Trainset) else data.to_trainset())
        fitted._data = data
        fitted._fit(data, **options)
        self.__dict__ = fitted.__dict__
        return self

    @property
    def data_(self) -> Ratings:
        """The training data."""
        try:
            return self._data
        except AttributeError:
            message = f"This {type(self).__name__} is not fitted yet: call fit first."
            raise NotFittedError(message) from None

    def estimate(self, u: Any, i: Any) -> float:
        """Return the unclipped estimate for Surprise's inner ids."""
        n_users, n_items = self.data_.shape
        user = int(u) if isinstance(u, _INTEGERS) and 0 <= u < n_users else UNKNOWN
        item = int(i) if isinstance(i, _INTEGERS) and 0 <= i < n_items else UNKNOWN
        if (user < 0 or item < 0) and not self._can_estimate_unknown():
            raise PredictionImpossible(self._details(user < 0, item < 0)["reason"])
        return self._estimate(user, item)

    def _estimate(self, user: int, item: int) -> float:
        return float(self._estimates(np.array([user], np.int32), np.array([item], np.int32))[0])

    def default_prediction(self) -> float:
        return self.data_.mean

    def predict(
        self,
        uid: Hashable,
        iid: Hashable,
        r_ui: float | None = None,
        clip: bool = True,
        verbose: bool = False,
    ) -> Prediction:
        """As in Surprise. `details["unknown"]` names the side that training never saw, if any."""
        user, item = self.data_.users.code(uid), self._data.items.code(iid)
        details = self._details(user < 0, item < 0)
        try:
            est = self.estimate(
                f"UKN__{uid}" if user < 0 else user, f"UKN__{iid}" if item < 0 else item
            )
            if isinstance(est, tuple):  # A subclass may add details, as Surprise allows.
                est, details = est[0], est[1] | details
        except PredictionImpossible as error:
            est = self.default_prediction()
            details |= {"was_impossible": True, "reason": str(error)}
        if clip:
            lowest, highest = self._clip_range()
            est = lowest if est < lowest else highest if est > highest else est
        prediction = tuple.__new__(Prediction, (uid, iid, r_ui, est, details))
        if verbose:
            print(prediction)
        return prediction

    def predict_many(
        self, users: Iterable[Hashable], items: Iterable[Hashable], clip: bool = True
    ) -> np.ndarray:
        """Return what `predict` would estimate for each (user, item) pair."""
        return self._predict_codes(*self._codes(users, items), clip)

    def test(self, testset: Iterable[Any], verbose: bool = False) -> list[Prediction]:
        """As in Surprise: a Prediction for each (user, item, rating), in order."""
        if verbose or self._is_customised():
            return AlgoBase.test(self, testset, verbose)
        with paused_gc():
            uids, iids, truths = tuple_columns(list(testset))
            users, items = self._codes(uids, iids)
            kinds = [self._details(*sides) for sides in itertools.product((False, True), repeat=2)]
            details = map(
                dict.copy, map(kinds.__getitem__, (2 * (users < 0) + (items < 0)).tolist())
            )
            estimates = self._predict_codes(users, items, True).tolist()
            rows = zip(uids, iids, self._truths(truths), estimates, details, strict=True)
            predictions = list(map(tuple.__new__, itertools.repeat(Prediction), rows))
            self._annotate(predictions, users, items)
            return predictions

    def _is_customised(self) -> bool:
        """Whether a user's subclass changes predictions in a way that batches would miss."""
        return any(
            not getattr(self, name).__module__.startswith("adaerror_surprise.")
            for name in ("estimate", "predict", "default_prediction")
        )

    def _codes(self, users: Any, items: Any) -> tuple[np.ndarray, np.ndarray]:
        user_codes, item_codes = self.data_.users.codes(users), self._data.items.codes(items)
        if len(user_codes) != len(item_codes):
            raise ValueError(f"There are {len(user_codes)} users but {len(item_codes)} items.")
        return user_codes, item_codes

    def _predict_codes(self, users: np.ndarray, items: np.ndarray, clip: bool) -> np.ndarray:
        estimates = self._estimates(users, items)
        if not self._can_estimate_unknown():
            estimates[(users < 0) | (items < 0)] = self.default_prediction()
        return estimates.clip(*self._clip_range()) if clip else estimates

    def _clip_range(self) -> tuple[float, float]:
        lowest, highest = self._data.value_range
        return (lowest, highest) if lowest == highest else self._data.rating_scale

    def _details(self, new_user: bool, new_item: bool) -> dict[str, Any]:
        unknown = UNKNOWN_SIDES[new_user][new_item]
        if unknown is None:
            return {"was_impossible": False}
        if self._can_estimate_unknown():
            return {"was_impossible": False, "unknown": unknown}
        return {"was_impossible": True, "reason": f"Unknown {unknown}.", "unknown": unknown}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, as in scikit-learn."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Change parameters for the next fit, as in scikit-learn."""
        if unknown := sorted(params.keys() - self.get_params().keys()):
            raise ValueError(f"{type(self).__name__} has no parameter {unknown[0]!r}.")
        self.__dict__.update(params)
        return self

    def __repr__(self) -> str:
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        changed = [f"{k}={v!r}" for k, v in self.get_params().items() if v != defaults[k]]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __getstate__(self) -> dict[str, Any]:
        """Leave out caches and Surprise's lists, which are large and are rebuilt on demand."""

        def is_cache(name: str) -> bool:
            return isinstance(getattr(type(self), name, None), cached_property)

        state = {name: value for name, value in vars(self).items() if not is_cache(name)}
        if "_data" in state:
            state["trainset"] = self._data.to_trainset()
        return state
