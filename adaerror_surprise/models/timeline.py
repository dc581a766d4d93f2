"""Each user's events in order, and what they say about items at a given moment."""

from typing import NamedTuple, Self

import numpy as np

from ..data import Log, Ratings
from ..data.times import as_numbers
from ..kernels import ordering
from ..kernels.sparse import View

TRENDS = slice(3, None)  # Among the items' features.

_LEAST_COUNT = 1.0  # Added to a faded count before its log, so that one event is no trend.
_EVENTS_PER_STRAY = 5_000  # The present lags by a 25th of the shortest half-life.
_HABIT_STEPS = 30  # A half-life in the user's own events.
_LEAST_HABIT = 0.02  # The same for a user's own events, of which one says a lot.


class Timeline(NamedTuple):
    """Histories of positive events, oldest first. Equal times keep the order of the log."""

    events: View
    times: np.ndarray  # Of each of `events.items`, as numbers.
    is_first: np.ndarray  # Whether it is the user's first event with that item.

    @classmethod
    def of(cls, data: Ratings, is_taken: np.ndarray) -> Self:
        """Take the marked events."""
        log, order = data.log, np.flatnonzero(is_taken).astype(np.int32)
        times = as_numbers(log.timestamps)
        order = order.take(np.argsort(times.take(order), kind="stable"))
        indptr, order = ordering.group_by(log.user_codes.take(order), order, data.n_users)
        users, items, times = (a.take(order) for a in (log.user_codes, log.item_codes, times))
        is_first = np.ones(len(order), bool)
        if data.n_merged or data.duplicates == "keep":
            is_first = Log(users, items, times).first_of_pairs(data.shape) == np.arange(len(order))
        return cls(View.of(indptr, items), times, is_first)

    @classmethod
    def of_visit(cls, items: np.ndarray) -> Self:
        """One history, all of which happened at time 0, a query's default present."""
        events = View.of(np.array([0, len(items)], np.int32), items)
        return cls(events, np.zeros(len(items)), np.ones(len(items), bool))

    def take(self, users: np.ndarray | slice) -> "Timeline":
        return Timeline(self.events.take(users), self.times, self.is_first)

    def latest(self) -> np.ndarray:
        """Return the time of each history's last event, or -inf."""
        has_any, lasts = self.events.lengths > 0, np.full(len(self.events.stop), -np.inf)
        lasts[has_any] = self.times[self.events.stop[has_any] - 1]
        return lasts

    def through(self, moments: np.ndarray | float) -> "Timeline":
        """Like `until`, with the events at the moment itself."""
        return self.until(np.nextafter(moments, np.inf))

    def until(self, moments: np.ndarray | float) -> "Timeline":
        """Return the events before a moment, or before each history's own."""
        (rows, places), first = self.events.entries(), self.events.first
        limits = np.broadcast_to(moments, len(first))[rows]
        is_kept = self.times[places] < limits
        stop = first + ordering.count_by(rows[is_kept], len(first)).astype(np.int32)
        return self._replace(events=self.events._replace(stop=stop))

    def item_features(self, n_items: int, half_lives: np.ndarray) -> np.ndarray:
        """Return, for each item, logs of its users, its events per user, its age and its trends.

        A trend is the item's share of recent events over its share of all. Ages count from the
        latest events, so that mere waiting changes nothing.
        """
        places = self.events.entries()[1]
        items, ages = self.events.items.take(places), self.times.take(places)
        ages = (present_of(ages) - ages).clip(0).astype(np.float32)
        n_events = ordering.count_by(items, n_items) + _LEAST_COUNT
        n_users = ordering.count_by(items[self.is_first.take(places)], n_items) + _LEAST_COUNT
        features = [n_users]
        if len(half_lives):
            np.maximum.at(item_ages := np.zeros(n_items, np.float32), items, ages)
            # Bounded, since one user's burst of items that nobody else has must not pass for a hit.
            features += [n_events / n_users, 1 + 3 * (item_ages / half_lives[2]).clip(0, 1)]
        for half_life in half_lives.astype(np.float32):
            faded = ordering.sum_by(items, n_items, np.exp2(ages / -half_life))
            features.append(
                (faded + _LEAST_COUNT) / n_events * (1 + len(items)) / (1 + faded.sum())
            )
        return np.log(np.column_stack(features)).astype(np.float32)

    def habits(
        self, now: np.ndarray | float, half_lives: np.ndarray, n_items: int
    ) -> tuple[View, np.ndarray]:
        """Return each history's distinct items, and logs of how often and how lately each came."""
        (rows, places), n_rows = self.events.entries(), len(self.events.first)
        keys = rows * np.int64(n_items) + self.events.items.take(places)
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        counts, rows, places = np.diff(firsts, append=len(order)), rows[order], places[order]
        ages = np.maximum(now, self.latest())[rows] - self.times.take(places)
        steps, lasts = self.events.stop[rows] - places, firsts + counts - 1
        fadings = np.vstack([steps / _HABIT_STEPS, np.multiply.outer(1 / half_lives[1:], ages)])
        faded = np.add.reduceat(np.exp2(-fadings, dtype=np.float32), firsts, axis=1)
        features = [counts, *faded[::-1] + _LEAST_HABIT, steps[lasts]]
        features += [1 + ages[ends] / life for life in half_lives[:1] for ends in (firsts, lasts)]
        indptr = np.searchsorted(rows[firsts], np.arange(n_rows + 1)).astype(np.int32)
        pairs = View.of(indptr, self.events.items.take(places[firsts]))
        return pairs, np.log(np.array(features, np.float32).T)


def present_of(times: np.ndarray) -> float:
    """Return the time of the latest events but for a few, so that a mistyped date moves nothing."""
    if len(times) == 0:
        return -np.inf
    n_passed = min(len(times) // 100, 2 + len(times) // _EVENTS_PER_STRAY)
    return float(np.partition(times, -1 - n_passed)[-1 - n_passed])
