"""The L2 penalty on the factors: a start from the data's shape, then tuning on held-out rows."""

import numpy as np
import pandas as pd

from ...chunks import row_chunks
from ...engine.sgd import Sgd
from ...engine.shards import Shards
from ...placement import on_host
from ...threads import Threads
from . import constants


def starting_penalties(counts: list[np.ndarray], noise: float, shards: Shards) -> list[np.ndarray]:
    """Return each user's and each item's penalty per visit.

    A penalty removes the components whose singular value is below it, and the largest that pure
    noise makes is about noise × (√ratings per user + √ratings per item).
    """
    counts = [np.maximum(count, 1) for count in counts]
    roots = [shards.over(n).average(np.sqrt(counts[n]), counts[n]) for n in (0, 1)]
    penalties = []
    for side, (count, own, other) in enumerate(zip(counts, roots, roots[::-1], strict=True)):
        whole = count**constants.COUNT_POWER / shards.over(side).average(
            count**constants.COUNT_POWER, count
        )
        level = constants.SHARE_OF_NOISE * noise * (own + other) * own / other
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
    is_wide = sides[0].factors.shape[1] > constants.MOST_AXES
    step = 1 + len(held_out) // (constants.MOST_AXES // 2 if is_wide else constants.MOST_SAMPLES)
    samples = np.array(
        [on_host(side.factors[own[::step]]) for side, own in zip(sides, rows, strict=True)]
    )
    # The samples of a wide model are fewer than its factors, and so stand in for their covariance.
    products = samples if is_wide else np.array([sample.T @ sample for sample in samples])
    pieces, counts = zip(*shards.gather((products, samples.shape[1])), strict=True)
    spreads = np.hstack(pieces) / sum(counts) ** 0.5 if is_wide else np.sum(pieces, 0) / sum(counts)
    if not np.isfinite(spreads).all():
        return 1.0
    changes = np.empty((2, len(held_out)))

    def move(own: int) -> None:
        if is_wide:
            axes, deviations, _ = np.linalg.svd(spreads[1 - own].T, full_matrices=False)
            variances = deviations**2
        else:
            variances, axes = np.linalg.eigh(spreads[1 - own])
        places, present = pd.factorize(rows[own])
        side, moves = sides[own], on_host(sides[own].factors[present])
        for part in row_chunks(moves):
            which = present[part]
            distances = (
                moves[part] if side.priors is None else moves[part] - on_host(side.priors[which])
            )
            penalty = side.rows["penalty"][which, None] + np.finfo(np.float32).tiny
            with np.errstate(all="ignore"):  # The driver reports divergence.
                along = distances @ axes
                beyond = distances - along @ axes.T if is_wide else 0  # There the variance is zero.
                moves[part] = (along * (penalty / (penalty + variances.clip(0)))) @ axes.T + beyond
        partners = sides[1 - own].factors, rows[1 - own]
        changes[own] = sgd.schedule.device.pair_dots(moves, places.astype(np.int32), *partners)

    threads.each(move, (0, 1))
    change = changes.sum(axis=0)
    size, slope = shards.sum(np.array([change @ change, errors @ change]))
    if not size > 0:
        return 1.0
    return float(
        np.exp(-constants.GAIN * np.clip(slope / size, -constants.MOST_SLOPE, constants.MOST_SLOPE))
    )
