"""Group-sparse matrix factorisation."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from ..engine.learner import Record
from ..estimators.attributes import Fitted
from ..learners.fit import Fit
from ..models import Factors, Part
from ..parameters import count, number, rank
from .alternating import Alternating
from .method import RatingMethod, WithEpochs, fit_biases

_PENALTY, _GROUP = 0.85, 0.02  # Times the noise level.
_LEAST_NORM = 1e-6
_STEPS = 5  # Of conjugate gradients; each lowers the objective, so rows need not be solved exactly.


@dataclass(eq=False, repr=False)
class GSMF(RatingMethod, WithEpochs):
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

    _OFFERS = ("neighbours",)

    pu, qi = Fitted(Factors, "pu"), Fitted(Factors, "qi")

    n_factors: int = rank(50)
    n_epochs: int = count(15, 0)
    reg_all: float | None = number(None)
    _: KW_ONLY
    group_penalty: float | None = number(None)
    n_groups: int = count(3, 1, 1000)

    def _learn(self, fit: Fit) -> None:
        fit.train(_Learner(self, fit))


class _Learner(Alternating):
    def __init__(self, model: GSMF, fit: Fit) -> None:
        data, (_, self._unit, residuals) = fit.data, fit_biases(fit)
        super().__init__(fit, (data.user_codes, data.item_codes), model.n_factors, model.n_epochs)
        self._model, self._targets = model, residuals.astype(np.float32)
        self._entries = self._by_row(self._targets, np.ones_like(self._targets))
        self._groups = fit.rng.permutation(data.n_items) % model.n_groups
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
            own, other = self.factors[side], self.factors[1 - side]
            self.problems[side].solve(
                self._entries[side], other, self._penalty + more, 0, own, self.threads, _STEPS
            )
        error = np.square(self._targets - self.scores()).sum(dtype=float)
        penalty = self._penalty * sum(np.square(side).sum(dtype=float) for side in self.factors)
        penalty += 2 * self._group_penalty * self._group_norms().sum()
        return {"train_loss": (error + penalty) / len(self._targets)}

    def fitted(self) -> list[Part]:
        pu, qi = self.current().sides
        return [Factors(pu, qi * np.float32(self._unit))]
