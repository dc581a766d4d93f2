"""Group-sparse matrix factorisation."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ..data import Ratings
from ..parameters import count, number, rank
from ..threads import Threads
from ..training.driver import Record
from .alternating import Alternating
from .method import WithEpochs
from .rating_method import RatingFactors

_PENALTY, _GROUP = 0.85, 0.02  # Times the noise level.
_LEAST_NORM = 1e-6
_STEPS = 5  # Of conjugate gradients; each lowers the objective, so rows need not be solved exactly.


@dataclass(eq=False, repr=False)
class GSMF(RatingFactors, WithEpochs):
    """Group-sparse matrix factorisation (Yuan, Cheng, Zhang, Qiu and Lu 2014).

    Alternating least squares on the residuals of a baseline, for::

        Σ error² + reg_all (‖P‖² + ‖Q‖²) + 2 group_penalty Σ_groups Σ_factors ‖Q[group, factor]‖

    The last term lets a group of items switch factors off. The paper's groups are kinds of
    behaviour. Ratings have one kind, so as in the StableMA library the groups are random.

    Parameters
    ----------
    n_factors, n_epochs : int
    reg_all, group_penalty : float, optional
        By default they follow the size of the data.
    n_groups : int
    """

    n_factors: int = rank(50)
    n_epochs: int = count(15, 0)
    reg_all: float | None = number(None)
    _: KW_ONLY
    group_penalty: float | None = number(None)
    n_groups: int = count(3, 1, 1000)

    def _learn(self, data: Ratings, rng: np.random.Generator, threads: Threads) -> None:
        self._train(_Learner(self, data, rng, threads))


class _Learner(Alternating):
    def __init__(
        self, model: GSMF, data: Ratings, rng: np.random.Generator, threads: Threads
    ) -> None:
        super().__init__(model, (data.user_codes, data.item_codes), rng, threads)
        self._model, self._targets = model, model._residuals().astype(np.float32)
        self._entries = self._by_row(self._targets, np.ones_like(self._targets))
        self._groups = rng.permutation(data.n_items) % model.n_groups
        self._penalty = _PENALTY * self.noise if model.reg_all is None else model.reg_all
        automatic = _GROUP * self.noise * (data.n_items / model.n_groups) ** 0.5
        self._group_penalty = automatic if model.group_penalty is None else model.group_penalty

    def _group_norms(self) -> np.ndarray:
        squares = np.zeros((self._model.n_groups, self.k))
        np.add.at(squares, self._groups, self.factors[1][:, : self.k].astype(float) ** 2)
        return np.sqrt(squares)

    def final_epoch(self, share_done: float) -> Record:
        extra = self._group_penalty / np.maximum(self._group_norms(), _LEAST_NORM)
        for side, more in enumerate((np.zeros(self.k), extra[self._groups])):
            own, other = self.factors[:: 1 - 2 * side]
            self.problems[side].solve(
                self._entries[side], other, self._penalty + more, 0, own, self.threads, _STEPS
            )
        error = np.square(self._targets - self.scores()).sum(dtype=float)
        penalty = self._penalty * sum(np.square(side).sum(dtype=float) for side in self.factors)
        penalty += 2 * self._group_penalty * self._group_norms().sum()
        return {"train_loss": (error + penalty) / len(self._targets)}

    def fitted(self) -> dict[str, Any]:
        fitted = super().fitted()
        return fitted | {"qi": fitted["qi"] * np.float32(self._model._unit)}
