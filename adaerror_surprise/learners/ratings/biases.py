"""Quick fits that give SGD its starting point, and give the defaults their unit: the noise.

The biases' penalties are chosen by empirical Bayes.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import scipy

from ...chunks import sum_of_squares
from ...engine.device import CPU, Device
from ...engine.shards import ALONE, Shards
from ...kernels import ordering
from . import constants


class Baseline(NamedTuple):
    offset: float
    biases: list[np.ndarray]  # Of the users, then of the items.
    penalties: list[float]  # Per row, as a number of imagined ratings at zero.
    noise: float  # The standard deviation of the rest.


@dataclass
class Pattern:
    """The entries' users and items. Sums leave out the entries that are held out."""

    rows: tuple[np.ndarray, np.ndarray]
    shape: tuple[int, int]
    held_out: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    shards: Shards = ALONE
    device: Device = CPU

    def __post_init__(self) -> None:
        self.counts = [self.sum_partners(side, np.ones(self.shape[1 - side])) for side in (0, 1)]

    def sum_entries(self, side: int, values: np.ndarray) -> np.ndarray:
        return self._sum(side, values[self.held_out], values)

    def sum_partners(self, side: int, values: np.ndarray) -> np.ndarray:
        partners = self.rows[1 - side]
        return self._sum(side, values[partners[self.held_out]], values, partners)

    def _sum(self, side: int, of_held_out: np.ndarray, *of_all: np.ndarray) -> np.ndarray:
        sums = self.device.sum_by(self.rows[side], self.shape[side], *of_all)
        sums -= ordering.sum_by(self.rows[side][self.held_out], self.shape[side], of_held_out)
        return self.shards.over(1 - side).sum(sums)


def fit_baseline(pattern: Pattern, targets: np.ndarray) -> Baseline:
    """Fit target ≈ offset + user bias + item bias."""
    shards, counts = pattern.shards, pattern.counts
    sums = [pattern.sum_entries(side, targets) for side in (0, 1)]
    squares = shards.sum(sum_of_squares(targets) - sum_of_squares(targets[pattern.held_out]))
    n_entries, total = counts[1].sum(), sums[1].sum()
    total_variance = variance = max(squares / n_entries - (total / n_entries) ** 2, 0)
    biases = [np.zeros(len(count)) for count in counts]
    penalties, offset = [5.0, 5.0], 0.0
    if total_variance == 0:
        return Baseline(total / n_entries, biases, penalties, 0.0)

    for _ in range(constants.BIAS_SWEEPS):
        for side in (1, 0):
            others = pattern.sum_partners(side, biases[1 - side])
            offset, biases[side], penalties[side] = _shrunk_means(
                sums[side] - others, counts[side], penalties[side], variance, shards.over(side)
            )
        # The squared error expanded, which saves a pass over the entries.
        of_users, of_items = biases[0] + offset, biases[1]
        error = squares + shards.sum(of_users @ (counts[0] * of_users - 2 * sums[0] + 2 * others))
        error += of_items @ (counts[1] * of_items - 2 * sums[1])
        used = sum(
            shards.over(n).sum((counts[n] / (counts[n] + penalties[n])).sum()) for n in (0, 1)
        )
        variance = np.clip(error / max(n_entries - used, 1), total_variance / 100, total_variance)
    return Baseline(offset, biases, penalties, float(np.sqrt(variance)))


def _shrunk_means(
    sums: np.ndarray, counts: np.ndarray, penalty: float, variance: float, shards: Shards
) -> tuple[float, np.ndarray, float]:
    """Return the common mean, each row's shrunk distance from it, and a better penalty."""
    for _ in range(4):
        shrink = 1 / (counts + penalty)
        trust, total = shards.sum(np.array([counts @ shrink, sums @ shrink]))
        biases = (sums - counts * (total / trust)) * shrink
        penalty = 1 / max(
            shards.sum(biases @ biases) / (variance * trust), 1 / constants.MOST_BIAS_PENALTY
        )
    return total / trust, biases, penalty


def leading_factors(
    pattern: Pattern, errors: np.ndarray, rank: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return user and item factors for the parts of the errors that stand out from noise."""
    shards, counts = pattern.shards, pattern.counts
    scales = [
        (counts[n] + shards.over(n).average(counts[n]) * constants.SMOOTHING) ** -0.5
        for n in (0, 1)
    ]
    cells = errors.astype(np.float32)
    cells[pattern.held_out] = 0
    for scale, rows in zip(scales, pattern.rows, strict=True):
        cells *= scale.astype(np.float32)[rows]

    def orthonormal(rows: np.ndarray) -> np.ndarray:
        own, triangle = np.linalg.qr(rows)
        triangles = shards.gather(triangle)
        first = sum(map(len, triangles[: shards.index]))
        return own @ np.linalg.qr(np.vstack(triangles)).Q[first : first + len(triangle)]

    def decompose(rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        matrix = scipy.sparse.coo_array((cells, pattern.rows), pattern.shape)
        right = rng.standard_normal((pattern.shape[1], rank), np.float32)
        for _ in range(constants.POWER_STEPS):
            left = orthonormal(matrix @ right)
            right = shards.sum(matrix.T @ left)
        right, singular_values, rotation = np.linalg.svd(right, full_matrices=False)
        return left @ rotation.T, singular_values, right

    left, singular_values, right = decompose(rank)
    # Random signs keep the pattern and the sizes, but destroy any structure.
    cells *= 2 * shards.generators(rng)[0].integers(2, size=len(cells), dtype=np.int8) - 1
    noise_level = decompose(2)[1][0]
    lengths = np.sqrt(
        counts[1].sum() * np.maximum(singular_values - constants.NOISE_SHARE * noise_level, 0)
    )
    return [scales[0][:, None] * left * lengths, scales[1][:, None] * right * lengths]
