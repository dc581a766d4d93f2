"""Sparse matrices in the form that the kernels take."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from .. import kernels

FAINTEST = 0.01  # As in views.pxi.

# An alias is worked out only on demand, and scipy.sparse is slow to import.
type SparseRows = scipy.sparse.csr_array


class View(NamedTuple):
    """Histories, of which row n is items[first[n]:stop[n]].

    An entry weighs its value, or 1, times `decay` for each entry that follows it. A weight that has
    faded to below a hundredth is dropped.
    """

    first: np.ndarray
    stop: np.ndarray
    items: np.ndarray
    values: np.ndarray | None = None
    decay: float = 1.0

    @classmethod
    def of(cls, indptr: np.ndarray, items: np.ndarray, values: np.ndarray | None = None) -> Self:
        return cls(indptr[:-1], indptr[1:], items, values)

    def take(self, rows: np.ndarray | slice) -> "View":
        return View(self.first[rows], self.stop[rows], self.items, self.values, self.decay)

    def last(self, lengths: np.ndarray) -> "View":
        """Return at most so many entries of each history, from its end."""
        return self._replace(first=np.maximum(self.first, self.stop - lengths))

    @property
    def lengths(self) -> np.ndarray:
        return self.stop - self.first

    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the row of each entry, and its place in `items`."""
        lengths = self.lengths
        rows = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        return rows, np.arange(len(rows)) + (self.stop - np.cumsum(lengths))[rows]

    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the row of each entry, and its item."""
        rows, places = self.entries()
        return rows, self.items.take(places)

    def weighted(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the items of the first history that have not faded away, and their weights."""
        span = slice(self.first[0], self.stop[0])
        weights = self.decay ** np.arange(span.stop - span.start - 1.0, -1, -1)
        span = slice(span.start + np.searchsorted(weights, FAINTEST), span.stop)
        weights = weights[len(weights) - (span.stop - span.start) :]
        return self.items[span], weights if self.values is None else weights * self.values[span]

    def has(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Mark the (row, item) pairs that are entries."""
        own_rows, own_items = self.cells()
        keys = np.append(np.sort(own_rows.astype(np.int64) << 32 | own_items), 1 << 62)
        wanted = rows.astype(np.int64) << 32 | items
        return keys[np.searchsorted(keys, wanted)] == wanted

    def contains(self, items: np.ndarray) -> np.ndarray:
        """The same, given some items for each row."""
        return self.has(np.arange(len(items))[:, None], items)


class Term(NamedTuple):
    """For each history, its scale times the weighted sum of its items' rows of the table."""

    view: View
    scales: np.ndarray
    table: SparseRows

    def typical_cost(self) -> float:
        """Return about how many entries of the table a history reads."""
        reach = (
            np.inf
            if self.view.decay == 1
            else 1 + np.log(FAINTEST) / np.log(self.view.decay or 1e-9)
        )
        return float(self.view.lengths.clip(0, reach).mean()) * self.table.nnz / self.table.shape[0]


def sums_at(
    terms: Sequence[Term], n_items: int, indptr: np.ndarray, items: np.ndarray
) -> np.ndarray:
    """Return the terms' sum for row n at just the items[indptr[n]:indptr[n + 1]]."""
    out = np.empty(len(items), np.float32)
    kernels.vectorised.sums_at(terms, n_items, indptr, items, out)
    return out


def column_at(table: SparseRows, rows: np.ndarray, column: int) -> np.ndarray:
    """Return table[rows, column], without SciPy's cost for each call."""
    out = np.empty(len(rows), np.float32)
    kernels.vectorised.column_at(table.indptr, table.indices, table.data, rows, column, out)
    return out


def sparse_rows(values: Any, cells: Any, shape: tuple[int, int]) -> SparseRows:
    """`cells` is the rows and the columns. Repeated cells add up."""
    rows, columns = cells
    return scipy.sparse.csr_array((np.full(len(rows), values, np.float32), (rows, columns)), shape)


def csr_arrays(matrix: SparseRows) -> tuple[np.ndarray, ...]:
    return matrix.indptr, matrix.indices, matrix.data


def product(left: SparseRows, right: SparseRows) -> np.ndarray:
    if left.shape[1] != right.shape[0]:
        raise ValueError(f"Matrices of shapes {left.shape} and {right.shape} have no product.")
    out = np.zeros((left.shape[0], right.shape[1]), np.float32)
    kernels.vectorised.sparse_product(csr_arrays(left), csr_arrays(right), out)
    return out
