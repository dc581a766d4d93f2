"""Ways to split ratings. Each merges repeated pairs first, so that none is on both sides."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from surprise import Trainset

from ..checks import Seed, check_count, check_number, generator_from
from ..data import Ratings, as_ratings
from ..data.surprise_objects import paused_gc
from ..kernels import ordering

Masks = Iterator[tuple[np.ndarray, np.ndarray]]
Testset = list[tuple[Any, Any, float]]


class Splitter:
    """A `cv=` for our functions and for Surprise's own."""

    n_splits: int

    def _masks(self, data: Ratings) -> Masks:
        """Yield each fold's training rows and test rows."""
        raise NotImplementedError

    def get_n_folds(self) -> int:
        return self.n_splits

    def split_ratings(self, data: Any) -> Iterator[tuple[Ratings, Ratings]]:
        """Yield each fold's two parts as Ratings."""
        ratings = as_ratings(data).merged()
        for train, test in self.split_rows(ratings):
            yield ratings.take(train), ratings.take(test)

    def split_rows(self, ratings: Ratings) -> Masks:
        """Yield each fold's two parts as masks over ratings that repeat no pair."""
        check_count("n_splits", self.n_splits, 1)
        for train, test in self._masks(ratings):
            if not (train.any() and test.any()):
                part = "test" if train.any() else "training"
                raise ValueError(f"{self} leaves the {part} set empty on {ratings}.")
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
class ShuffleSplit(Splitter):
    """Draw each split anew. Sizes are shares or numbers of rows; one left as None is the rest."""

    n_splits: int = 5
    test_size: float | None = 0.2
    train_size: float | None = None
    random_state: Seed = None
    shuffle: bool = True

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
            yield _last_of_each_user(
                data, rng.permutation(len(data)), self.test_size, self.min_train
            )


@dataclass
class LeaveLastOut(Splitter):
    """Test on each user's latest `test_size` rows, leaving at least `min_train`.

    Of rows with equal times, the one further down is the later.
    """

    test_size: float = 1
    min_train: int = 1

    def __post_init__(self) -> None:
        self.n_splits = 1

    def _masks(self, data: Ratings) -> Masks:
        order = np.argsort(_times(data), kind="stable")
        yield _last_of_each_user(data, order, self.test_size, self.min_train)


@dataclass
class TimeSplit(Splitter):
    """Train on the past and test on what follows. Rows with equal times stay together.

    The latest `test_size` of the rows are cut into `n_splits` periods, and each is tested with all
    earlier rows as training.
    """

    n_splits: int = 1
    test_size: float = 0.2

    def _masks(self, data: Ratings) -> Masks:
        times, total = _times(data), len(data)
        first = total - _size("test_size", self.test_size, total)
        starts = np.sort(times)[np.linspace(first, total, self.n_splits, endpoint=False, dtype=int)]
        periods = np.searchsorted(starts, times, side="right") - 1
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
    return ratings.take(parts % free == 0), ratings.take(parts == 1), ratings.take(parts == 2)


def _size(name: str, size: Any, total: int, round_up: bool = True) -> int:
    if isinstance(size, Integral):
        check_count(name, size, 1, max(total - 1, 1))
        return int(size)
    check_number(name, size, 0, 1)
    return (math.ceil if round_up else math.floor)(round(size * total, 6))


def _times(data: Ratings) -> np.ndarray:
    if data.timestamps is None:
        raise ValueError("Splitting by time needs timestamps, and the data has none.")
    if data.timestamps.min() == data.timestamps.max():
        raise ValueError(f"Every timestamp is {data.timestamps[0]}, so nothing is later.")
    return data.timestamps


def _last_of_each_user(
    data: Ratings, order: np.ndarray, size: float, min_train: int
) -> tuple[np.ndarray, np.ndarray]:
    check_count("min_train", min_train)
    _size("test_size", size, 2**31)
    starts, rows = ordering.group_by(data.user_codes[order], order.astype(np.int32), data.n_users)
    counts = np.diff(starts)
    wanted = size if isinstance(size, Integral) else np.maximum(np.round(size * counts), 1)
    first_held = starts[1:] - np.clip(counts - min_train, 0, wanted)
    test = np.empty(len(data), bool)
    test[rows] = np.arange(len(data)) >= np.repeat(first_held, counts)
    return ~test, test
