"""The events as columns, and the merging of those that share a user and an item."""

from collections.abc import Callable, Sized
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from ..kernels import ordering

RULES = ("last", "first", "mean", "sum", "max", "keep", "error")
_CANCELLED = 1e-12  # A total this small, beside its terms, is what rounding leaves of zero.

Shape = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Log:
    """One entry for each event. Taking rows, joining and saving follow these fields."""

    user_codes: np.ndarray
    item_codes: np.ndarray
    values: np.ndarray  # A rating or a count, times the weight of the event's type.
    timestamps: np.ndarray | None = None

    def __post_init__(self) -> None:
        for name in ("user_codes", "item_codes"):  # The kernels index by them, and do not check.
            codes = getattr(self, name).view()
            codes.flags.writeable = False
            object.__setattr__(self, name, codes)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Log, (*self.columns().values(),)

    def check(self, users: Sized, items: Sized) -> None:
        if any(column.shape != (self.values.size,) for column in self.columns().values()):
            raise ValueError("The columns of the data differ in length.")
        for codes, ids in ((self.user_codes, users), (self.item_codes, items)):
            if codes.dtype != np.int32 or (len(codes) and codes.view(np.uint32).max() >= len(ids)):
                raise ValueError("A row of the data names a user or item that is not there.")

    def __len__(self) -> int:
        return len(self.values)

    def columns(self) -> dict[str, np.ndarray]:
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: column for name, column in found.items() if column is not None}

    def take(self, rows: Any) -> Self:
        return replace(self, **{name: column[rows] for name, column in self.columns().items()})

    def joined(self, other: "Log", join: Callable[..., np.ndarray] = np.append) -> Self:
        """Return these events and then the other's, which must have the same columns."""
        own, theirs = self.columns(), other.columns()
        return replace(self, **{name: join(own[name], theirs[name]) for name in own})

    def recoded(self, users: np.ndarray | None, items: np.ndarray | None) -> Self:
        """Take the new code for each old one, or None if a side's codes stay."""
        return replace(
            self,
            user_codes=self.user_codes if users is None else users.take(self.user_codes),
            item_codes=self.item_codes if items is None else items.take(self.item_codes),
        )

    def count_pairs(self, shape: Shape) -> int:
        fits_32_bits = shape[0] * shape[1] < 2**32  # They sort twice as fast.
        pairs: Any = self.user_codes.astype(np.uint32 if fits_32_bits else np.uint64)
        pairs *= shape[1]
        pairs += self.item_codes.view(np.uint32)
        pairs.sort()
        return len(pairs) - int(np.count_nonzero(pairs[1:] == pairs[:-1]))

    def latest_of_pairs(self, shape: Shape, earliest: bool = False) -> np.ndarray:
        """Return, for each event, the latest of its pair: by time, and then by place."""
        times = np.empty(0) if self.timestamps is None else self.timestamps
        ticks = times.view(np.int64) if times.dtype.kind == "M" else times
        return ordering.choose_of_pairs(self.user_codes, self.item_codes, *shape, ticks, earliest)

    def first_of_pairs(self, shape: Shape) -> np.ndarray:
        """Return, for each event, the first of its pair by place alone."""
        return replace(self, timestamps=None).latest_of_pairs(shape, earliest=True)

    def merged(self, shape: Shape, rule: str) -> Self:
        """Return one entry for each pair, with the place and time of its latest event.

        Under "first" they are those of its earliest.
        """
        chosen = self.latest_of_pairs(shape, earliest=rule == "first")
        kept = np.flatnonzero(chosen == np.arange(len(self), dtype=np.int32))
        rows = self.take(kept)
        if rule in ("first", "last"):
            return rows
        if rule == "max":
            np.maximum.at(highest := self.values.copy(), chosen, self.values)
            return replace(rows, values=highest[kept])
        totals = ordering.sum_by(chosen, len(self), self.values)[kept]
        if self.values.min() < 0:  # Returns that undo purchases must leave no positive.
            sizes = ordering.sum_by(chosen, len(self), np.abs(self.values))[kept]
            totals[np.abs(totals) < _CANCELLED * sizes] = 0
        if rule == "mean":
            totals /= ordering.count_by(chosen, len(self))[kept]
        return replace(rows, values=totals)
