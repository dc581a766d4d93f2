"""The same list for everyone."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..data import Ratings
from ..estimators.newcomers import Newcomers
from ..estimators.ranker import POSITIVES
from ..estimators.saving import Layout
from ..scoring.scorers import RowScorer
from ..threads import Threads
from .method import RankingMethod


@dataclass(eq=False, repr=False)
class Popular(RankingMethod, Newcomers):
    """Score each item by the share of users for whom it is a positive."""

    _LAYOUT: ClassVar[Layout] = POSITIVES

    def _learn(self, data: Ratings, rng: np.random.Generator, threads: Threads) -> None:
        """The catalogue already knows the shares."""

    def _scorer(self) -> RowScorer:
        return RowScorer(lambda users: np.tile(self._catalogue.crowd[0], (len(users), 1)))

    def _pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self._catalogue.popularity(items)

    def _tells_anything(self, values: np.ndarray) -> bool:
        return False
