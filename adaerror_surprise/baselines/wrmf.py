"""Weighted regularised matrix factorisation, also known as implicit ALS."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from .. import kernels
from ..data import Ratings
from ..estimators.newcomers import Newcomers
from ..estimators.ranker import POSITIVES, FactorRanker
from ..estimators.saving import FACTORS, Layout
from ..parameters import count, number, rank
from ..scoring.fold_in import Entries, square_roots
from ..threads import Threads
from ..training.driver import Record
from ..training.implicit import positive_weight
from ..training.spectral import gram, transform
from .alternating import Alternating
from .method import RankingMethod, WithEpochs

_PENALTY = 0.8  # Times the confidence and the noise level.
_STEPS = 2  # Of conjugate gradients, which the Gram matrix preconditions.


@dataclass(eq=False, repr=False)
class WRMF(FactorRanker, RankingMethod, Newcomers, WithEpochs):
    """Alternating least squares for implicit feedback (Hu, Koren and Volinsky 2008).

    It minimises Σ c (x − pu[u] @ qi[i])² + reg_all (‖P‖² + ‖Q‖²) over all cells. An empty cell has
    x = 0 and c = 1. A positive has x = 1 and c = 1 + alpha × w, where w is 1, or for counts
    log(1 + count) scaled to a mean of 1.

    Parameters
    ----------
    n_factors, n_epochs : int
    reg_all, alpha : float, optional
        By default they follow the size and density of the data.
    """

    _LAYOUT: ClassVar[Layout] = {
        **FACTORS,
        **POSITIVES,
        "alpha_": (np.float64, ()),
        "reg_all_": (np.float64, ()),
    }

    n_factors: int = rank(128)
    n_epochs: int = count(15, 0)
    reg_all: float | None = number(None)
    _: KW_ONLY
    alpha: float | None = number(None, 1e-3)

    def _learn(self, data: Ratings, rng: np.random.Generator, threads: Threads) -> None:
        pairs = self._positive_pairs()
        learner = _Learner(self, pairs, rng, threads)
        self.alpha_ = self.alpha or positive_weight(len(pairs[0]), data.shape)
        # The penalty must stay below the largest singular value, or every factor would vanish.
        longest = max(side.counts.max() for side in learner.problems)
        automatic = _PENALTY * (1 + self.alpha_) * min(learner.noise, longest**0.5)
        self.reg_all_ = automatic if self.reg_all is None else self.reg_all
        weights = self._entry_values(data.values, 0)
        learner.start(*self._regression(weights[weights > 0]), self.reg_all_)
        self._train(learner)

    def _regression(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the targets and weights that add a positive to the sum over all cells."""
        extra = (self.alpha_ * np.maximum(weights, 1e-3)).astype(np.float32)
        return 1 + 1 / extra, extra

    @cached_property
    def _whitened_items(self) -> np.ndarray:
        inverse_root = square_roots(self.qi.T.astype(float) @ self.qi, self.reg_all_)[1]
        return kernels.padded(self.qi @ inverse_root)

    def _scores_for(self, items: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
        entries, features = Entries.of_one(items[values > 0], values), self._whitened_items
        row = np.zeros_like(features[:1])
        problem = *self._regression(values[values > 0]), features, np.ones_like(row), row, row
        kernels.vectorised.solve_rows(*entries[:2], *problem)
        return row @ features.T, 0.0


class _Learner(Alternating):
    def start(self, targets: np.ndarray, weights: np.ndarray, penalty: float) -> None:
        self._entries, self._penalty = self._by_row(targets, weights), penalty
        self._constant = -targets.sum(dtype=float)

    def final_epoch(self, share_done: float) -> Record:
        for side in (0, 1):
            loss = self._half_epoch(side)
        return {"train_loss": loss / len(self._entries[0][0])}

    def _half_epoch(self, side: int) -> float:
        """Solve where the sum over all cells is a plain penalty. Return the objective before."""
        (own, other), threads = self.factors[:: 1 - 2 * side], self.threads
        products = gram(other, np.ones(len(other), np.float32), threads)
        root, inverse_root = square_roots(products, self._penalty)
        features = kernels.padded(other)
        transform(features, inverse_root, threads)
        transform(own, root, threads)
        loss = self._constant + self._penalty * np.trace(products) + float(np.vdot(own, own))
        loss += self.problems[side].solve(
            self._entries[side], features, np.ones(own.shape[1]), 0, own, threads, _STEPS
        )
        transform(own, inverse_root, threads)
        return loss
