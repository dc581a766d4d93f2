"""Conversion from and to Surprise's Dataset, Trainset and lists of tuples."""

import contextlib
import gc
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from surprise import Dataset, Reader, Trainset
from surprise.dataset import DatasetAutoFolds

from ..kernels import objects, ordering
from .columns import Columns, row_number
from .ids import IdMap, compact
from .log import Log
from .times import parse_times

if TYPE_CHECKING:
    from .ratings import Ratings


@contextlib.contextmanager
def paused_gc() -> Iterator[None]:
    """Building a million tuples otherwise spends most of its time looking for cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def tuple_columns(rows: Sequence[Any]) -> list[np.ndarray]:
    """Return the columns of (user, item, ...) tuples as object arrays."""
    if not rows:
        return [np.empty(0, object)] * 3
    with contextlib.suppress(TypeError, IndexError, ValueError):
        if not isinstance(rows[0], str) and len(rows[0]) >= 2:
            return objects.transpose(rows if type(rows) is list else list(rows), len(rows[0]))
    raise ValueError("Every row must be a tuple of (user, item, rating), all of one length.")


def row_columns(rows: Sequence[Any]) -> Columns:
    """Take (user, item), (user, item, value) or (user, item, value, time) tuples."""
    columns = tuple_columns(rows)
    if len(columns) > 4:
        raise ValueError(f"A row has {len(columns)} values; the most is user, item, rating, time.")
    cells = dict(zip(("user", "item", "rating", "timestamp"), columns, strict=False))
    if len(columns) == 4 and all(value is None for value in cells["rating"]):
        del cells["rating"]  # Events with times.
    return Columns(cells)


def dataset_columns(dataset: Dataset) -> Columns:
    if not hasattr(dataset, "raw_ratings"):
        raise ValueError("This Dataset is a list of folds. Split it with PredefinedKFold first.")
    users, items, ratings, *times = tuple_columns(dataset.raw_ratings)
    columns = {"user": users, "item": items, "rating": ratings}
    # Surprise keeps this field as text that it never reads, so it may be anything.
    if times and len(times[0]) and times[0][0] is not None:
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if isinstance(times[0][0], str):  # Much quicker than parsing.
                times[0] = times[0].astype(np.int64)
        with contextlib.suppress(ValueError):
            columns["timestamp"] = parse_times(times[0], row_number)
    return Columns(columns)


def trainset_ids(trainset: Trainset) -> tuple[IdMap, IdMap]:
    if isinstance(trainset, ArrayTrainset):
        return trainset.ratings.users, trainset.ratings.items
    users = _id_map(trainset._raw2inner_id_users, trainset.n_users)
    return users, _id_map(trainset._raw2inner_id_items, trainset.n_items)


def trainset_log(trainset: Trainset) -> tuple[IdMap, IdMap, Log]:
    """The ratings are not checked."""
    users, items = trainset_ids(trainset)
    # `ur` is a defaultdict, in which a mere look-up may have left other keys.
    rows = list(map(trainset.ur.get, range(len(users)), itertools.repeat(())))
    counts, item_codes, values = objects.flatten_pairs(rows)
    if len(values) and not 0 <= item_codes.min() <= item_codes.max() < len(items):
        raise ValueError(f"The Trainset has inner item ids outside 0 to {len(items) - 1}.")
    user_codes = np.repeat(np.arange(len(users), dtype=np.int32), counts)
    return users, items, Log(user_codes, item_codes, values)


def _id_map(code_by_id: dict[Any, int], count: int) -> IdMap:
    codes = np.fromiter(code_by_id.values(), np.int64)
    if not np.array_equal(np.sort(codes), np.arange(count)):
        raise ValueError(f"The Trainset's inner ids are not the numbers from 0 to {count - 1}.")
    return IdMap(compact(np.fromiter(code_by_id, object)[np.argsort(codes)]))


class LogDataset(DatasetAutoFolds):
    """A Dataset with one row for each pair, which remembers what Surprise has no place for."""

    def __init__(self, ratings: "Ratings") -> None:
        empty = pd.DataFrame(columns=["user", "item", "rating"])
        super().__init__(reader=Reader(rating_scale=ratings.rating_scale), df=empty)
        times = ratings.timestamps
        stamps = [None] * len(ratings) if times is None else pd.Series(times).tolist()
        with paused_gc():
            self.raw_ratings = [(*row, stamp) for row, stamp in zip(ratings, stamps, strict=True)]
        self.feedback = ratings.feedback
        self._origin = (ratings, self.raw_ratings.copy()) if ratings.n_merged else None

    def unmerged(self) -> "Ratings | None":
        """Return the events behind merged rows, unless the rows have been changed since."""
        return self._origin[0] if self._origin and self._origin[1] == self.raw_ratings else None

    def construct_trainset(self, raw_trainset: Any) -> Trainset:
        trainset = super().construct_trainset(raw_trainset)
        trainset.feedback = self.feedback
        return trainset


class ArrayTrainset(Trainset):
    """A Trainset over a Ratings, which builds Surprise's lists only if they are asked for."""

    def __init__(self, ratings: "Ratings") -> None:
        self.ratings = ratings
        self.n_users, self.n_items = ratings.shape
        self.n_ratings = len(ratings)
        self.rating_scale = ratings.rating_scale
        self._inner2raw_id_users = self._inner2raw_id_items = None

    def __reduce__(self) -> tuple[type, tuple["Ratings"]]:
        return ArrayTrainset, (self.ratings,)

    @cached_property
    def ur(self) -> dict[int, list[tuple[int, float]]]:
        return self._lists(self.ratings.user_codes, self.ratings.item_codes, self.n_users)

    @cached_property
    def ir(self) -> dict[int, list[tuple[int, float]]]:
        return self._lists(self.ratings.item_codes, self.ratings.user_codes, self.n_items)

    @cached_property
    def _raw2inner_id_users(self) -> dict[Any, int]:
        return self.ratings.users.code_by_id

    @cached_property
    def _raw2inner_id_items(self) -> dict[Any, int]:
        return self.ratings.items.code_by_id

    @cached_property
    def global_mean(self) -> float:
        return self.ratings.mean

    def knows_user(self, uid: Any) -> bool:
        return isinstance(uid, int | np.integer) and bool(0 <= uid < self.n_users)

    def knows_item(self, iid: Any) -> bool:
        return isinstance(iid, int | np.integer) and bool(0 <= iid < self.n_items)

    def _lists(self, rows: np.ndarray, partners: np.ndarray, n_rows: int) -> dict[int, Any]:
        starts, order = ordering.group_by(rows, np.arange(len(rows), dtype=np.int32), n_rows)
        with paused_gc():
            values = self.ratings.values[order].tolist()
            pairs = list(zip(partners[order].tolist(), values, strict=True))
            spans = itertools.pairwise(starts.tolist())
            return defaultdict(list, enumerate(pairs[first:stop] for first, stop in spans))
