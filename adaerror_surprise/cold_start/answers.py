"""How the training users would have answered about any item, and what their answers predict."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack

from ..chunks import chunks
from ..data import Ratings
from ..kernels import ordering
from ..kernels.sparse import product
from ..threads import Threads, thread_count

RIDGE = 50.0
_TASTE = 0.6  # The size of a typical rating's feature, where having seen the item is 1.
_USERS_PER_SUM = 20_000  # Sums in float32 are exact enough over this many.
_ROWS_PER_TASK = 128


@dataclass(frozen=True)
class Scale:
    """What a value says: whether the item was seen, how it tasted, and whether it was liked."""

    counts: bool
    mean: float
    deviation: float
    threshold: float

    @classmethod
    def of(cls, data: Ratings, threshold: float | None) -> "Scale":
        counts = data.kind != "ratings"
        values = np.log1p(np.maximum(data.values, 0)) if counts else data.values
        if threshold is None:
            # The mean of equal ratings can round to just above them.
            threshold = np.nextafter(0, 1) if counts else min(data.mean, data.value_range[1])
        if data.value_range[1] < threshold:
            raise ValueError(f"Nothing is liked: no value reaches the threshold {threshold:g}.")
        deviation = values.std() if np.ptp(values) else np.inf
        return cls(counts, float(values.mean()), float(deviation), float(threshold))

    def features(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seen = values > 0 if self.counts else np.ones(len(values))
        values = np.log1p(np.maximum(values, 0)) if self.counts else values
        return seen, seen * _TASTE * (values - self.mean) / self.deviation


class Answers:
    """An item gives two features: 1 if the user has seen it, and their centred rating, or 0."""

    def __init__(self, data: Ratings, scale: Scale) -> None:
        # Grouping spares SciPy's sort. No pair repeats.
        entries = np.arange(len(data), dtype=np.int32)
        indptr, order = ordering.group_by(data.item_codes, entries, data.n_items)
        users, values = data.user_codes.take(order), data.values.take(order)
        self._seen, self._tastes, liked = (
            csc_array((part.astype(np.float32), users, indptr), data.shape)
            for part in (*scale.features(values), values >= scale.threshold)
        )
        self.liked = liked.tocsr()
        self.liked.eliminate_zeros()
        self.n_seen = self._seen.sum(axis=0)

    def features(self, items: np.ndarray) -> csr_array:
        """Return a row for each user: whether they saw each of the items, and then their tastes."""
        return hstack([self._seen[:, items], self._tastes[:, items]]).tocsr()

    def regression(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ridge regression of every item's likes on these items' features."""
        features = self.features(items)
        gram = scatter(features, features) + RIDGE * np.eye(features.shape[1])
        weights = np.linalg.solve(gram, scatter(features, self.liked))
        levels = _means(self.liked) - _means(features) @ weights
        return weights.astype(np.float32), levels.astype(np.float32)

    def targets(self, items: np.ndarray) -> csr_array:
        """Return the likes of these items, weighted for choosing questions.

        Unweighted, the best questions would be those that tell how much a user rates, which
        changes no list. And lists are mostly made of the better liked items.
        """
        per_user = np.maximum(np.diff(self.liked.indptr), 1)
        liked = self.liked[:, items]
        of_users = np.repeat((per_user.mean() / per_user) ** 0.5, np.diff(liked.indptr))
        liked.data *= of_users * (_means(liked) ** 0.25).take(liked.indices)
        return liked


def scatter(left: csr_array, right: csr_array) -> np.ndarray:
    """Return the products of the columns, after taking off their means."""
    n_users = left.shape[0]
    total = -n_users * np.outer(_means(left), _means(right))

    def add(rows: slice, columns: csr_array, block: csr_array) -> None:
        total[rows] += product(columns[rows], block)

    parts = chunks(len(total), _ROWS_PER_TASK)
    with Threads(thread_count(None) if len(parts) > 1 else 1) as threads:
        for users in chunks(n_users, _USERS_PER_SUM):
            threads.each(partial(add, columns=left[users].T.tocsr(), block=right[users]), parts)
    return total


def _means(matrix: csr_array) -> np.ndarray:
    return ordering.sum_by(matrix.indices, matrix.shape[1], matrix.data) / matrix.shape[0]
