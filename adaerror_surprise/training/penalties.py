"""The L2 penalty on the factors: a start from the data's shape, then tuning on held-out rows."""

import numpy as np
import pandas as pd

from .. import kernels
from ..threads import Threads
from .chunks import row_chunks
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


def penalty_correction(
    sgd: Sgd, held_out: np.ndarray, errors: np.ndarray, threads: Threads
) -> float:
    """Return the factor by which to multiply the penalties, given the held-out errors.

    Lowering log(penalty) by t would move a row's distance d from its prior by about
    t μ (C + μ)⁻¹ d, with μ its penalty per visit and C the covariance of its partners. The slope
    of the errors on the resulting change of score is thus a Newton step for t.
    """
    sides, shards = sgd.sides, sgd.schedule.shards
    rows = (sgd.schedule.users[held_out], sgd.schedule.items[held_out])
    step = 1 + len(held_out) // _MOST_SAMPLES
    samples = [side.factors[own[::step]] for side, own in zip(sides, rows, strict=True)]
    products, counts = zip(
        *shards.gather((np.array([sample.T @ sample for sample in samples]), len(samples[0]))),
        strict=True,
    )
    covariances = np.sum(products, axis=0) / sum(counts)
    if not np.isfinite(covariances).all():
        return 1.0
    changes = np.empty((2, len(held_out)))

    def move(own: int) -> None:
        variances, axes = np.linalg.eigh(covariances[1 - own])
        places, present = pd.factorize(rows[own])
        side, moves = sides[own], sides[own].factors[present]
        for part in row_chunks(moves):
            which = present[part]
            distances = moves[part] if side.priors is None else moves[part] - side.priors[which]
            penalty = side.rows["penalty"][which, None] + np.finfo(np.float32).tiny
            with np.errstate(all="ignore"):  # The driver reports divergence.
                moves[part] = (
                    distances @ axes * (penalty / (penalty + variances.clip(0)))
                ) @ axes.T
        partners = sides[1 - own].factors, rows[1 - own]
        changes[own] = kernels.pair_dots(moves, places.astype(np.int32), *partners)

    threads.each(move, (0, 1))
    change = changes.sum(axis=0)
    size, slope = shards.sum(np.array([change @ change, errors @ change]))
    if not size > 0:
        return 1.0
    return float(np.exp(-_GAIN * np.clip(slope / size, -_MOST_SLOPE, _MOST_SLOPE)))
