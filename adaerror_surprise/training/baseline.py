"""Quick fits that give SGD its starting point, and give the defaults their unit: the noise.

The biases' penalties are chosen by empirical Bayes.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

_SWEEPS = 6
_MOST_PENALTY = 1e3
_POWER_STEPS = 4
_SMOOTHING = 3  # Mean counts added to each row, lest rare rows make up the leading factors.
_NOISE_SHARE = 0.8


class Baseline(NamedTuple):
    offset: float
    biases: list[np.ndarray]  # Of the users, then of the items.
    penalties: list[float]  # Per row, as a number of imagined ratings at zero.
    noise: float  # The standard deviation of the rest.


def fit_baseline(pattern: coo_array, targets: np.ndarray) -> Baseline:
    """Fit target ≈ offset + user bias + item bias, on the entries where `pattern` is 1."""
    weighted = pattern.data * targets
    patterns = (pattern, pattern.T)
    counts = _counts(pattern)
    sums = [np.bincount(side.row, weighted, side.shape[0]) for side in patterns]
    n_entries, squares = counts[0].sum(), weighted @ weighted
    total_variance = variance = max(squares / n_entries - (weighted.sum() / n_entries) ** 2, 0)
    biases = [np.zeros(len(count)) for count in counts]
    penalties, offset = [5.0, 5.0], 0.0
    if total_variance == 0:
        return Baseline(weighted.sum() / n_entries, biases, penalties, 0.0)

    for _ in range(_SWEEPS):
        for side in (1, 0):
            others = patterns[side] @ biases[1 - side]
            offset, biases[side], penalties[side] = _shrunk_means(
                sums[side] - others, counts[side], penalties[side], variance
            )
        # The squared error expanded, which saves a pass over the entries.
        of_users, of_items = biases[0] + offset, biases[1]
        error = squares + of_users @ (counts[0] * of_users - 2 * sums[0] + 2 * others)
        error += of_items @ (counts[1] * of_items - 2 * sums[1])
        used = sum((n / (n + penalty)).sum() for n, penalty in zip(counts, penalties, strict=True))
        variance = np.clip(error / max(n_entries - used, 1), total_variance / 100, total_variance)
    return Baseline(offset, biases, penalties, float(np.sqrt(variance)))


def _counts(pattern: coo_array) -> list[np.ndarray]:
    return [np.atleast_1d(side @ np.ones(side.shape[1])) for side in (pattern, pattern.T)]


def _shrunk_means(
    sums: np.ndarray, counts: np.ndarray, penalty: float, variance: float
) -> tuple[float, np.ndarray, float]:
    """Return the common mean, each row's shrunk distance from it, and a better penalty."""
    for _ in range(4):
        trust = (counts / (counts + penalty)).sum()
        mean = (sums / (counts + penalty)).sum() / trust
        biases = (sums - counts * mean) / (counts + penalty)
        penalty = 1 / max(biases @ biases / (variance * trust), 1 / _MOST_PENALTY)
    return mean, biases, penalty


def leading_factors(
    pattern: coo_array, errors: np.ndarray, rank: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return user and item factors for the parts of the errors that stand out from noise."""
    counts = _counts(pattern)
    scales = [(count + count.mean() * _SMOOTHING) ** -0.5 for count in counts]
    cells = pattern.data * errors * scales[0][pattern.row] * scales[1][pattern.col]

    def decompose(values: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        matrix = coo_array((values.astype(np.float32), pattern.coords), pattern.shape)
        right = rng.standard_normal((pattern.shape[1], rank), np.float32)
        for _ in range(_POWER_STEPS):
            left = np.linalg.qr(matrix @ right).Q
            right = matrix.T @ left
        right, singular_values, rotation = np.linalg.svd(right, full_matrices=False)
        return left @ rotation.T, singular_values, right

    left, singular_values, right = decompose(cells, rank)
    # Random signs keep the pattern and the sizes, but destroy any structure.
    noise_level = decompose(cells * rng.choice([-1, 1], len(cells)), 2)[1][0]
    lengths = np.sqrt(counts[0].sum() * np.maximum(singular_values - _NOISE_SHARE * noise_level, 0))
    return [scales[0][:, None] * left * lengths, scales[1][:, None] * right * lengths]
