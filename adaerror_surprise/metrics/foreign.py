"""Scores from algorithms that are not ours: in batches where their form is known."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from surprise import NMF, SVD, AlgoBase, BaselineOnly, PredictionImpossible, SVDpp

from ..data import Ratings
from ..kernels import objects
from ..models import Blend, Factors, ItemScores
from ..scoring.scorers import Scorer


def keeps(algo: AlgoBase, parent: type, *methods: str) -> bool:
    """Whether the algorithm runs the parent's own code for these methods."""
    own = (getattr(getattr(algo, name), "__func__", None) for name in methods)
    return all(method is getattr(parent, name) for method, name in zip(own, methods, strict=True))


def estimates(algo: AlgoBase, users: list[object], items: list[object]) -> np.ndarray:
    """Return the unclipped estimate for each pair of inner ids, as `AlgoBase.predict` would."""
    job = algo.estimate, users, items, PredictionImpossible, algo.default_prediction
    return np.array(objects.call_on_pairs(*job), float)


@dataclass(frozen=True)
class PairwiseScorer:
    """One call per (user, item), for an algorithm of unknown form."""

    algo: AlgoBase
    train: Ratings

    def scores(self, users: np.ndarray) -> np.ndarray:
        scores = np.array([self._row(user) for user in users.tolist()], np.float32)
        if not np.isfinite(scores).all():
            raise ValueError(f"{type(self.algo).__name__} gave a score that is NaN or infinite.")
        return scores

    def _row(self, user: int) -> np.ndarray | list[float]:
        n_items = self.train.n_items
        if keeps(self.algo, AlgoBase, "predict"):
            return estimates(self.algo, [user] * n_items, list(range(n_items)))
        uid = self.train.users.ids.item(user)
        return [
            self.algo.predict(uid, iid, clip=False).est for iid in self.train.items.ids.tolist()
        ]

    def factor_form(self) -> None:
        return None


def scorer_of(algo: AlgoBase, train: Ratings) -> Scorer:
    forms = (SVD, NMF, SVDpp, BaselineOnly)
    form = next((form for form in forms if keeps(algo, form, "estimate", "predict")), None)
    if form is None:
        return PairwiseScorer(algo, train)
    pu, qi = (np.empty((n, 0)) for n in train.shape) if form is BaselineOnly else (algo.pu, algo.qi)
    if form is SVDpp:
        rated = csr_array((np.ones(len(train)), (train.user_codes, train.item_codes)), train.shape)
        pu = pu + rated @ algo.yj / np.sqrt(rated.sum(axis=1))[:, None]
    biases = algo.bi if getattr(algo, "biased", True) else np.zeros(train.n_items)
    pu, qi, biases = (np.asarray(part, np.float32) for part in (pu, qi, biases))
    if not all(np.isfinite(part).all() for part in (pu, qi, biases)):
        raise ValueError(f"{type(algo).__name__} has parameters that are NaN or infinite.")
    return Blend([Factors(pu, qi), ItemScores(biases)])
