"""What gives the scores of all items for a block of users."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np


class FactorForm(NamedTuple):
    """Scores that are pu @ qi.T + bi, whose best can be found without working out the rest."""

    pu: np.ndarray
    qi: np.ndarray
    bi: np.ndarray | None = None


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
