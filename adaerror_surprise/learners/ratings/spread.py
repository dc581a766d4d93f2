"""The spread's weights: a regression of the log of the variance, on held-out errors."""

import numpy as np

from ...chunks import chunks, sum_of_squares
from ...data import UNKNOWN, Ratings
from ...engine.device import CPU, Device
from ...engine.shards import Shards
from ...kernels import ordering
from ...models import Biases, Model, Noise, Spread
from ...models.spread import spread_features
from . import constants
from .held_out import HeldOut

_NORMAL_90 = 1.645  # A normal variable is within this many deviations nine times in ten.


def deviation_of(data: Ratings, shards: Shards) -> float:
    squares = sum(sum_of_squares(data.values[part] - data.mean) for part in chunks(len(data)))
    return float(shards.sum(squares) / shards.sum(len(data))) ** 0.5 or 1.0


def study_spread(held: HeldOut, data: Ratings, unit: float) -> np.ndarray:
    schedule, shards = held.sgd.schedule, held.sgd.schedule.shards
    counts = [
        schedule.counts[n] - shards.over(1 - n).sum(ordering.count_by(codes, schedule.shape[n]))
        for n, codes in enumerate(held.codes)
    ]
    totals, typical = _totals(schedule.rows, counts, held.sgd.accumulators, shards, schedule.device)
    level = 0.0 if held.sgd.biased else data.mean
    centred = (held.estimates - level).clip(*np.subtract(data.rating_scale, data.mean))
    own = (side[codes] for side, codes in zip(totals, held.codes, strict=True))
    features = spread_features(centred / unit, *own, typical_noise=typical)
    squares = ((held.sgd.targets[held.entries] - level - centred) / unit) ** 2
    return _regression(*(np.concatenate(shards.gather(each)) for each in (features, squares)))


def spread_of(
    model: Model, weights: np.ndarray | None, noise: float, unit: float, shards: Shards
) -> Spread:
    """With no `weights`, since nothing was held out, expect the `noise` that biases alone leave."""
    data = model.data
    pairs = data.user_codes, data.item_codes
    counts = [shards.over(1 - n).sum(ordering.count_by(pairs[n], data.shape[n])) for n in (0, 1)]
    totals, typical = _totals(pairs, counts, model[Noise].losses, shards)
    if weights is None:
        weights = np.array([2 * np.log(noise / unit), *constants.SPREAD_SLOPES])

    sample, biases = slice(None, None, 1 + len(data) // constants.MOST_SAMPLES // 5), model[Biases]
    users, items = (np.ascontiguousarray(side[sample]) for side in pairs)
    nobody, of_unknown = np.full_like(users, UNKNOWN), np.full(3, unit)
    for n, codes in enumerate([(users, nobody), (nobody, items)] if biases.is_fitted else []):
        errors = data.values[sample] - biases.pair_scores(*codes)
        of_unknown[n] = max(shards.average(errors**2) ** 0.5, noise)
    return Spread(weights, unit, totals[0], totals[1], typical, of_unknown)


def _totals(
    pairs: tuple[np.ndarray, ...],
    counts: list[np.ndarray],
    losses: np.ndarray,
    shards: Shards,
    device: Device = CPU,
) -> tuple[list[np.ndarray], float]:
    """Return each side's counts and summed losses, and the mean loss."""
    sums = [shards.over(1 - n).sum(device.sum_by(pairs[n], len(counts[n]), losses)) for n in (0, 1)]
    totals = [np.column_stack(pair).astype(np.float32) for pair in zip(counts, sums, strict=True)]
    return totals, float(sums[1].sum() / counts[1].sum()) or 1.0


def _regression(features: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Fisher scoring of the normal likelihood. The level then makes a 90% interval hold 90%."""
    prior = np.array([0, *constants.SPREAD_SLOPES])
    ridge = np.diag(np.append(0, np.full(len(prior) - 1, constants.SPREAD_RIDGE)))
    system, weights = features.T @ features + ridge, prior.copy()
    squares = np.maximum(squares, constants.LEAST_SQUARE)
    for _ in range(constants.SPREAD_STEPS):
        ratios = squares * np.exp(-features @ weights)
        descent = features.T @ (ratios / ratios.mean() - 1) - ridge @ (weights - prior)
        weights += np.linalg.solve(system, descent).clip(-1, 1)
    weights[0] += np.log(np.quantile(squares * np.exp(-features @ weights), 0.9) / _NORMAL_90**2)
    return weights
