"""The starting values, rates and penalties of each user's and item's parameters."""

import math

import numpy as np

from ...chunks import row_chunks
from ...engine.sgd import Sgd, root_mean_square
from ...threads import Threads
from . import constants
from .biases import Pattern, fit_baseline, leading_factors
from .penalties import starting_penalties
from .settings import SIDE_PARTS, RatingSettings, given
from .steps import Optimizer, plan_steps


class RatingStart:
    """Sets up an `Sgd` whose targets are centred ratings, and keeps what training needs later."""

    def __init__(
        self,
        sgd: Sgd,
        held_out: np.ndarray,
        mean: float,
        settings: RatingSettings,
        optimizer: Optimizer,
        haste: float,
        rng: np.random.Generator,
        threads: Threads,
    ) -> None:
        self._sgd, self._settings, self._mean, self._haste = sgd, settings, mean, haste
        shards = sgd.schedule.shards
        self._pattern = Pattern(
            sgd.schedule.rows, sgd.schedule.shape, held_out, shards, sgd.schedule.device
        )
        self._baseline = baseline = fit_baseline(self._pattern, sgd.targets)
        self.noise = baseline.noise or abs(mean) or 1.0
        self._spread = root_mean_square(sgd.targets, shards)
        self.size = self._spread if settings.biased else math.hypot(mean, self._spread)
        self.steps = plan_steps(settings, optimizer, self.noise, self.size)
        self.penalties = starting_penalties(sgd.schedule.counts, self.noise, shards)
        # Biases that the user constrains have to carry their own level, as in SVD.
        free_biases = (
            settings.biased
            and settings.baseline_start
            and all(given(settings, "reg", bias) is None for _, bias in SIDE_PARTS)
            and all(given(settings, "lr", bias) != 0 for _, bias in SIDE_PARTS)
        )
        self.offset = baseline.offset if free_biases else 0.0

        for side in (0, 1):
            self._start_rows(side)
        self.runaway_loss = 100 * (self.size + self.noise + self._start_factors(rng, threads))
        sgd.targets += np.float32(-self.offset if settings.biased else mean)
        del self._pattern, self._baseline

    def _start_rows(self, side: int) -> None:
        settings, rows = self._settings, self._sgd.sides[side].rows
        factor, bias = SIDE_PARTS[side]
        counts = np.maximum(self._sgd.schedule.counts[side], 1)
        learned = self._baseline.penalties[side] / counts
        rows["rate"] = self._relative_rate(factor, counts, 1.0)
        rows["bias_rate"] = self._relative_rate(bias, counts, constants.BIAS_RATE * self.noise)
        rows["penalty"] = given(settings, "reg", factor, self.penalties[side])
        rows["bias_penalty"] = given(settings, "reg", bias, constants.BIAS_PENALTY * learned)
        if settings.baseline_start and settings.biased and given(settings, "lr", bias) != 0:
            shrink = np.minimum((1 + learned) / (1 + rows["bias_penalty"]), 1)
            rows["bias"] = shrink * self._effects(side)

    def _effects(self, side: int) -> np.ndarray:
        return self._baseline.biases[side] + (self._baseline.offset - self.offset) / 2

    def _relative_rate(self, part: str, counts: np.ndarray, automatic: float) -> np.ndarray | float:
        if (rate := given(self._settings, "lr", part)) is not None:
            return rate / (self.steps.first_step or 1)
        if self._settings.ada_lambda is not None or self._settings.final_epochs == 0:
            return 1.0
        haste = 1 + self._haste / (1 + counts / constants.THIN_ROW)
        return automatic * haste / (1 + counts / constants.HEAVY_ROW)

    def _start_factors(self, rng: np.random.Generator, threads: Threads) -> float:
        """Return the size of a random starting score."""
        settings, k = self._settings, self._sgd.users.n_factors
        ours = settings.baseline_start and settings.init_std_dev is None and not settings.init_mean
        # Small steps take many epochs to grow structure out of noise, or to shrink the noise.
        slow = ours and self.steps.slowness > 1.5
        deviation = settings.init_std_dev
        if deviation is None:
            deviation = constants.START_LENGTH / math.sqrt(max(k, 1))
            deviation = min(deviation, constants.SLOW_START_DEVIATION if slow else math.inf)
            deviation *= math.sqrt(self._baseline.noise)
        is_normal = bool(settings.init_mean or not self._haste)
        for side, draws in zip(self._sgd.sides, self._pattern.shards.generators(rng), strict=True):
            _fill(side.factors[:, :k], settings.init_mean, deviation, is_normal, draws, threads)

        # Without biases, the first factor stands in for them.
        first = int(ours and not settings.biased and k > 0 and abs(self._mean) > self._spread)
        if first:
            root = math.sqrt(abs(self._mean))
            for n, level in enumerate((math.copysign(root, self._mean), root)):
                self._sgd.sides[n].factors[:, 0] = level * (1 + self._effects(n) / self._mean)
        if slow and k > first:
            errors = self._sgd.targets - np.float32(self._baseline.offset)
            for biases, rows in zip(self._baseline.biases, self._pattern.rows, strict=True):
                errors -= biases.astype(np.float32)[rows]
            leading = leading_factors(
                self._pattern, errors, min(k - first, constants.LEADING_RANK), rng
            )
            for side, factors in zip(self._sgd.sides, leading, strict=True):
                side.factors[:, first : first + factors.shape[1]] += factors
        return k * settings.init_mean**2 + math.sqrt(k) * deviation**2


def _fill(
    rows: np.ndarray,
    mean: float,
    deviation: float,
    is_normal: bool,
    rng: np.random.Generator,
    threads: Threads,
) -> None:
    def fill(task: tuple[slice, int]) -> None:
        part, draws = rows[task[0]], np.random.default_rng(task[1])
        if is_normal:
            part[...] = draws.standard_normal(part.shape, np.float32) * deviation + mean
        else:  # Uniform draws serve as well, and are five times quicker.
            part[...] = (draws.random(part.shape, np.float32) - 0.5) * (deviation * 12**0.5) + mean

    parts = row_chunks(rows)
    threads.each(fill, zip(parts, rng.integers(2**63, size=len(parts)).tolist(), strict=True))
