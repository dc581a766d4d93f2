"""Where a forecast is rehearsed: the past that its signals may see, and whom it predicts when."""

from typing import NamedTuple

import numpy as np

from ...data import Ratings
from ...kernels.sparse import View
from ...models.timeline import Timeline
from . import constants


class Rehearsal(NamedTuple):
    past: Timeline  # Of all users.
    users: np.ndarray  # Who is predicted; for the next event, some more than once.
    nows: np.ndarray  # Each one's history is their events before this time.
    targets: View
    half_lives: np.ndarray  # There are none if users share no clock.
    cuts: np.ndarray  # Nor of these: the starts of the latest periods, the last at the past's end.


def rehearsal_of(
    data: Ratings, timeline: Timeline, horizon: str, rng: np.random.Generator
) -> Rehearsal | None:
    """Return None if no cut leaves both a past and a future."""
    if _are_places(data):
        return _ends_of_sequences(timeline, horizon, rng)
    times = np.sort(timeline.times)
    if (n_earlier := _events_before_cut(times)) == len(times):
        return None
    cut, past = times[n_earlier], timeline.until(times[n_earlier])
    later = timeline.events._replace(first=past.events.stop)
    # Spans of the latest shares of the events suit any unit of time, and any pace.
    lives = cut - times[((1 - np.array(constants.HALF_LIFE_SHARES)) * n_earlier).astype(int)]
    earlier = 1 - constants.LATER_SHARE * np.arange(2, constants.TREND_PERIODS + 1)
    cuts = times[(earlier * len(times)).astype(int)]
    cuts = np.union1d(cuts[(times[0] < cuts) & (cuts < cut)], cut)
    users = rng.permutation(np.flatnonzero(later.lengths))
    if horizon == "period":
        users = np.sort(users[: constants.MOST_REHEARSED])
        return Rehearsal(past, users, np.full(len(users), cut), later.take(users), lives, cuts)

    users = np.resize(users, constants.MOST_REHEARSED)
    nows = timeline.times[later.first[users] + rng.integers(later.lengths[users])]
    _, distinct = np.unique(np.column_stack([users, nows]), axis=0, return_index=True)
    users, nows = users[distinct], nows[distinct]
    own = timeline.take(users)
    targets = own.through(nows).events._replace(first=own.until(nows).events.stop)
    return Rehearsal(past, users, nows, targets, lives, cuts)


def _events_before_cut(times: np.ndarray) -> int:
    """Take sorted times. Equal ones stay together, on the side that leaves enough of a past."""
    if len(times) == 0:
        return 0
    mark = times[int(len(times) * (1 - constants.LATER_SHARE))]
    before = int(np.searchsorted(times, mark))
    is_enough = before > constants.LEAST_PAST * len(times)
    return before if is_enough else int(np.searchsorted(times, mark, "right"))


def _are_places(data: Ratings) -> bool:
    """Whether times only count each user's steps, so that users start together and end apart."""
    users, times = data.log.user_codes, data.log.timestamps
    assert times is not None
    at_start, at_end = (len(np.unique(users[times == t])) for t in (times.min(), times.max()))
    return at_start > constants.STARTING_TOGETHER * data.n_users and 2 * at_end < at_start


def _ends_of_sequences(
    timeline: Timeline, horizon: str, rng: np.random.Generator
) -> Rehearsal | None:
    events, times = timeline.events, timeline.times
    users = np.flatnonzero(events.lengths > 1)
    n_held = 1 if horizon == "next" else np.ceil(constants.LATER_SHARE * events.lengths[users])
    nows = times[(events.stop[users] - n_held).astype(int)]
    have_a_past = np.flatnonzero(times[events.first[users]] < nows)
    chosen = np.sort(rng.permutation(have_a_past)[: constants.MOST_REHEARSED])
    users, nows, cuts = users[chosen], nows[chosen], np.full(len(events.first), np.inf)
    cuts[users] = nows
    past = timeline.until(cuts)
    targets = events._replace(first=past.events.stop).take(users)
    return Rehearsal(past, users, nows, targets, np.empty(0), np.empty(0)) if len(users) else None
