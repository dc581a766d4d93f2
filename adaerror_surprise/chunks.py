"""Work on every entry without a temporary array of that size."""

from collections.abc import Callable

import numpy as np

_ENTRIES, _CACHED_VALUES = 1 << 18, 1 << 16


def chunks(count: int, size: int = _ENTRIES) -> list[slice]:
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def row_chunks(rows: np.ndarray) -> list[slice]:
    """Runs of rows that are small enough to stay in cache through several operations."""
    if not isinstance(rows, np.ndarray):  # A GPU is best given all at once.
        return [slice(0, len(rows))]
    return chunks(len(rows), max(_CACHED_VALUES // max(rows[:1].size, 1), 1))


def where(is_wanted: Callable[[slice], np.ndarray], n_entries: int) -> np.ndarray:
    found = (np.flatnonzero(is_wanted(part)) + part.start for part in chunks(n_entries))
    return np.concatenate([np.empty(0, int), *found])


def sum_of_squares(values: np.ndarray) -> float:
    return sum(float(np.square(values[part]).sum(dtype=float)) for part in chunks(len(values)))
