"""The array-backed data set."""

import os
import warnings
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy
from surprise import Dataset, Trainset

from ..checks import check_choice
from ..kernels import picking
from . import repeats, surprise_objects
from .columns import AUTO, Locate, choose_columns, parse_ratings, parse_times, row_number
from .ids import IdMap, as_column, encode

MOST_ROWS = 2**31 - 1

Scale = tuple[float, float]


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """Ratings or events, held as arrays. Make one with a `from_...` method.

    Those methods share two options. `rating_scale` is the (lowest, highest) rating, by default the
    range of the data. `duplicates` says what to do with rows that repeat a (user, item) pair:
    "last", "first", "mean", "sum", "max", "keep" or "error". By default the latest rating wins,
    and events with no rating are counted. A warning says how many rows were merged.

    Attributes
    ----------
    user_codes, item_codes : int32 arrays
        Each row's user and item, as indices into `users.ids` and `items.ids`.
    values : float64 array
        The ratings, or for events the number of times that each happened.
    timestamps : array or None
        Numbers as they were given, and dates as datetime64 in UTC.
    has_ratings : bool
        False if the data came with no rating column.
    n_merged : int
        The number of rows that merging removed.

    Examples
    --------
    >>> Ratings.from_arrays(["ann", "ann", "bob"], [10, 11, 10], [4, 2.5, 5])
    <Ratings: 3 ratings, 2 users, 2 items>
    """

    users: IdMap
    items: IdMap
    user_codes: np.ndarray
    item_codes: np.ndarray
    values: np.ndarray
    timestamps: np.ndarray | None = None
    declared_scale: Scale | None = None
    has_ratings: bool = True
    n_merged: int = 0

    @classmethod
    def from_arrays(
        cls,
        users: Any,
        items: Any,
        ratings: Any = None,
        timestamps: Any = None,
        *,
        rating_scale: Scale | None = None,
        duplicates: str | None = None,
    ) -> Self:
        """Take one sequence per column; without `ratings`, each row is an event."""
        columns = {"user": users, "item": items, "rating": ratings, "timestamp": timestamps}
        given = {role: as_column(column) for role, column in columns.items() if column is not None}
        return cls._from_columns(given, row_number, rating_scale, duplicates)

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        user: Hashable = AUTO,
        item: Hashable = AUTO,
        rating: Hashable = AUTO,
        timestamp: Hashable = AUTO,
        *,
        rating_scale: Scale | None = None,
        duplicates: str | None = None,
        date_format: str | None = None,
    ) -> Self:
        """Take a DataFrame's columns by name or position; None means that there is none.

        Left alone, columns are found by their usual names, or else taken in this order.
        """
        wanted = {"user": user, "item": item, "rating": rating, "timestamp": timestamp}
        chosen = choose_columns(frame.columns.tolist(), wanted)
        columns = {role: frame.iloc[:, place] for role, place in chosen.items()}
        return cls._from_columns(columns, row_number, rating_scale, duplicates, date_format)

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        user: Hashable = AUTO,
        item: Hashable = AUTO,
        rating: Hashable = AUTO,
        timestamp: Hashable = AUTO,
        *,
        rating_scale: Scale | None = None,
        duplicates: str | None = None,
        date_format: str | None = None,
        decimal: str | None = None,
        sep: str | None = None,
        header: bool | None = None,
        encoding: str = "utf-8",
    ) -> Self:
        """Read delimited text (also .gz, .bz2, .xz or .zip), Parquet, or the Netflix Prize's files.

        `path` may be a folder of either of the last two.

        Columns are chosen as in `from_frame`. Ids in text stay text, as in Surprise. The
        separator, header, decimal mark and date format are found from the file unless given.
        """
        from .files import open_table  # DuckDB and PyArrow are slow to import.

        check_choice("decimal", decimal, (None, ".", ","))
        wanted = {"user": user, "item": item, "rating": rating, "timestamp": timestamp}
        with open_table(Path(path).expanduser(), wanted, sep, header, encoding) as (
            columns,
            locate,
        ):
            return cls._from_columns(
                columns, locate, rating_scale, duplicates, date_format, decimal
            )

    @classmethod
    def from_sparse(
        cls, matrix: Any, *, rating_scale: Scale | None = None, duplicates: str | None = None
    ) -> Self:
        """Take the stored entries of a users × items matrix; ids are row and column numbers."""
        if not scipy.sparse.issparse(matrix) or matrix.ndim != 2:
            raise TypeError(f"Expected a SciPy sparse matrix, not {type(matrix).__name__}.")
        entries = matrix.tocoo()
        return cls.from_arrays(
            entries.row, entries.col, entries.data, rating_scale=rating_scale, duplicates=duplicates
        )

    @classmethod
    def from_dataset(cls, dataset: Dataset, *, duplicates: str | None = None) -> Self:
        """Take the rows of a Surprise Dataset."""
        columns = surprise_objects.dataset_columns(dataset)
        return cls._from_columns(columns, row_number, dataset.reader.rating_scale, duplicates)

    @classmethod
    def from_trainset(cls, trainset: Trainset) -> "Ratings":
        """Take a Surprise Trainset as it is: its inner ids become the codes."""
        if isinstance(trainset, surprise_objects.ArrayTrainset):
            return trainset.ratings
        users, items, user_codes, item_codes, values = surprise_objects.trainset_columns(trainset)

        def locate(row: int) -> str:
            return f"User {users.ids[user_codes[row]]!r}, item {items.ids[item_codes[row]]!r}"

        values = parse_ratings(values, locate)
        scale = _checked_scale(trainset.rating_scale)
        return cls(users, items, user_codes, item_codes, values, declared_scale=scale)

    @classmethod
    def _from_columns(
        cls,
        columns: dict[str, Any],
        locate: Locate,
        rating_scale: Scale | None,
        duplicates: str | None,
        date_format: str | None = None,
        decimal: str | None = None,
    ) -> Self:
        check_choice("duplicates", duplicates, (None, *repeats.RULES))
        lengths = {role: len(column) for role, column in columns.items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"The columns differ in length: {lengths}.")
        if lengths["user"] > MOST_ROWS:
            raise ValueError(f"There are {lengths['user']:,} rows; the limit is {MOST_ROWS:,}.")
        user_codes, users = encode(columns["user"], "user", locate)
        item_codes, items = encode(columns["item"], "item", locate)
        has_ratings, times = "rating" in columns, None
        if has_ratings:
            values = parse_ratings(columns["rating"], locate, decimal)
        else:
            values = np.ones(len(user_codes))
        if "timestamp" in columns and not pd.isna(columns["timestamp"]).all():
            times = parse_times(columns["timestamp"], locate, date_format)
        scale = _checked_scale(rating_scale)
        data = cls(users, items, user_codes, item_codes, values, times, scale, has_ratings)
        return data.merged(duplicates, locate)

    def merged(self, duplicates: str | None = None, locate: Locate = row_number) -> Self:
        """Return the data with one row per (user, item) pair."""
        rule = duplicates or ("last" if self.has_ratings else "sum")
        if rule == "keep" or not self._has_repeats:
            return self
        pairs = self.pair_keys()
        rows, values = repeats.merge_repeats(pairs, self.values, self.timestamps, rule, locate)
        n_merged = len(self) - len(rows)
        if duplicates is None:
            outcome = "the latest rating was kept" if self.has_ratings else "they were counted"
            warnings.warn(
                f"{n_merged:,} of {len(self):,} rows repeat a (user, item) pair; {outcome}. "
                "Give duplicates= to choose.",
                stacklevel=4,
            )
        return replace(self._rows(rows), values=values, n_merged=self.n_merged + n_merged)

    @cached_property
    def _has_repeats(self) -> bool:
        fits_32_bits = self.n_users * self.n_items < 2**32  # They sort twice as fast.
        pairs: Any = self.user_codes.astype(np.uint32 if fits_32_bits else np.uint64)
        pairs *= self.n_items
        pairs += self.item_codes.view(np.uint32)
        pairs.sort()
        return bool((pairs[1:] == pairs[:-1]).any())

    def take(self, rows: np.ndarray) -> Self:
        """Return some rows, by index or mask, knowing only the users and items that they hold."""
        part = self._rows(np.flatnonzero(rows) if np.asarray(rows).dtype == bool else rows)
        users, user_codes = _renumber(self.users, part.user_codes)
        items, item_codes = _renumber(self.items, part.item_codes)
        return replace(part, users=users, items=items, user_codes=user_codes, item_codes=item_codes)

    def _rows(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            user_codes=self.user_codes[rows],
            item_codes=self.item_codes[rows],
            values=self.values[rows],
            timestamps=None if self.timestamps is None else self.timestamps[rows],
            declared_scale=self.rating_scale,
        )

    def updated(self, new: "Ratings") -> tuple["Ratings", np.ndarray]:
        """Return these rows and then the new ones, without times, and the rows that were replaced.

        Codes stay as they are. A repeated event adds to its count.
        """
        users, user_codes = self.users.extended(new.users)
        items, item_codes = self.items.extended(new.items)
        rows = user_codes.take(new.user_codes), item_codes.take(new.item_codes)
        scale = self.declared_scale and self.rating_scale
        # Two spellings of one id can make a repeat that `new` did not see as one.
        added = Ratings(users, items, *rows, new.values, None, scale, self.has_ratings).merged()
        keys = pd.Index(added.pair_keys())
        # Most rows are ruled out by a small table of hashes, which is faster than a look-up.
        suspects = picking.maybe_among(
            self.user_codes, self.item_codes, added.user_codes, added.item_codes
        )
        matches = keys.get_indexer(
            added.pair_keys(self.user_codes[suspects], self.item_codes[suspects])
        )
        replaced, values = suspects[matches >= 0], added.values
        if not self.has_ratings:
            values = values + np.bincount(matches[matches >= 0], self.values[replaced], len(added))
        return replace(
            added,
            user_codes=picking.spliced(self.user_codes, replaced, added.user_codes),
            item_codes=picking.spliced(self.item_codes, replaced, added.item_codes),
            values=picking.spliced(self.values, replaced, values),
        ), replaced

    def pair_keys(self, users: Any = None, items: Any = None) -> np.ndarray:
        """Return one number per (user, item) pair of codes, by default for each row."""
        users, items = (self.user_codes, self.item_codes) if users is None else (users, items)
        return users * np.int64(self.n_items) + items

    def codes_in(self, other: "Ratings") -> tuple[np.ndarray, np.ndarray]:
        """Return each row's user and item by the codes of another set, or UNKNOWN."""
        users, items = other.users.codes_of(self.users), other.items.codes_of(self.items)
        return users.take(self.user_codes), items.take(self.item_codes)

    def __len__(self) -> int:
        return len(self.values)

    def __sizeof__(self) -> int:
        """By this, Dask sees that the data is worth sending just once."""
        columns = self.user_codes, self.item_codes, self.values, self.timestamps
        return sum(column.nbytes for column in columns if column is not None)

    def __iter__(self) -> Iterator[tuple[Any, Any, float]]:
        """Yield (user, item, rating), so that a Ratings is also a Surprise test set."""
        users, items = self.users.ids[self.user_codes], self.items.ids[self.item_codes]
        return zip(users.tolist(), items.tolist(), self.values.tolist(), strict=True)

    def __repr__(self) -> str:
        kind = "ratings" if self.has_ratings else "interactions"
        return f"<Ratings: {len(self):,} {kind}, {self.n_users:,} users, {self.n_items:,} items>"

    @property
    def n_users(self) -> int:
        return len(self.users)

    @property
    def n_items(self) -> int:
        return len(self.items)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.n_users, self.n_items

    @cached_property
    def mean(self) -> float:
        return float(self.values.mean())

    @cached_property
    def value_range(self) -> Scale:
        return float(self.values.min(initial=np.inf)), float(self.values.max(initial=-np.inf))

    def _assume(self, mean: float, value_range: Scale) -> Self:
        """Take on the mean and the range of a larger set, whose other rows are elsewhere."""
        self.__dict__.update(mean=mean, value_range=value_range)
        return self

    @property
    def is_yes_or_no(self) -> bool:
        """Whether the values are 1 for yes, and if anything else 0 or -1 for no."""
        return self.value_range[1] == 1 and bool(np.isin(self.values, (-1, 0, 1)).all())

    @cached_property
    def rating_scale(self) -> Scale:
        """The declared scale, widened to hold every rating."""
        declared, (lowest, highest) = self.declared_scale or self.value_range, self.value_range
        return min(declared[0], lowest), max(declared[1], highest)

    def to_frame(self) -> pd.DataFrame:
        """Return the columns user, item, rating and, if there is one, timestamp."""
        columns = {
            "user": self.users.ids[self.user_codes],
            "item": self.items.ids[self.item_codes],
            "rating": self.values,
        }
        if self.timestamps is not None:
            columns["timestamp"] = self.timestamps
        return pd.DataFrame(columns)

    def to_sparse(self) -> "scipy.sparse.csr_array":
        """Return the users × items matrix, in the order of `users.ids` and `items.ids`."""
        return scipy.sparse.csr_array((self.values, (self.user_codes, self.item_codes)), self.shape)

    def to_dataset(self) -> Dataset:
        return surprise_objects.build_dataset(self)

    def to_trainset(self) -> Trainset:
        """Return a Trainset for any Surprise algorithm. Its lists are built on first use."""
        return surprise_objects.ArrayTrainset(self)

    build_full_trainset = to_trainset  # The name by which Surprise's searches ask for it.


