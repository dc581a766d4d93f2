"""What a list may hold, by the items' codes."""

from typing import NamedTuple

import numpy as np

from .. import kernels


class ItemSets(NamedTuple):
    """User n has indices[indptr[rows[n]]:indptr[rows[n] + 1]], or nothing if rows[n] < 0."""

    rows: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray

    @classmethod
    def nothing(cls, n_users: int) -> "ItemSets":
        return cls(np.full(n_users, -1, np.int32), np.zeros(1, np.int32), np.zeros(1, np.int32))

    def take(self, users: np.ndarray) -> "ItemSets":
        return ItemSets(self.rows[users], self.indptr, self.indices)


class Limits(NamedTuple):
    excluded: np.ndarray | None = None  # Marks the items that nobody gets.
    groups: np.ndarray | None = None  # Each item's, or -1.
    per_group: int = 0
    candidates: ItemSets | None = None  # All that each user may get.
    struck: ItemSets | None = None  # What each may not.

    def take(self, users: np.ndarray) -> "Limits":
        sets = self.candidates, self.struck
        return Limits(*self[:3], *(each and each.take(users) for each in sets))


NO_LIMITS = Limits()


def select_best(
    scores: np.ndarray, n: int, limits: Limits = NO_LIMITS
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's `n` best columns, followed by -1 if it has too few, and their scores."""
    best = np.empty((len(scores), n), np.int32)
    best_scores = np.empty(best.shape, np.float32)
    kernels.vectorised.select_best(scores, limits, best, best_scores)
    return best, best_scores
