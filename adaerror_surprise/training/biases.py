"""A model of biases alone, with penalties chosen by empirical Bayes.

It gives SGD its starting point, and gives the defaults their unit: the noise left over.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

_SWEEPS = 6
_MOST_PENALTY = 1e3


class Baseline(NamedTuple):
    offset: float
    biases: list[np.ndarray]  # Of the users, then of the items.
    penalties: list[float]  # Per row, as a number of imagined ratings at zero.
    noise: float  # The standard deviation of the rest.


def fit_baseline(pattern: coo_array, targets: np.ndarray) -> Baseline:
    """Fit target ≈ offset + user bias + item bias, on the entries where `pattern` is 1."""
    weighted = pattern.data * targets
    patterns = (pattern, pattern.T)
    counts = [side @ np.ones(side.shape[1]) for side in patterns]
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
