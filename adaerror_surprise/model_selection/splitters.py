"""Splitters. Random ones keep a pair's events together, and those by time cut between them."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from surprise import Trainset

from ..checks import Seed, check_choice, check_count, check_number, generator_from
from ..data import Log, Ratings, as_ratings
from ..data.summary import summarise
from ..data.surprise_objects import paused_gc
from ..data.times import duration_on, is_duration, moment_on
from ..kernels import ordering
from .periods import of_one_length, of_one_size, times_of

Masks = Iterator[tuple[np.ndarray, np.ndarray]]
Testset = list[tuple[Any, Any, float]]


class Cutting(NamedTuple):
    """What a splitter's masks mean."""

    of_events: bool  # Whether they are over the log, not the merged rows.
    is_random: bool

    def parts(self, data: Ratings, train: np.ndarray, test: np.ndarray) -> tuple[Ratings, Ratings]:
        if self.of_events:
            return data.take_events(train), data.take_events(test)
        return (data.take_random_part if self.is_random else data.take)(train), data.take(test)


class Splitter:
    """A `cv=` for our functions and for Surprise's own."""

    n_splits: int
    cuts_events: ClassVar[bool] = False  # Whether masks are over the log, not the merged rows.

    def __post_init__(self) -> None:
        check_count("n_splits", self.n_splits, 1)

    def _masks(self, data: Ratings) -> Masks:
        """Yield each fold's training rows and test rows."""
        raise NotImplementedError

    def get_n_folds(self) -> int:
        return self.n_splits

    def split_ratings(self, data: Any) -> Iterator[tuple[Ratings, Ratings]]:
        """Yield each fold's two parts as Ratings."""
        ratings = as_ratings(data).merged()
        for masks in self.split_rows(ratings):
            yield self.cutting.parts(ratings, *masks)

    @property
    def cutting(self) -> Cutting:
        return Cutting(self.cuts_events, not self.cuts_events)

    def split_rows(self, ratings: Ratings) -> Masks:
        """Yield each fold's two parts as masks over the rows, or if `cuts_events` the events."""
        if len(ratings) == 0:
            raise ValueError("There are no rows to split.")
        for train, test in self._masks(ratings):
            if not (train.any() and test.any()):
                part = "test" if train.any() else "training"
                raise ValueError(f"{self} leaves the {part} set empty on {summarise(ratings)[0]}.")
            yield train, test

    def split(self, data: Any) -> Iterator[tuple[Trainset, Testset]]:
        """Yield each fold's Trainset and list of (user, item, rating), as in Surprise."""
        for train, test in self.split_ratings(data):
            with paused_gc():
                testset = list(test)
            yield train.to_trainset(), testset


@dataclass
class KFold(Splitter):
    """Test on each of `n_splits` equal parts in turn."""

    n_splits: int = 5
    random_state: Seed = None
    shuffle: bool = True

    def _masks(self, data: Ratings) -> Masks:
        check_count("n_splits", self.n_splits, 2, max(len(data), 2))
        folds = np.arange(len(data)) * self.n_splits // len(data)
        folds = folds.astype(np.min_scalar_type(self.n_splits))  # A shuffle waits on memory.
        if self.shuffle:
            generator_from(self.random_state).shuffle(folds)
        return ((folds != fold, folds == fold) for fold in range(self.n_splits))


@dataclass
class RepeatedKFold(Splitter):
    """Run `KFold` `n_repeats` times, with new folds each time."""

    n_splits: int = 5
    n_repeats: int = 10
    random_state: Seed = None

    def get_n_folds(self) -> int:
        return self.n_splits * self.n_repeats

    def _masks(self, data: Ratings) -> Masks:
        check_count("n_repeats", self.n_repeats, 1)
        once = KFold(self.n_splits, generator_from(self.random_state))
        for _ in range(self.n_repeats):
            yield from once._masks(data)


@dataclass
class GroupKFold(Splitter):
    """Test on whole items, or `by="user"` whole users, of which training then has no row."""

    n_splits: int = 5
    by: str = "item"
    random_state: Seed = None

    def _masks(self, data: Ratings) -> Masks:
        check_choice("by", self.by, ("item", "user"))
        codes = data.item_codes if self.by == "item" else data.user_codes
        groups, places = np.unique(codes, return_inverse=True)
        check_count("n_splits", self.n_splits, 2, max(len(groups), 2))
        folds = (generator_from(self.random_state).permutation(len(groups)) % self.n_splits)[places]
        return ((folds != fold, folds == fold) for fold in range(self.n_splits))


