"""What gives the scores of all items for a block of users."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..kernels.sparse import Term


class FactorForm(NamedTuple):
    """Scores that are pu @ qi.T + bi, whose best can be found without working out the rest."""

    pu: np.ndarray
    qi: np.ndarray
    bi: np.ndarray | None = None
    item_scales: np.ndarray | None = None  # They multiply qi.
    # For some users, their rows of pu after scaling, and sparse terms to add to their scores.
    personal: Callable[[np.ndarray], tuple[np.ndarray, list[Term]]] | None = None

    def of_users(self, users: np.ndarray) -> tuple[np.ndarray, list[Term]]:
        if self.personal is not None:
            return self.personal(users)
        return self.pu[users].astype(np.float32, order="C", copy=False), []


class Scorer(Protocol):
    def scores(self, users: np.ndarray, /) -> np.ndarray:
        """Return a new float32 array with a row for each user and a column for each item."""

    def factor_form(self) -> FactorForm | None:
        """Return the same scores in that form, if they have it."""


@dataclass(frozen=True)
class RowScorer:
    """A scorer from a function that gives whole rows."""

    scores: Callable[[np.ndarray], np.ndarray]

    def factor_form(self) -> None:
        return None
