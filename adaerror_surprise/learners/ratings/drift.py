"""The drift's weights: a ridge regression of held-out errors on the ratings nearby in time."""

import numpy as np

from ...chunks import chunks
from ...data import Log, Ratings
from ...data.times import as_numbers
from ...kernels import ordering
from ...models import Drift
from ...models.drift import N_FEATURES, N_ITEM_SPANS, N_USER_SPANS, Nearby, Pairs
from ..fit import Fit
from . import constants
from .held_out import HeldOut
from .learner import RatingLearner
from .settings import RatingSettings
from .steps import Optimizer

_SIZES = N_USER_SPANS, N_ITEM_SPANS, N_FEATURES


def study_drift(held: HeldOut, data: Ratings) -> list[np.ndarray]:
    """Return the users' spans, the items', and the weights for moments amid a user's ratings."""
    if data.timestamps is None or data.timestamps.min() == data.timestamps.max():
        return [np.zeros(size) for size in _SIZES]
    schedule, (users, items) = held.sgd.schedule, held.codes
    is_shown = np.arange(data.n_users) % (1 + len(data) // constants.MOST_DRIFT_ROWS) == 0
    is_shown[users] = True
    is_kept = is_shown.take(schedule.users)
    is_kept[held.entries] = False
    kept = np.flatnonzero(is_kept)
    times, moments = (
        as_numbers(data.timestamps.take(schedule.positions[each])) for each in (kept, held.entries)
    )
    rows = Log(schedule.users[kept], schedule.items[kept], held.sgd.targets[kept], times)
    spans = _spans(rows.user_codes, times)
    nearby = Nearby(rows, held.errors_of(kept), data.shape)
    features = nearby.features(Pairs(users, items, moments, held.estimates), *spans)
    return [*spans, _regression(features, held.errors.astype(float))]


def drift_of(fit: Fit, findings: list[np.ndarray]) -> Drift | None:
    """Return None if time says nothing."""
    *spans, amid = findings
    if not spans[0].any():
        return None
    ahead = _rehearsed(fit, spans)
    weights = np.array([amid, ahead + constants.AMID_IN_FORECAST * (amid - ahead)])
    return Drift(_errors(fit), spans[0], spans[1], weights) if weights.any() else None


def _errors(fit: Fit) -> np.ndarray:
    data, blend, errors = fit.data, fit.model().plain, np.empty(len(fit.data), np.float32)

    def measure(part: slice) -> None:
        pairs = data.user_codes[part], data.item_codes[part]
        errors[part] = data.values[part] - blend.pair_scores(*pairs)

    fit.threads.each(measure, chunks(len(data)))
    return errors


def _rehearsed(fit: Fit, spans: list[np.ndarray]) -> np.ndarray:
    """Return the weights that best forecast users' latest ratings, after a brief fit without them.

    The ratings that the real fit held out cannot show that: it has seen what followed them.
    """
    data = fit.data
    stride = 1 + max(len(data) // constants.MOST_REHEARSED, data.n_users // constants.MOST_USERS)
    rows = data.rows.take(np.flatnonzero(data.user_codes % stride == 0))
    by_time = np.argsort(as_numbers(rows.timestamps)).astype(np.int32)
    indptr, order = ordering.group_by(rows.user_codes.take(by_time), by_time, data.n_users)
    counts, is_late = np.diff(indptr), np.empty(len(rows), bool)
    n_late = np.minimum(np.ceil(constants.LATE_SHARE * counts), counts - 1)
    is_late[order] = np.arange(len(rows)) >= np.repeat(indptr[1:] - n_late, counts)
    if not is_late.any():
        return np.zeros(N_FEATURES)
    past = Ratings(data.users, data.items, rows).take(~is_late)
    asked = np.flatnonzero(is_late)[:: 1 + is_late.sum() // constants.MOST_LATE]
    late = Ratings(data.users, data.items, rows.take(asked))

    own = Fit(past, fit.rng, fit.threads)
    own.train(RatingLearner(own, RatingSettings(**constants.BRIEF_FIT), Optimizer()))
    users, items = late.codes_in(past)
    estimates = own.model().plain.pair_scores(users, items)
    pairs = Pairs(users, items, as_numbers(late.timestamps), estimates)
    features = Nearby(past.rows, _errors(own), past.shape).features(pairs, *spans)
    return _regression(features, late.values - estimates)


def _spans(users: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From a short gap between one user's ratings to a share of the whole log, in any unit."""
    length = np.ptp(np.quantile(times[:: 1 + len(times) // constants.SPAN_SAMPLES], [0.01, 0.99]))
    is_sampled = users % (1 + len(users) // constants.SPAN_SAMPLES) == 0
    users, times = users[is_sampled], times[is_sampled]
    order = np.lexsort((times, users))
    gaps = np.diff(times[order])[np.diff(users[order]) == 0]
    longest = constants.LONGEST_USER_SPAN * length or 1.0
    shortest = np.quantile(gaps[gaps > 0], constants.SHORT_GAP) if gaps.any() else longest
    of_users = np.append(0, np.geomspace(shortest, max(longest, shortest), N_USER_SPANS - 1))
    return of_users, length * np.array(constants.ITEM_SPANS)


def _regression(features: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Take the ridge under which the errors are likeliest, or no weights if none is convincing."""
    products = features @ features.T
    units = np.sqrt(products.diagonal() / len(errors))
    units[units == 0] = np.inf
    if not (np.isfinite(products).all() and errors.any()):
        return np.zeros(len(features))
    sizes, axes = np.linalg.eigh(products / np.outer(units, units))
    along, ridges = (features @ errors / units) @ axes, np.array(constants.DRIFT_RIDGES)[:, None]
    explained = np.sum(along**2 / (sizes + ridges), axis=1) / (errors @ errors)
    evidence = -(len(errors) * np.log1p(-explained) + np.log1p(sizes / ridges).sum(axis=1)) / 2
    if not evidence.max() > constants.LEAST_EVIDENCE:
        return np.zeros(len(features))
    return axes @ (along / (sizes + ridges[evidence.argmax()])) / units