@dataclass
class ShuffleSplit(Splitter):
    """Draw each split anew. Sizes are shares or numbers of rows; one left as None is the rest."""

    n_splits: int = 5
    test_size: float | None = 0.2
    train_size: float | None = None
    random_state: Seed = None
    shuffle: bool = True

    @property
    def cutting(self) -> Cutting:
        return Cutting(False, self.shuffle)  # The end of a log may well be its future.

    def _masks(self, data: Ratings) -> Masks:
        total, rng = len(data), generator_from(self.random_state)
        n_train = (
            None if self.train_size is None else _size("train_size", self.train_size, total, False)
        )
        if self.test_size is None and n_train is not None:
            n_test = total - n_train
        else:
            n_test = _size("test_size", self.test_size, total)
        n_train = total - n_test if n_train is None else n_train
        if n_train + n_test > total:
            raise ValueError(f"train_size and test_size add up to more than the {total:,} rows.")
        for _ in range(self.n_splits):
            places = rng.permutation(total) if self.shuffle else np.arange(total)
            yield places < n_train, (places >= n_train) & (places < n_train + n_test)


@dataclass
class UserHoldout(Splitter):
    """Test on a random share, or number, of each user's rows, leaving at least `min_train`."""

    n_splits: int = 5
    test_size: float = 0.2
    min_train: int = 1
    random_state: Seed = None

    def _masks(self, data: Ratings) -> Masks:
        rng = generator_from(self.random_state)
        for _ in range(self.n_splits):
            order = rng.permutation(len(data))
            yield _last_of_each_user(
                data.user_codes, data.n_users, order, self.test_size, self.min_train
            )


@dataclass
class LeaveOneOut(Splitter):
    """Test on one random row of each user, leaving out users with `min_n_ratings` rows or fewer."""

    n_splits: int = 5
    random_state: Seed = None
    min_n_ratings: int = 0

    def _masks(self, data: Ratings) -> Masks:
        check_count("min_n_ratings", self.min_n_ratings)
        counts = ordering.count_by(data.user_codes, data.n_users)
        is_kept = (counts > self.min_n_ratings).take(data.user_codes)
        for train, test in UserHoldout(self.n_splits, 1, 0, self.random_state)._masks(data):
            yield train & is_kept, test & is_kept


@dataclass
class LeaveLastOut(Splitter):
    """Test on each user's latest `test_size` events, leaving at least `min_train`.

    Of events with equal times, the one further down is the later.
    """

    test_size: float = 1
    min_train: int = 1
    n_splits = 1
    cuts_events = True

    def _masks(self, data: Ratings) -> Masks:
        times, twins = times_of(data), np.arange(len(data.log), dtype=np.int32)
        if data.n_merged:  # One pair at one moment is one event, or its copy would give it away.
            moments, distinct = pd.factorize(times)
            same = Log(data.row_of_event, moments.astype(np.int32), data.log.values)
            twins = same.latest_of_pairs((len(data), len(distinct)))
        own = np.flatnonzero(twins == np.arange(len(twins)))
        users, order = data.log.user_codes[own], np.argsort(times[own], kind="stable")
        test = np.empty(len(twins), bool)
        _, test[own] = _last_of_each_user(
            users, data.n_users, order, self.test_size, self.min_train
        )
        yield ~test[twins], test[twins]


