"""Who-rated-what priors: what a row's parameters should be, judging by its partners alone.

A user's prior is the sum, over the items that they rated, of a vector per item, divided by about
the root of their number. Those vectors are the ridge regression of the users' current parameters
on that matrix. Items get their priors in the same way from their users.
"""

import numpy as np
from scipy.linalg.blas import saxpy

from .. import kernels
from ..threads import Threads
from .partners import Partners

_RIDGE = 1.5
_COUNT_POWER = 0.55  # A row's sum is divided by its count to this power.
_WEIGHT_POWER = 0.15  # Rows with more ratings are better known, and weigh a little more.


class PriorRegression:
    """The regression, kept up with its moving target by one conjugate-gradient step at a time.

    With A the scaled 0/1 matrix and W the rows' weights, it minimises
    ‖√W (target − A Y)‖² + ridge ‖Y‖², and `priors` is A Y.
    """

    def __init__(self, own: Partners, other: Partners, width: int, threads: Threads) -> None:
        self._own, self._other, self._threads = own, other, threads
        counts = np.maximum(own.counts, 1)
        typical = counts.mean()
        weights = counts**_WEIGHT_POWER / np.mean(counts**_WEIGHT_POWER)
        self.scale_rule = level, power = typical ** (_COUNT_POWER - 0.5), -_COUNT_POWER
        self.scales = (level * counts**power).astype(np.float32)
        self.weights = weights.astype(np.float32)

        def zeros(partners: Partners) -> np.ndarray:
            shape = len(partners.counts), width
            return np.zeros(shape, np.float32) if width == 1 else kernels.padded_zeros(*shape)

        self.priors, self._effect, self._last_effect = (zeros(own) for _ in range(3))
        self.coefficients, self._direction, self._last_direction = (zeros(other) for _ in range(3))
        self._last_curvature = 0.0
        self._ones = np.ones(len(other.counts), np.float32)
        self._diagonal = np.empty((len(other.counts), 1), np.float32)
        other.sum((self.weights * self.scales**2)[:, None], self._ones, self._diagonal, threads)
        self._diagonal += _RIDGE

    def step(self, target: np.ndarray) -> None:
        # A direction changes Y; its effect is the change that it makes to √W A Y.
        direction, effect = self._direction, self._effect
        last_direction, last_effect = self._last_direction, self._last_effect
        root_weights = np.sqrt(self.weights)

        misfit = np.subtract(target, self.priors, out=effect)
        misfit *= (self.weights * self.scales)[:, None]
        self._other.sum(misfit, self._ones, direction, self._threads)
        _add(direction, -_RIDGE, self.coefficients)
        downhill = direction.copy()
        direction /= self._diagonal
        self._own.sum(direction, root_weights * self.scales, effect, self._threads)

        if self._last_curvature > 0:
            overlap = _dot(effect, last_effect) + _RIDGE * _dot(direction, last_direction)
            _add(direction, -overlap / self._last_curvature, last_direction)
            _add(effect, -overlap / self._last_curvature, last_effect)
        curvature = _dot(effect, effect) + _RIDGE * _dot(direction, direction)
        slope = _dot(downhill, direction)
        # Once nothing is left to fit, what remains of the direction is rounding error.
        if curvature <= 1e-9 * self._last_curvature or curvature == 0:
            self._last_curvature = 0.0
            return
        _add(self.coefficients, slope / curvature, direction)
        scale = (slope / curvature / root_weights)[:, None]
        self.priors += np.multiply(effect, scale, out=last_effect)
        self._direction, self._last_direction = last_direction, direction
        self._effect, self._last_effect = last_effect, effect
        self._last_curvature = curvature


def _dot(left: np.ndarray, right: np.ndarray) -> float:
    return float(np.vdot(left, right))


def _add(total: np.ndarray, factor: float, part: np.ndarray) -> None:
    saxpy(part.reshape(-1), total.reshape(-1), a=factor)
