"""Who-rated-what priors: what a row's parameters should be, judging by its partners alone.

A user's prior is the sum, over the items that they rated, of a vector per item, divided by about
the root of their number. Those vectors are the ridge regression of the users' current parameters
on that matrix. Items get their priors in the same way from their users. Any features are
further columns of the matrix.
"""

import numpy as np

from ...chunks import chunks, row_chunks
from ...engine.schedule import Schedule
from ...engine.sgd import Side
from ...models.encoding import Encoded
from ...placement import beside, on_host
from ...threads import Threads
from . import constants
from .feature_columns import FeatureColumns


class Priors:
    """One side's regressions.

    With A the scaled 0/1 matrix and W the rows' weights, each minimises
    ‖√W (target − A Y)‖² + ridge ‖Y‖², and the priors are A Y.
    """

    CHANGING = ("_regressions",)

    def __init__(
        self,
        schedule: Schedule,
        side: int,
        own: Side,
        threads: Threads,
        features: Encoded | None = None,
    ) -> None:
        self.schedule, self.side = schedule.on_channel(side), side
        self._threads, self._own, self._n_partners = threads, own, schedule.shape[1 - side]
        counts, shards = np.maximum(schedule.counts[side], 1), schedule.shards.over(side)
        weights = counts**constants.PRIOR_WEIGHT_POWER / shards.average(
            counts**constants.PRIOR_WEIGHT_POWER
        )
        self.scale_rule = level, power = (
            shards.average(counts) ** (constants.PRIOR_COUNT_POWER - 0.5),
            -constants.PRIOR_COUNT_POWER,
        )
        scales, weights = (a.astype(np.float32)[:, None] for a in (level * counts**power, weights))
        device = schedule.device
        self.inverse_roots, self.weighted_scales = map(
            device.put, (weights**-0.5, weights * scales)
        )
        self.effect_scales = device.put(scales) / self.inverse_roots
        squares = on_host(self.schedule.sum_partners(1 - side, self.effect_scales**2, threads))
        self._features = None
        if features is not None:
            rows = features.placed((schedule.user_slots, schedule.item_slots)[side], len(counts))
            self._features = FeatureColumns(rows, weights, scales)
            squares = np.vstack([squares, self._features.squares])
        self.inverse_diagonal = device.put(1 / (constants.PRIOR_RIDGE + squares))
        self._spares: dict[tuple[int, int], np.ndarray] = {}
        own.priors, stride = device.zeros(*own.factors.shape), own.factors.shape[1]
        parts = [np.s_[:, columns] for columns in chunks(stride, constants.PRIOR_COLUMNS)]
        pairs = [(own.factors[part], own.priors[part]) for part in parts]
        pairs.append((own.rows["bias"][:, None], own.rows["bias_prior"][:, None]))
        self._regressions = [
            Regression(*pair, device.zeros(len(squares), pair[0].shape[1])) for pair in pairs
        ]

    def times(self, coefficients: np.ndarray, out: np.ndarray) -> None:
        """Multiply by the matrix, before its scales."""
        of_partners = coefficients[: self._n_partners]
        self.schedule.sum_partners(self.side, of_partners, self._threads, out)
        if self._features is not None:
            out += beside(self._features.times(on_host(coefficients[self._n_partners :])), out)

    def transposed_times(self, rows: np.ndarray, out: np.ndarray) -> None:
        self.schedule.sum_partners(1 - self.side, rows, self._threads, out[: self._n_partners])
        if self._features is not None:
            out[self._n_partners :] = beside(self._features.transposed_times(on_host(rows)), out)

    def scratch(self, side: int, like: np.ndarray) -> np.ndarray:
        spare = self._spares.pop((side, like.shape[1]), None)
        return self.schedule.device.zeros(*like.shape) if spare is None else spare

    def keep_scratch(self, own: np.ndarray, of_partners: np.ndarray) -> None:
        """Fresh memory costs more than the arithmetic that is done in it."""
        if max(own.nbytes, of_partners.nbytes) <= constants.MOST_SPARE_BYTES:
            self._spares[self.side, own.shape[1]] = own
            self._spares[1 - self.side, own.shape[1]] = of_partners

    def refresh(self, biased: bool) -> None:
        with np.errstate(all="ignore"):  # The driver reports divergence.
            for regression in self._regressions if biased else self._regressions[:-1]:
                regression.step(self)

    def freeze(self) -> None:
        """Free what only further steps would need."""
        self._spares.clear()
        for regression in self._regressions:
            regression.last = []
            regression.target = regression.priors = np.empty(0)

    def shares(self, partners: np.ndarray) -> np.ndarray:
        """Return these partners' rows of Y: for the factors, and then for the bias."""
        k = self._own.n_factors
        shares = np.empty((len(partners), k + 1), np.float32)
        for first, regression in zip(
            range(0, k, constants.PRIOR_COLUMNS), self._regressions, strict=False
        ):
            columns, own = (
                shares[:, first : min(first + constants.PRIOR_COLUMNS, k)],
                on_host(regression.coefficients),
            )
            for part in row_chunks(columns):
                columns[part] = own[partners[part], : k - first]
        shares[:, k:] = on_host(self._regressions[-1].coefficients)[partners]
        return shares


class Regression:
    """Some columns, kept up with their moving target by one conjugate-gradient step at a time."""

    CHANGING = ("coefficients", "last")

    def __init__(self, target: np.ndarray, priors: np.ndarray, coefficients: np.ndarray) -> None:
        self.target, self.priors, self.coefficients = target, priors, coefficients
        self.last: list = []  # The last step's direction, effect and curvature.

    def step(self, of: Priors) -> None:
        # A direction changes Y; its effect is the change that it makes to √W A Y.
        side, shards, kernel = of.side, of.schedule.shards, of.schedule.device.kernels
        effect = of.scratch(side, self.target)
        kernel.weigh_differences(self.target, self.priors, of.weighted_scales, effect)
        of.transposed_times(effect, direction := of.scratch(1 - side, self.coefficients))
        last_direction, last_effect, last_curvature = self.last or (direction, effect, 0.0)
        *of_direction, slope, last_slope = kernel.scale_and_measure(
            direction, of.inverse_diagonal, last_direction, self.coefficients, constants.PRIOR_RIDGE
        )
        of.times(direction, effect)
        of_effect = kernel.scale_and_measure(effect, of.effect_scales, last_effect)[:2]

        # One message serves them all. Those of the last step make this one conjugate to it.
        products = np.append(np.transpose([of_effect, of_direction]), [slope, last_slope])
        is_over_users = np.array([0, 1, 0, 1, 1, 1]) == side
        products = np.where(is_over_users, shards.sum(products), products)
        curvature, overlap = (products[:4].reshape(2, 2) @ [1, constants.PRIOR_RIDGE]).tolist()
        slope, last_slope = products[4:].tolist()
        share = overlap / last_curvature if self.last else 0.0
        floor = 1e-9 * last_curvature + 1e-4 * curvature
        curvature, slope = curvature - share * overlap, slope - share * last_slope
        if self.last:
            of.keep_scratch(last_effect, last_direction)
        self.last = []
        # Once nothing is left to fit, what remains of the direction is rounding error.
        if curvature > floor:
            step = slope / curvature
            kernel.turn_and_advance(direction, last_direction, share, self.coefficients, step)
            kernel.turn_and_advance(effect, last_effect, share, self.priors, step, of.inverse_roots)
            self.last = [direction, effect, curvature]
