"""The L2 penalty on the factors: a start from the data's shape, then tuning on held-out rows."""

import numpy as np

from .. import kernels
from .sgd import Sgd
from .shards import Shards

COUNT_POWER = 0.4  # A row's whole penalty grows as its count to this power.
_SHARE_OF_NOISE = 0.75
_GAIN = 0.35
_MOST_SLOPE = 0.6
_MOST_SAMPLES = 4_000  # Enough for a covariance of the factors.


def starting_penalties(counts: list[np.ndarray], noise: float, shards: Shards) -> list[np.ndarray]:
    """Return each user's and each item's penalty per visit.

    A penalty removes the components whose singular value is below it, and the largest that pure
    noise makes is about noise × (√ratings per user + √ratings per item).
    """
    counts = [np.maximum(count, 1) for count in counts]
    roots = [shards.over(n).average(np.sqrt(counts[n]), counts[n]) for n in (0, 1)]
    penalties = []
    for side, (count, own, other) in enumerate(zip(counts, roots, roots[::-1], strict=True)):
        whole = count**COUNT_POWER / shards.over(side).average(count**COUNT_POWER, count)
        level = _SHARE_OF_NOISE * noise * (own + other) * own / other
        penalties.append(level * whole / count)
    return penalties


def penalty_correction(sgd: Sgd, held_out: np.ndarray, errors: np.ndarray) -> float:
    """Return the factor by which to multiply the penalties, given the held-out errors.

    Lowering log(penalty) by t would move a row's distance d from its prior by about
    t μ (C + μ)⁻¹ d, with μ its penalty per visit and C the covariance of its partners. The slope
    of the errors on the resulting change of score is thus a Newton step for t.
    """
    sides, shards = sgd.sides, sgd.schedule.shards
    rows = (sgd.schedule.users[held_out], sgd.schedule.items[held_out])
    change = np.zeros(len(held_out))
    for own, other in ((0, 1), (1, 0)):
        sample = sides[other].factors[rows[other][:: 1 + len(held_out) // _MOST_SAMPLES]]
        covariance = shards.sum(sample.T @ sample) / shards.sum(len(sample))
        if not np.isfinite(covariance).all():
            return 1.0
        variances, axes = np.linalg.eigh(covariance)
        present = np.flatnonzero(np.bincount(rows[own]))
        places = np.zeros(len(sides[own].rows), np.int32)
        places[present] = np.arange(len(present))
        distances = sides[own].factors[present]
        if (priors := sides[own].priors) is not None:
            distances -= priors[present]
        penalty = sides[own].rows["penalty"][present, None] + np.finfo(np.float32).tiny
        moves = (distances @ axes * (penalty / (penalty + np.maximum(variances, 0)))) @ axes.T
        change += kernels.pair_dots(moves, places[rows[own]], sides[other].factors, rows[other])
    size, slope = shards.sum(np.array([change @ change, errors @ change]))
    if not size > 0:
        return 1.0
    return float(np.exp(-_GAIN * np.clip(slope / size, -_MOST_SLOPE, _MOST_SLOPE)))
