"""What gives the scores of all items for a block of users."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Scorer(Protocol):
    def scores(self, users: np.ndarray, /) -> np.ndarray:
        """Return a new float32 array with a row for each user and a column for each item."""

    def offsets(self, users: np.ndarray) -> np.ndarray | float:
        """Return what `scores` left out because it is the same for all of a user's items."""


@dataclass(frozen=True)
class FactorScorer:
    pu: np.ndarray
    qi: np.ndarray
    bu: np.ndarray | None = None
    bi: np.ndarray | None = None
    mean: float = 0.0

    def scores(self, users: np.ndarray) -> np.ndarray:
        scores = np.matmul(self.pu.take(users, 0), self.qi.T, dtype=np.float32)
        if self.bi is not None:
            scores += self.bi.astype(np.float32, copy=False)
        return scores

    def offsets(self, users: np.ndarray) -> np.ndarray | float:
        return self.mean if self.bu is None else self.mean + self.bu[users]


@dataclass(frozen=True)
class RowScorer:
    """A scorer from a function that gives whole rows."""

    scores: Callable[[np.ndarray], np.ndarray]

    def offsets(self, users: np.ndarray) -> float:
        return 0.0
