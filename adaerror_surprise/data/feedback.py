"""What the values of a log mean. It is decided once, when the log is read."""

from typing import Any, NamedTuple, Self

import numpy as np

KINDS = ("ratings", "counts", "events")
ABOVE_ZERO = 1e-300  # The least value that can be a yes.

_SAMPLE = 20_000
_STRAY_SHARE, _FEWEST = 0.01, 3  # Fewer values than this share, or number, are strays.
# No rating scale in use reaches past both 10 and five times its median.
_LONGEST_SHORT_SCALE, _TAIL_RATIO = 10, 5
_MOSTLY_ONES, _FEWEST_ONES = 0.6, 12


class Recipe(NamedTuple):
    """How a table was read, so that a later one with the same columns can be read alike."""

    names: dict[str, str]  # Of the columns, by role.
    weights: tuple[tuple[Any, float], ...] | None
    drops_values: bool  # Whether the user left a column of values out, if there was one.
    date_format: str | None
    decimal: str | None


class Feedback(NamedTuple):
    kind: str = "ratings"
    zero_is_no: bool = False  # Whether a value of 0 or less says that the item was not wanted.
    is_guess: bool = False  # Whether only the values speak for the kind.
    recipe: Recipe | None = None

    @property
    def rule(self) -> str:
        """How the events of one pair merge, unless the user says otherwise."""
        return "last" if self.kind == "ratings" else "sum"

    @property
    def outcome(self) -> str:
        return "the latest rating was kept" if self.kind == "ratings" else "they were counted"

    @classmethod
    def of(cls, values: np.ndarray, kind: str | None = None) -> Self:
        """Take the kind if it is known, and leave the rest to the bulk of the values."""
        if len(values) > _SAMPLE:  # A stride could fall in step with the order of the rows.
            values = values[np.random.default_rng(0).integers(len(values), size=_SAMPLE)]
        found = kind or ("counts" if _are_counts(values) else "ratings")
        return cls(found, found != "ratings" or _are_yes_or_no(values), kind is None)


def _is_bulk(marks: np.ndarray) -> bool:
    return bool(np.count_nonzero(marks) >= max(_STRAY_SHARE * len(marks), _FEWEST))


def _are_counts(values: np.ndarray) -> bool:
    """Counts have a long tail of many sizes, or are mostly ones with no zeros to mean "no"."""
    if not (positive := values > 0).any():
        return False
    if _is_bulk(values > _LONGEST_SHORT_SCALE):
        tail = values > max(_LONGEST_SHORT_SCALE, _TAIL_RATIO * np.median(values[positive]))
        if _is_bulk(tail) and len(np.unique(values[tail])) >= _FEWEST:
            return True
    n_ones = np.count_nonzero(values == 1)
    return bool(n_ones >= max(_MOSTLY_ONES * len(values), _FEWEST_ONES)) and not _is_bulk(~positive)


def _are_yes_or_no(values: np.ndarray) -> bool:
    """Whether the values are 1 for yes, and otherwise 0 or -1 for no."""
    others = (np.abs(values) != 1) & (values != 0)
    are_strays = not _is_bulk(others) and 10 * others.sum() <= len(values)
    return bool(are_strays and (values == 1).any())