def as_ratings(data: Any, duplicates: str | None = None) -> Ratings:
    """Take a Ratings, Trainset, Dataset, DataFrame, sparse matrix or Surprise test set."""
    if isinstance(data, Ratings):
        return data
    if isinstance(data, Trainset):
        return Ratings.from_trainset(data)
    if isinstance(data, Dataset):
        return Ratings.from_dataset(data, duplicates=duplicates)
    if isinstance(data, pd.DataFrame):
        return Ratings.from_frame(data, duplicates=duplicates)
    if scipy.sparse.issparse(data):
        return Ratings.from_sparse(data, duplicates=duplicates)
    if isinstance(data, list):
        return Ratings.from_arrays(*surprise_objects.tuple_columns(data)[:3], duplicates=duplicates)
    raise TypeError(
        "Expected a Ratings, a Surprise Trainset or Dataset, a DataFrame, a sparse matrix or a "
        f"list of (user, item, rating), not {type(data).__name__}. For a file, use "
        "Ratings.from_file."
    )


def _checked_scale(scale: Any) -> Scale | None:
    if scale is None:
        return None
    if np.shape(scale) != (2,) or not float(scale[0]) <= float(scale[1]):
        raise ValueError(f"rating_scale must be (lowest, highest), not {scale!r}.")
    return float(scale[0]), float(scale[1])


def _renumber(ids: IdMap, codes: np.ndarray) -> tuple[IdMap, np.ndarray]:
    present = np.zeros(len(ids), bool)
    present[codes] = True
    if present.all():
        return ids, codes
    return IdMap(ids.ids[present]), (np.cumsum(present, dtype=np.int32) - 1).take(codes)
