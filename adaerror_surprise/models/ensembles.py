"""Signals that average many small factor models."""

from dataclasses import dataclass

import numpy as np

from .factors import Biases, Factors
from .part import Signal, array, inner

_LEAST_WEIGHT = 1e-6  # Where no local model reaches, the signal is zero.


@dataclass(eq=False)
class LocalFactors(Signal):
    """The mean of local models, each weighted by a kernel of the user times one of the item."""

    NAME = "local factors"

    weighted: Factors = inner(Factors)  # The models side by side, each scaled by its kernels.
    kernels: Factors = inner(Factors)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.weighted.scores(users) / self.kernels.scores(users).clip(_LEAST_WEIGHT)

    def pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        weights = self.kernels.pair_scores(users, items).clip(_LEAST_WEIGHT)
        return self.weighted.pair_scores(users, items) / weights


@dataclass(eq=False)
class ClusteredFactors(Signal):
    """The mean over co-clusterings of the pair's block's model.

    Each weighs more if the rating that it points to is a usual one for the user and the item.
    """

    NAME = "local factors"

    baseline: Biases = inner(Biases)  # What the models' scores are added to.
    user_clusters: np.ndarray = array(np.int32, "clusterings", "users")
    item_clusters: np.ndarray = array(np.int32, "clusterings", "items")
    # A user has a vector for each cluster of items, and an item for each cluster of users.
    user_vectors: np.ndarray = array(np.float32, "clusterings", "users", "columns", "k")
    item_vectors: np.ndarray = array(np.float32, "clusterings", "items", "strips", "k")
    cuts: np.ndarray = array(np.float64, "cuts")  # Between the levels of rating.
    user_trust: np.ndarray = array(np.float64, "users", "cuts + 1")
    item_trust: np.ndarray = array(np.float64, "items", "cuts + 1")

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self._rows_from_pairs(users, len(self.item_trust))

    def pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        baselines = self.baseline.pair_scores(users, items)
        total, total_weight = np.zeros(len(users)), np.zeros(len(users))
        for n, vectors in enumerate(zip(self.user_vectors, self.item_vectors, strict=True)):
            blocks = Factors(*(side.reshape(-1, side.shape[-1]) for side in vectors))
            scores = blocks.pair_scores(
                users * vectors[0].shape[1] + self.item_clusters[n].take(items),
                items * vectors[1].shape[1] + self.user_clusters[n].take(users),
            )
            levels = np.searchsorted(self.cuts, baselines + scores)
            weights = 1 + self.user_trust[users, levels] + self.item_trust[items, levels]
            total += weights * scores
            total_weight += weights
        return total / total_weight
