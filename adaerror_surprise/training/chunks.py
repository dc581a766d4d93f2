"""Work on every entry without a temporary array of that size."""

from collections.abc import Callable

import numpy as np

_ENTRIES, _CACHED_VALUES = 1 << 18, 1 << 16


def chunks(n_entries: int) -> list[slice]:
    return [slice(first, first + _ENTRIES) for first in range(0, max(n_entries, 1), _ENTRIES)]


def row_chunks(rows: np.ndarray) -> list[slice]:
    """Runs of rows that are small enough to stay in cache through several operations."""
    size = max(_CACHED_VALUES // max(rows[:1].size, 1), 1)
    return [slice(first, first + size) for first in range(0, len(rows), size)]


def where(is_wanted: Callable[[slice], np.ndarray], n_entries: int) -> np.ndarray:
    return np.concatenate([np.flatnonzero(is_wanted(c)) + c.start for c in chunks(n_entries)])


def sum_of_squares(values: np.ndarray) -> float:
    return sum(float(np.square(values[part]).sum(dtype=float)) for part in chunks(len(values)))
