"""Weighted regularised matrix factorisation, also known as implicit ALS."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from .. import kernels
from ..engine.learner import Record
from ..engine.spectral import gram, transform
from ..engine.whitening import Whitening
from ..estimators.attributes import Fitted
from ..learners.fit import Fit
from ..learners.top_n.implicit import positive_weight
from ..models import AlsFoldIn, Factors, Part
from ..parameters import count, number, rank
from .alternating import Alternating
from .method import RankingMethod, WithEpochs

_PENALTY = 0.8  # Times the confidence and the noise level.
_STEPS = 2  # Of conjugate gradients, which the Gram matrix preconditions.


@dataclass(eq=False, repr=False)
class WRMF(RankingMethod, WithEpochs):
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

    _OFFERS = ("neighbours", "newcomers")

    pu, qi = Fitted(Factors, "pu"), Fitted(Factors, "qi")

    n_factors: int = rank(128)
    n_epochs: int = count(15, 0)
    reg_all: float | None = number(None)
    _: KW_ONLY
    alpha: float | None = number(None, 1e-3)

    def _learn(self, fit: Fit) -> None:
        fit.train(_Learner(self, fit, self._positives(fit)))


class _Learner(Alternating):
    def __init__(self, model: WRMF, fit: Fit, weights: np.ndarray) -> None:
        data, likes = fit.data, weights > 0
        pairs = data.user_codes[likes], data.item_codes[likes]
        super().__init__(fit, pairs, model.n_factors, model.n_epochs)
        alpha = model.alpha or positive_weight(len(pairs[0]), data.shape)
        # The penalty must stay below the largest singular value, or every factor would vanish.
        longest = max(side.counts.max() for side in self.problems)
        automatic = _PENALTY * (1 + alpha) * min(self.noise, longest**0.5)
        self._penalty = automatic if model.reg_all is None else model.reg_all
        self._fold_in = AlsFoldIn(alpha, self._penalty)
        targets, extra = self._fold_in.regression(weights[likes])
        self._entries, self._constant = self._by_row(targets, extra), -targets.sum(dtype=float)

    def fitted(self) -> list[Part]:
        return [self.current(), self._fold_in]

    def final_epoch(self, share_done: float) -> Record:
        for side in (0, 1):
            loss = self._half_epoch(side)
        return {"train_loss": loss / len(self._entries[0][0])}

    def _half_epoch(self, side: int) -> float:
        """Solve where the sum over all cells is a plain penalty. Return the objective before."""
        own, other, threads = self.factors[side], self.factors[1 - side], self.threads
        products = gram(other, np.ones(len(other), np.float32), threads)
        root, inverse_root = Whitening.of(products, self._penalty)
        features = kernels.padded(other)
        transform(features, inverse_root, threads)
        transform(own, root, threads)
        loss = self._constant + self._penalty * np.trace(products) + float(np.vdot(own, own))
        loss += self.problems[side].solve(
            self._entries[side], features, np.ones(own.shape[1]), 0, own, threads, _STEPS
        )
        transform(own, inverse_root, threads)
        return loss
