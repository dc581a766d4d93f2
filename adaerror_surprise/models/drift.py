"""How a rating depends on its moment: the user's mood and drift, and the item's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..chunks import chunks
from ..data import Log, Ratings
from ..data.times import as_numbers
from ..kernels import ordering
from .part import Part, array

N_USER_SPANS, N_ITEM_SPANS = 7, 2
_LATEST = np.array([[3], [12], [50]])  # Windows of so many ratings, however long ago they were.
N_FEATURES = 4 * (N_USER_SPANS + len(_LATEST)) + N_ITEM_SPANS + 1

_DOUBT = 12  # Tuned: imagined ratings with no error in each window.
_USUAL_RATINGS = 1  # Tuned: imagined ratings of the usual scatter, behind a window's own.
_PAIRS_AT_ONCE = 1 << 14


class Pairs(NamedTuple):
    """Codes, which may be UNKNOWN, with the moment of each pair and its timeless estimate."""

    users: np.ndarray
    items: np.ndarray
    moments: np.ndarray
    estimates: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Pairs":
        return Pairs(*(column[rows] for column in self))


class _Windows:
    """One side's ratings in order of time, with running totals of some values of each."""

    def __init__(
        self,
        keys: np.ndarray,
        n_keys: int,
        by_time: np.ndarray,
        times: np.ndarray,
        *values: np.ndarray,
    ) -> None:
        self._indptr, order = ordering.group_by(keys.take(by_time), by_time, n_keys)
        self._times, self._totals = times.take(order), np.zeros((len(values), len(order) + 1))
        for own, totals in zip(values, self._totals, strict=True):
            np.cumsum(own.take(order), out=totals[1:], dtype=float)

    def around(
        self, keys: np.ndarray, moments: np.ndarray, spans: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each window's first entry and its end, by span and then by key."""
        return ordering.windows(self._indptr, self._times, keys, moments, spans)

    def sums(self, first: np.ndarray, stop: np.ndarray) -> list[np.ndarray]:
        return [totals.take(stop) - totals.take(first) for totals in self._totals]


class Nearby:
    """What the ratings that are near in time say of a pair."""

    def __init__(self, rows: Log, errors: np.ndarray, shape: tuple[int, int]) -> None:
        users, times = rows.user_codes, as_numbers(rows.timestamps)
        by_time, counts = np.argsort(times).astype(np.int32), ordering.count_by(users, shape[0])
        self._user_means = ordering.sum_by(users, shape[0], rows.values) / counts.clip(1)
        centred = rows.values - self._user_means.take(users)
        self._variance = float(np.mean(centred**2)) or 1.0
        self._users = _Windows(users, shape[0], by_time, times, errors, centred, centred**2)
        self._items = _Windows(rows.item_codes, shape[1], by_time, times, errors)

    def are_ahead(self, pairs: Pairs) -> np.ndarray:
        stops = self._users.around(pairs.users, pairs.moments, np.array([0, np.inf]))[1]
        return stops[0] == stops[1]

    def features(self, pairs: Pairs, user_spans: np.ndarray, item_spans: np.ndarray) -> np.ndarray:
        """Return them by feature and pair. The first of the users' spans is zero."""
        first, stop = self._users.around(pairs.users, pairs.moments, np.r_[user_spans, np.inf])
        first = np.vstack([first[:-1], np.maximum(stop[0] - _LATEST, first[-1])])
        stop = stop[[*range(len(user_spans)), *[0] * len(_LATEST)]]
        counts, (errors, ratings, squares) = stop - first, self._users.sums(first, stop)
        own = counts * (pairs.estimates - self._user_means.take(pairs.users))
        of_users = np.vstack(np.array([errors, ratings - errors, own]) / (counts + _DOUBT))
        # The more a window's ratings agree, the more the next one follows them.
        scatter = (squares - ratings**2 / counts.clip(1)).clip(0) / self._variance
        scatter = (scatter + _USUAL_RATINGS) / (counts.clip(1) - 1 + _USUAL_RATINGS)
        pull = (ratings - own) / (counts + _DOUBT * scatter)

        first, stop = self._items.around(pairs.items, pairs.moments, np.r_[item_spans, 0, np.inf])
        of_items = self._items.sums(first[:-2], stop[:-2])[0] / (stop[:-2] - first[:-2] + _DOUBT)
        n_before, n_after = first[-2] - first[-1], stop[-1] - stop[-2]
        lateness = (n_before - n_after) / (stop[-1] - first[-1] + _DOUBT)
        return np.vstack([of_users, pull, of_items, lateness])


@dataclass(eq=False)
class Drift(Part):
    """What to add to the timeless estimate: a weighted sum of `Nearby.features`."""

    errors: np.ndarray = array(np.float32, "rows")  # Of the timeless estimate.
    user_spans: np.ndarray = array(np.float64, N_USER_SPANS)  # How far a window reaches each way.
    item_spans: np.ndarray = array(np.float64, N_ITEM_SPANS)
    # For a moment amid the user's ratings, and for a forecast: one with none of theirs after it.
    weights: np.ndarray = array(np.float64, 2, N_FEATURES)

    def __post_init__(self) -> None:
        self._nearby: Nearby | None = None

    def shifts(self, data: Ratings, pairs: Pairs) -> np.ndarray:
        """`data` holds the rows that the errors are of."""
        if self._nearby is None:
            self._nearby = Nearby(data.rows, self.errors, data.shape)
        shifts = np.empty(len(pairs.users))
        for part in chunks(len(shifts), _PAIRS_AT_ONCE):
            some = pairs.take(part)
            amid, ahead = self.weights @ self._nearby.features(
                some, self.user_spans, self.item_spans
            )
            shifts[part] = np.where(self._nearby.are_ahead(some), ahead, amid)
        return shifts