@dataclass
class TimeSplit(Splitter):
    """Train on the past and test on what follows. Events with equal times stay together.

    Each of the `n_splits` periods is tested with all earlier events as training.

    Parameters
    ----------
    test_size : share, number of events or duration, optional
        A share, by default 0.2, or a number is of the latest events, which the periods divide among
        them. A duration such as "30D" is the length of each period.
    at : date or time, optional
        Where the first period begins; an event at that very time is tested. The periods then divide
        the rest of the log, unless `test_size` is a duration.

    Examples
    --------
    >>> from adaerror_surprise import Ratings
    >>> log = Ratings.from_arrays(["ann"] * 2, ["milk"] * 2, None, [1, 9], duplicates="sum")
    >>> [list(part) for part in next(TimeSplit(at=5).split_ratings(log))]
    [[('ann', 'milk', 1.0)], [('ann', 'milk', 1.0)]]
    """

    n_splits: int = 1
    test_size: Any = None
    _: KW_ONLY
    at: Any = None
    cuts_events = True

    def _masks(self, data: Ratings) -> Masks:
        times, size = times_of(data), self.test_size
        at = None if self.at is None else moment_on(times, "at", self.at)
        if is_duration(size):
            periods = of_one_length(times, self.n_splits, duration_on(times, "test_size", size), at)
        elif at is None:
            n_test = _size("test_size", 0.2 if size is None else size, len(times))
            periods = of_one_size(times, self.n_splits, len(times) - n_test)
        elif size is None:
            periods = of_one_size(times, self.n_splits, int(np.count_nonzero(times < at)))
        else:
            raise ValueError(
                "With at=, test_size must be a duration such as '30D', or be left out."
            )
        return ((periods < fold, periods == fold) for fold in range(self.n_splits))


def train_test_split(
    data: Any,
    test_size: float | None = 0.2,
    train_size: float | None = None,
    random_state: Seed = None,
    shuffle: bool = True,
) -> tuple[Trainset, Testset]:
    """Return one random split, as Surprise's function of this name does."""
    return next(ShuffleSplit(1, test_size, train_size, random_state, shuffle).split(data))


def train_validation_test_split(
    data: Any, validation_size: float = 0.15, test_size: float = 0.15, random_state: Seed = None
) -> tuple[Ratings, Ratings, Ratings]:
    """Split at random, but put every user and item into each part where its rows allow.

    Training is served first, so it always knows them all; then test; then validation. On very
    sparse data this can make the parts differ from the sizes asked for.
    """
    ratings, rng = as_ratings(data).merged(), generator_from(random_state)
    total, free = len(ratings), 3
    sizes = {
        2: _size("test_size", test_size, total),
        1: _size("validation_size", validation_size, total),
    }
    if sum(sizes.values()) >= total:
        raise ValueError("validation_size and test_size leave no rows for training.")
    parts = np.full(total, free, np.int8)
    sides = (ratings.user_codes, ratings.item_codes)
    for part in (0, 2, 1):
        for own, other in (sides, sides[::-1]):
            covered = np.bincount(own[parts == part], minlength=own.max() + 1) > 0
            spare = np.bincount(other[parts == free], minlength=other.max() + 1)
            rows = rng.permutation(np.flatnonzero((parts == free) & ~covered[own]))
            # Take the row from a partner that can spare it.
            rows = rows[
                np.argsort(-np.minimum(spare, 10).astype(np.int8)[other[rows]], kind="stable")
            ]
            chosen = np.full(len(covered), -1)
            chosen[own[rows[::-1]]] = rows[::-1]
            parts[chosen[chosen >= 0]] = part
    for part, size in sizes.items():
        wanted = max(size - int((parts == part).sum()), 0)
        parts[rng.permutation(np.flatnonzero(parts == free))[:wanted]] = part
    return (
        ratings.take_random_part(parts % free == 0),
        ratings.take(parts == 1),
        ratings.take(parts == 2),
    )


def _size(name: str, size: Any, total: int, round_up: bool = True) -> int:
    if isinstance(size, Integral):
        check_count(name, size, 1, max(total - 1, 1))
        return int(size)
    check_number(name, size, 0, 1)
    return (math.ceil if round_up else math.floor)(round(size * total, 6))


def _last_of_each_user(
    users: np.ndarray, n_users: int, order: np.ndarray, size: float, min_train: int
) -> tuple[np.ndarray, np.ndarray]:
    check_count("min_train", min_train)
    _size("test_size", size, 2**31)
    indptr, rows = ordering.group_by(users[order], order.astype(np.int32), n_users)
    counts = np.diff(indptr)
    wanted = size if isinstance(size, Integral) else np.maximum(np.round(size * counts), 1)
    first_held = indptr[1:] - np.clip(counts - min_train, 0, wanted)
    test = np.empty(len(users), bool)
    test[rows] = np.arange(len(users)) >= np.repeat(first_held, counts)
    return ~test, test
