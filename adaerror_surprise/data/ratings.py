"""The array-backed data set: a log of events, seen as one row for each user and item."""

import os
import warnings
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy
from surprise import Dataset, Trainset

from ..checks import check_choice
from ..kernels import ordering
from . import frames, surprise_objects
from .columns import AUTO, Columns, Locate, row_number
from .feedback import Feedback
from .ids import IdMap, as_column
from .log import RULES, Log
from .reading import Options, RowsWarning, Scale, Source, checked_scale, read_log
from .summary import summarise
from .values import parse_values

_VALUE_COLUMNS = {"ratings": "rating", "counts": "count", "events": "event_weight"}
_OF_THE_ROWS = ("rows", "mean", "value_range", "rating_scale", "time_range")  # Whatever the ids.


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """Ratings, counts or events, held as arrays. Make one with a `from_...` method.

    It keeps every event, so that a split by time can cut between them. Its length, its rows and the
    attributes below show one row for each (user, item) pair. The loaders share these options.

    Parameters
    ----------
    kind : {"ratings", "counts", "events"}, optional
        By default the name of the column of values decides, or else the bulk of those values. With
        no such column, each row is an event.
    duplicates : {"last", "first", "mean", "sum", "max", "keep", "error"}, optional
        How the rows of one pair merge. By default the latest rating wins, counts and events add
        up, and a warning says how many rows were merged.
    rating_scale : (lowest, highest), optional
        By default the range of the data.
    dropna : bool
        Skip rows with a blank id, value or time, and say how many. Otherwise they are refused.

    Attributes
    ----------
    user_codes, item_codes : int32 arrays
        Each row's user and item, as indices into `users.ids` and `items.ids`.
    values : float64 array
        The ratings, or the totals of counts or events.
    timestamps : array or None
        Each pair's latest time. Numbers are as they were given, and dates are datetime64 in UTC.
    kind : str
    has_ratings : bool
        False for events, which have no values of their own.
    n_merged, n_skipped : int
        The number of rows that merging hid, and that `dropna` left out.

    Examples
    --------
    >>> Ratings.from_arrays(["ann", "ann", "bob"], [10, 11, 10], [4, 2.5, 5])
    <Ratings: 3 ratings, 2 users, 2 items; values 2.5 to 5>
    """

    users: IdMap
    items: IdMap
    log: Log
    feedback: Feedback = Feedback()
    duplicates: str = "keep"
    declared_scale: Scale | None = None
    source: Source | None = None
    # The training part of a random split: its test rows lie amid it, so no forecast would help.
    is_random_part: bool = False

    @classmethod
    def from_arrays(
        cls,
        users: Any,
        items: Any,
        ratings: Any = None,
        timestamps: Any = None,
        *,
        kind: str | None = None,
        rating_scale: Scale | None = None,
        duplicates: str | None = None,
        dropna: bool = False,
    ) -> Self:
        """Take one sequence per column; without `ratings`, each row is an event."""
        given = {"user": users, "item": items, "rating": ratings, "timestamp": timestamps}
        cells = {role: as_column(column) for role, column in given.items() if column is not None}
        names = {role: name for role in cells if (name := getattr(given[role], "name", None))}
        options = Options(kind, rating_scale, duplicates, dropna=dropna)
        return cls._read(Columns(cells, names), options)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        user: Hashable = AUTO,
        item: Hashable = AUTO,
        rating: Hashable = AUTO,
        timestamp: Hashable = AUTO,
        *,
        event: Hashable = AUTO,
        weights: Mapping[Hashable, float] | None = None,
        kind: str | None = None,
        rating_scale: Scale | None = None,
        duplicates: str | None = None,
        dropna: bool = False,
        date_format: str | None = None,
        decimal: str | None = None,
    ) -> Self:
        """Take a pandas, Polars or Arrow frame's columns by name or position; None means none.

        Left alone, columns are found by their usual names. Up to three with other names are taken
        as user, item and rating, in order. `weights` gives a number for each type in the column
        `event`, by which that event's value is multiplied.
        """
        shared = kind, rating_scale, duplicates, weights, dropna, date_format, decimal
        options = Options(*shared, drops_values=rating is None or kind == "events")
        wanted = options.wanted(user, item, rating, timestamp, event)
        return cls._read(frames.frame_columns(frame, wanted), options)

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        user: Hashable = AUTO,
        item: Hashable = AUTO,
        rating: Hashable = AUTO,
        timestamp: Hashable = AUTO,
        *,
        event: Hashable = AUTO,
        weights: Mapping[Hashable, float] | None = None,
        kind: str | None = None,
        rating_scale: Scale | None = None,
        duplicates: str | None = None,
        dropna: bool = False,
        date_format: str | None = None,
        decimal: str | None = None,
        sep: str | None = None,
        quote: str | None = None,
        header: bool | None = None,
        encoding: str = "utf-8",
        sheet: str | None = None,
    ) -> Self:
        """Read delimited text, JSON or JSON Lines (also packed), Parquet, or a spreadsheet.

        `path` may also be a folder of Parquet files, or of the Netflix Prize's.

        Columns are chosen as in `from_frame`. Ids in text stay text, as in Surprise. The
        separator, quote, header, decimal mark and date format are found from the file unless given.
        `quote=""` says that quotes are ordinary characters.
        """
        from .io.files import Layout, open_table  # PyArrow is slow to import.

        shared = kind, rating_scale, duplicates, weights, dropna, date_format, decimal
        options = Options(*shared, drops_values=rating is None or kind == "events")
        wanted = options.wanted(user, item, rating, timestamp, event)
        layout = Layout(sep, quote, header, encoding, sheet)
        with open_table(Path(path).expanduser(), wanted, layout, options) as columns:
            return cls._read(columns, options)

    @classmethod
    def from_sparse(
        cls,
        matrix: Any,
        *,
        kind: str | None = None,
        rating_scale: Scale | None = None,
        duplicates: str | None = None,
    ) -> Self:
        """Take the entries of a users × items matrix; ids are row and column numbers.

        Repeated entries add up, as in SciPy, unless `duplicates` is given. A stored zero is a
        rating to a rating model, and no positive to a ranker.
        """
        return cls._read_sparse(matrix, Options(kind, rating_scale, duplicates))

    @classmethod
    def from_dataset(
        cls, dataset: Dataset, *, kind: str | None = None, duplicates: str | None = None
    ) -> "Ratings":
        """Take the rows of a Surprise Dataset."""
        return cls._read_dataset(dataset, Options(kind, None, duplicates))

    @classmethod
    def from_trainset(cls, trainset: Trainset) -> "Ratings":
        """Take a Surprise Trainset as it is: its inner ids become the codes."""
        if isinstance(trainset, surprise_objects.ArrayTrainset):
            return trainset.ratings
        users, items, log = surprise_objects.trainset_log(trainset)

        def locate(row: int) -> str:
            return (
                f"User {users.ids[log.user_codes[row]]!r}, item {items.ids[log.item_codes[row]]!r}"
            )

        values = parse_values(log.values, locate)
        feedback = getattr(trainset, "feedback", None) or Feedback.of(values)
        return cls(users, items, log, feedback, "keep", checked_scale(trainset.rating_scale))

    @classmethod
    def _read(cls, columns: Columns, options: Options) -> Self:
        users, items, log, feedback, source, locate = read_log(columns, options)
        if source.n_skipped:
            message = f"{source.n_skipped:,} of {source.n_read:,} rows are incomplete"
            warnings.warn(f"{message}; they were skipped.", RowsWarning, stacklevel=3)
        data = cls(users, items, log, feedback, "keep", options.rating_scale, source)
        return data.merged(options.duplicates, locate)

    @classmethod
    def _read_sparse(cls, matrix: Any, options: Options) -> Self:
        data = cls._read(frames.sparse_columns(matrix, options.duplicates is not None), options)
        if data.log.values.all():
            return data
        return replace(data, feedback=data.feedback._replace(zero_is_no=True))

    @classmethod
    def _read_dataset(cls, dataset: Dataset, options: Options) -> "Ratings":
        known = {}
        if isinstance(dataset, surprise_objects.LogDataset) and options.kind is None:
            if (events := dataset.unmerged()) is not None:
                return events
            known["feedback"] = dataset.feedback
            options = replace(options, kind=dataset.feedback.kind)
        data = cls._read(surprise_objects.dataset_columns(dataset), options)
        return data._alike(declared_scale=checked_scale(dataset.reader.rating_scale), **known)

    def like(self, known: Feedback) -> Self:
        """Give values that do not say what they are, as a few tuples cannot, a known kind."""
        own = self.feedback
        if not own.is_guess:
            return self
        feedback = known._replace(zero_is_no=known.zero_is_no or own.zero_is_no)
        if self.duplicates == own.rule != known.rule:
            return replace(self, feedback=feedback, duplicates=known.rule)
        return self._alike(feedback=feedback)

    def merged(self, duplicates: str | None = None, locate: Locate = row_number) -> Self:
        """Return the data with one row per (user, item) pair, by this rule or else its own."""
        check_choice("duplicates", duplicates, (None, *RULES))
        is_merged = self.duplicates != "keep"
        if duplicates in ("keep", self.duplicates) or (is_merged and duplicates is None):
            return self
        if self._n_pairs == len(self.log):
            # The rule "error" is spent once the data has passed it.
            rule = self.feedback.rule if duplicates is None or duplicates == "error" else duplicates
            return self._alike(duplicates=rule)
        if duplicates == "error":
            firsts = self.log.first_of_pairs(self.shape)
            row = int((firsts != np.arange(len(firsts))).argmax())
            earlier = locate(int(firsts[row]))
            raise ValueError(
                f"{locate(row)} repeats the user and item of {earlier[0].lower()}{earlier[1:]}."
            )
        if duplicates is None:
            warnings.warn(
                f"{len(self.log) - self._n_pairs:,} of {len(self.log):,} rows repeat a "
                f"(user, item) pair; {self.feedback.outcome}. Give duplicates= to choose.",
                RowsWarning,
                stacklevel=4,
            )
        merged = replace(self, duplicates=duplicates or self.feedback.rule)
        return merged._knowing(_n_pairs=self._n_pairs)

    @cached_property
    def rows(self) -> Log:
        """The log after merging. It is worked out when a model first asks, and so after a split."""
        if self.duplicates == "keep" or self._n_pairs == len(self.log):
            return self.log
        return self.log.merged(self.shape, self.duplicates)

    @cached_property
    def _n_pairs(self) -> int:
        return self.log.count_pairs(self.shape)

    @cached_property
    def row_of_event(self) -> np.ndarray:
        if self.rows is self.log:
            return np.arange(len(self), dtype=np.int32)
        both = replace(self.rows, timestamps=None).joined(self.log)
        return both.first_of_pairs(self.shape)[len(self) :].copy()

    def _knowing(self, **known: Any) -> Self:
        """Fill in cached properties."""
        self.__dict__.update(known)
        return self

    def _alike(self, **changes: Any) -> Self:
        """Return a copy with changes that leave the rows as they are."""
        known = {name: vars(self)[name] for name in ("rows", "_n_pairs") if name in vars(self)}
        return replace(self, **changes)._knowing(**known)

    def with_values(self, values: np.ndarray) -> Self:
        """Return the rows with other values, and a scale that follows those."""
        log = replace(self.rows, values=parse_values(values, row_number))
        if len(log) != len(self):
            raise ValueError(f"There are {len(self):,} rows but {len(log):,} values.")
        return replace(self, log=log, declared_scale=None, source=None)

    def take(self, rows: np.ndarray) -> Self:
        """Return some rows, by index or mask, knowing only the users and items that they hold.

        Each brings all the events that were merged into it.
        """
        if (is_taken := np.asarray(rows)).dtype == bool:
            if len(is_taken) != len(self):
                raise ValueError(f"The mask has {len(is_taken):,} entries for {len(self):,} rows.")
            rows = np.flatnonzero(is_taken)
        else:
            (is_taken := np.zeros(len(self), bool))[rows] = True
        part = self.rows.take(rows)
        users, user_codes = _renumbering(self.users, part.user_codes)
        items, item_codes = _renumbering(self.items, part.item_codes)
        log = part = part.recoded(user_codes, item_codes)
        # A row that is taken twice, as in a bootstrap, is a repeat that a split must still merge.
        rule = self.duplicates if np.count_nonzero(is_taken) == len(part) else "keep"
        if self.rows is not self.log and rule == self.duplicates:
            events = np.flatnonzero(is_taken.take(self.row_of_event))
            log = self.log.take(events).recoded(user_codes, item_codes)
        taken = type(self)(users, items, log, self.feedback, rule, self.rating_scale)
        return taken._knowing(rows=part)

    def take_random_part(self, rows: np.ndarray) -> Self:
        """`take`, for the training rows of a random split."""
        return self.take(rows)._alike(is_random_part=True)

    def take_events(self, is_taken: np.ndarray) -> Self:
        """Return what loading only these events would give: the others leave no trace in it."""
        log = self.log.take(np.flatnonzero(is_taken))
        user_codes, users = ordering.number_by_appearance(log.user_codes, self.n_users)
        item_codes, items = ordering.number_by_appearance(log.item_codes, self.n_items)
        log = replace(log, user_codes=user_codes, item_codes=item_codes)
        maps = IdMap(self.users.ids[users]), IdMap(self.items.ids[items])
        part = type(self)(*maps, log, self.feedback, self.duplicates, self.declared_scale)
        return part._knowing(_n_pairs=len(log)) if self._n_pairs == len(self.log) else part

    def knowing_ids(self, users: IdMap, items: IdMap) -> Self:
        """Return the same rows among more users and items, whose codes follow these ones'."""
        kept = {name: getattr(self, name) for name in _OF_THE_ROWS}
        return replace(self, users=users, items=items)._knowing(**kept)

    def without_idle(self) -> tuple[Self, list[np.ndarray]]:
        """Return the same rows among only the ids that have any, and each side's codes of those."""
        users, user_codes = _renumbering(self.users, self.user_codes)
        items, item_codes = _renumbering(self.items, self.item_codes)
        rows = self.rows.recoded(user_codes, item_codes)
        log = rows if self.rows is self.log else self.log.recoded(user_codes, item_codes)
        data = replace(self, users=users, items=items, log=log)._knowing(rows=rows)
        return data, [self.users.codes_of(users), self.items.codes_of(items)]

    def pair_keys(self, users: Any = None, items: Any = None) -> np.ndarray:
        """Return one number per (user, item) pair of codes, by default for each row."""
        users, items = (self.user_codes, self.item_codes) if users is None else (users, items)
        return users * np.int64(self.n_items) + items

    def codes_in(self, other: "Ratings") -> tuple[np.ndarray, np.ndarray]:
        """Return each row's user and item by the codes of another set, or UNKNOWN."""
        users, items = other.users.codes_of(self.users), other.items.codes_of(self.items)
        return users.take(self.user_codes), items.take(self.item_codes)

    def is_among(self, other: "Ratings") -> np.ndarray:
        """Mark the rows whose user and item the other set also has as a pair."""
        users, items = self.codes_in(other)
        keys = np.where((users < 0) | (items < 0), -1, other.pair_keys(users, items))
        return pd.Index(keys).isin(other.pair_keys())

    def __len__(self) -> int:
        if "rows" in vars(self) or self.duplicates == "keep":
            return len(self.rows)
        return self._n_pairs

    def __sizeof__(self) -> int:
        """By this, Dask sees that the data is worth sending just once."""
        return sum(column.nbytes for column in self.log.columns().values())

    def __iter__(self) -> Iterator[tuple[Any, Any, float]]:
        """Yield (user, item, rating), so that a Ratings is also a Surprise test set."""
        users, items = self.users.ids[self.user_codes], self.items.ids[self.item_codes]
        return zip(users.tolist(), items.tolist(), self.values.tolist(), strict=True)

    def __repr__(self) -> str:
        return "<Ratings: {}>".format("\n ".join(summarise(self)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "log" not in state:  # A pickle of 0.3.0, which held only the merged rows.
            log = Log(*map(state.pop, ("user_codes", "item_codes", "values", "timestamps")))
            feedback = Feedback.of(log.values, None if state.pop("has_ratings") else "events")
            state.pop("_has_repeats", None)
            state |= {"log": log, "feedback": feedback}
        self.__dict__.update(state)

    @property
    def user_codes(self) -> np.ndarray:
        return self.rows.user_codes

    @property
    def item_codes(self) -> np.ndarray:
        return self.rows.item_codes

    @property
    def values(self) -> np.ndarray:
        return self.rows.values

    @property
    def timestamps(self) -> np.ndarray | None:
        return self.rows.timestamps

    @property
    def kind(self) -> str:
        return self.feedback.kind

    @property
    def has_ratings(self) -> bool:
        return self.kind != "events"

    @cached_property
    def n_merged(self) -> int:
        return len(self.log) - len(self)

    @property
    def n_skipped(self) -> int:
        return self.source.n_skipped if self.source else 0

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

    @cached_property
    def time_range(self) -> np.ndarray | None:
        """The first and the last time, which also show their type and unit."""
        times = self.log.timestamps
        return (
            times if times is None or len(times) == 0 else times[[times.argmin(), times.argmax()]]
        )

    def _assume(self, mean: float, value_range: Scale) -> Self:
        """Take on the mean and the range of a larger set, whose other rows are elsewhere."""
        return self._knowing(mean=mean, value_range=value_range)

    @cached_property
    def rating_scale(self) -> Scale:
        """The declared scale, widened to hold every rating."""
        declared, (lowest, highest) = self.declared_scale or self.value_range, self.value_range
        return min(declared[0], lowest), max(declared[1], highest)

    def to_frame(self, merged: bool | None = None) -> pd.DataFrame:
        """Return the columns user, item, the value and, if there is one, timestamp.

        The value's name says its kind: "rating", "count" or "event_weight". With `merged` there is
        a row for each pair, and otherwise for each event. By default only counts and events that
        add up come unmerged, so that `from_frame` gives the same log again.
        """
        merged = self.duplicates != "sum" or self.kind == "ratings" if merged is None else merged
        return self._frame(self.rows if merged else self.log)

    def _frame(self, log: Log) -> pd.DataFrame:
        columns = {
            "user": self.users.ids[log.user_codes],
            "item": self.items.ids[log.item_codes],
            _VALUE_COLUMNS[self.kind]: log.values,
        }
        if log.timestamps is not None:
            columns["timestamp"] = log.timestamps
        return pd.DataFrame(columns)

    def to_sparse(self) -> "scipy.sparse.csr_array":
        """Return the users × items matrix, in the order of `users.ids` and `items.ids`."""
        return scipy.sparse.csr_array((self.values, (self.user_codes, self.item_codes)), self.shape)

    def to_dataset(self) -> Dataset:
        """Return a Dataset for Surprise's harness. It keeps the kind and the events for ours."""
        return surprise_objects.LogDataset(self)

    def to_trainset(self) -> Trainset:
        """Return a Trainset for any Surprise algorithm. Its lists are built on first use."""
        return surprise_objects.ArrayTrainset(self)

    build_full_trainset = to_trainset  # The name by which Surprise's searches ask for it.


def _renumbering(ids: IdMap, codes: np.ndarray) -> tuple[IdMap, np.ndarray | None]:
    """Return the ids that are among the codes, and the new code for each old one if any moves."""
    present = np.zeros(len(ids), bool)
    present[codes] = True
    if present.all():
        return ids, None
    return IdMap(ids.ids[present]), np.cumsum(present, dtype=np.int32) - 1
