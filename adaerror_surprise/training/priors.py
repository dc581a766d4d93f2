"""Who-rated-what priors: what a row's parameters should be, judging by its partners alone.

A user's prior is the sum, over the items that they rated, of a vector per item, divided by about
the root of their number. Those vectors are the ridge regression of the users' current parameters
on that matrix. Items get their priors in the same way from their users.
"""

import numpy as np
from scipy.linalg.blas import saxpy

from ..kernels import padded_zeros
from ..threads import Threads
from .schedule import Schedule
from .sgd import Side

_RIDGE = 1.5
_COUNT_POWER = 0.55  # A row's sum is divided by its count to this power.
_WEIGHT_POWER = 0.15  # Rows with more ratings are better known, and weigh a little more.
_COLUMNS = 64  # They are independent, so a few at a time need less cache and scratch space.


class Priors:
    """One side's regressions.

    With A the scaled 0/1 matrix and W the rows' weights, each minimises
    ‖√W (target − A Y)‖² + ridge ‖Y‖², and the priors are A Y.
    """

    CHANGING = ("_regressions",)

    def __init__(self, schedule: Schedule, side: int, own: Side, threads: Threads) -> None:
        self.schedule, self.side, self.threads, self._own = (
            schedule.on_channel(side),
            side,
            threads,
            own,
        )
        counts, shards = np.maximum(schedule.counts[side], 1), schedule.shards.over(side)
        weights = counts**_WEIGHT_POWER / shards.average(counts**_WEIGHT_POWER)
        self.scale_rule = level, power = (
            shards.average(counts) ** (_COUNT_POWER - 0.5),
            -_COUNT_POWER,
        )
        self.scales = (level * counts**power).astype(np.float32)[:, None]
        self.weights = weights.astype(np.float32)[:, None]
        self.diagonal = _RIDGE + self.sum_onto(1 - side, self.weights * self.scales**2)
        own.priors, stride = padded_zeros(*own.factors.shape), own.factors.shape[1]
        parts = [np.s_[:, first : first + _COLUMNS] for first in range(0, stride, _COLUMNS)]
        pairs = [(own.factors[part], own.priors[part]) for part in parts]
        pairs.append((own.rows["bias"][:, None], own.rows["bias_prior"][:, None]))
        self._regressions = [Regression(*pair, len(self.diagonal)) for pair in pairs]

    def sum_onto(self, side: int, source: np.ndarray) -> np.ndarray:
        return self.schedule.sum_partners(side, source, self.threads)

    def refresh(self, biased: bool) -> None:
        with np.errstate(all="ignore"):  # The driver reports divergence.
            for regression in self._regressions if biased else self._regressions[:-1]:
                regression.step(self)

    def freeze(self) -> None:
        """Free what only further steps would need."""
        for regression in self._regressions:
            regression.last = []
            regression.target = regression.priors = np.empty(0)

    def shares(self, partners: np.ndarray) -> np.ndarray:
        """Return these partners' rows of Y: for the factors, and then for the bias."""
        k = self._own.n_factors
        shares = np.empty((len(partners), k + 1), np.float32)
        for first, regression in zip(range(0, k, _COLUMNS), self._regressions, strict=False):
            shares[:, first : min(first + _COLUMNS, k)] = regression.coefficients[
                partners, : k - first
            ]
        shares[:, k:] = self._regressions[-1].coefficients[partners]
        return shares


class Regression:
    """Some columns, kept up with their moving target by one conjugate-gradient step at a time."""

    CHANGING = ("coefficients", "last")

    def __init__(self, target: np.ndarray, priors: np.ndarray, n_partners: int) -> None:
        self.target, self.priors = target, priors
        self.coefficients = np.zeros((n_partners, target.shape[1]), np.float32)
        self.last: list = []  # The last step's direction, effect and curvature.

    def step(self, of: Priors) -> None:
        # A direction changes Y; its effect is the change that it makes to √W A Y.
        side, shards, root_weights = of.side, of.schedule.shards, np.sqrt(of.weights)

        def dots(*pairs: tuple[int, np.ndarray, np.ndarray]) -> list[float]:
            """Each pair comes with its side. One message serves them all."""
            own = np.array([np.vdot(left, right) for _, left, right in pairs], float)
            return np.where([n == 0 for n, _, _ in pairs], shards.sum(own), own).tolist()

        misfit = np.subtract(self.target, self.priors, out=_aligned_like(self.target))
        misfit *= of.weights * of.scales
        downhill = of.sum_onto(1 - side, misfit)
        del misfit
        _add(downhill, -_RIDGE, self.coefficients)
        direction = np.divide(downhill, of.diagonal, out=_aligned_like(downhill))
        effect = of.sum_onto(side, direction)
        effect *= root_weights * of.scales

        last_curvature = 0.0
        if self.last:
            last_direction, last_effect, last_curvature = self.last
            effects, directions = dots(
                (side, effect, last_effect), (1 - side, direction, last_direction)
            )
            overlap = effects + _RIDGE * directions
            _add(direction, -overlap / last_curvature, last_direction)
            _add(effect, -overlap / last_curvature, last_effect)
            del last_direction, last_effect
        self.last = []
        effects, directions, slope = dots(
            (side, effect, effect),
            (1 - side, direction, direction),
            (1 - side, downhill, direction),
        )
        curvature = effects + _RIDGE * directions
        # Once nothing is left to fit, what remains of the direction is rounding error.
        if curvature > 1e-9 * last_curvature:
            _add(self.coefficients, slope / curvature, direction)
            self.priors += effect * (slope / curvature / root_weights)
            self.last = [direction, effect, curvature]


def _aligned_like(rows: np.ndarray) -> np.ndarray:
    return np.empty_like(rows, order="C") if rows.shape[1] == 1 else padded_zeros(*rows.shape)


def _add(total: np.ndarray, factor: float, part: np.ndarray) -> None:
    saxpy(part.reshape(-1), total.reshape(-1), a=factor)
