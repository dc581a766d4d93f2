"""Sparse items × items tables, built a block of rows at a time."""

import itertools
from collections.abc import Callable

import numpy as np
import scipy

from .. import kernels
from ..kernels.sparse import SparseRows, View
from ..threads import Threads

_ROWS_PER_TASK, _ENTRIES_PER_TASK = 1024, 20_000

Summands = Callable[[slice], tuple[View, np.ndarray]]


def largest_sums(
    indptr: np.ndarray, summands: Summands, item_scales: np.ndarray, most: int, threads: Threads
) -> SparseRows:
    """Return the table whose row n adds up the histories indptr[n]:indptr[n + 1].

    `summands` gives a run of those histories, with a scale for each. A row leaves out its own item,
    is multiplied by `item_scales`, and keeps its `most` largest entries.
    """
    n_items, scales = len(item_scales), item_scales.astype(np.float32)
    cuts = np.searchsorted(indptr, range(0, indptr[-1], _ENTRIES_PER_TASK))
    tasks = list(
        itertools.pairwise(np.unique([*cuts, *range(0, n_items, _ROWS_PER_TASK), n_items]))
    )
    blocks = {}

    def add_up(task: tuple[int, int]) -> None:
        first, stop = task
        groups, room = indptr[first : stop + 1], (stop - first) * min(most, n_items)
        ends, items = np.empty(len(groups), np.int32), np.empty(room, np.int32)
        values, histories = np.empty(room, np.float32), summands(slice(groups[0], groups[-1]))
        kernels.vectorised.largest_sums(
            *histories, groups - groups[0], first, scales, ends, items, values
        )
        blocks[task] = values[: ends[-1]], items[: ends[-1]], np.diff(ends)

    threads.each(add_up, tasks)
    values, items, lengths = map(np.concatenate, zip(*map(blocks.pop, tasks), strict=True))
    return table_of(values, items, lengths)


def table_of(values: np.ndarray, items: np.ndarray, lengths: np.ndarray) -> SparseRows:
    indptr = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=indptr[1:])
    return scipy.sparse.csr_array((values, items, indptr), (len(lengths), len(lengths)))


def scaled(table: SparseRows, rows: np.ndarray | None, columns: np.ndarray | None) -> SparseRows:
    """Multiply the table's rows and columns, in place."""
    if rows is not None:
        table.data *= np.repeat(rows.astype(np.float32), np.diff(table.indptr))
    if columns is not None:
        table.data *= columns.astype(np.float32).take(table.indices)
    return table


def trimmed(table: SparseRows, most: int, threads: Threads) -> SparseRows:
    """Return each row's `most` largest entries."""
    rows, ones = View.of(table.indptr, table.indices, table.data), np.ones(table.shape[0], "f4")
    each = np.arange(len(ones) + 1, dtype=np.int32)
    return largest_sums(each, lambda run: (rows.take(run), ones[run]), ones, most, threads)


class Head:
    """The most popular items, numbered in that order. A table's cost is bounded by their number."""

    def __init__(self, counts: np.ndarray, most: int) -> None:
        n_kept = min(int(np.count_nonzero(counts)), most)
        self.items = np.argsort(-counts, kind="stable")[:n_kept].astype(np.int32)
        self.counts = counts[self.items].astype(float)
        self.places = np.full(len(counts), -1, np.int32)  # By code.
        self.places[self.items] = np.arange(n_kept)

    def by_code(self, table: SparseRows) -> SparseRows:
        """Return a table of these items as one of all items."""
        lengths = np.zeros(len(self.places), np.int32)
        lengths[self.items] = np.diff(table.indptr)
        ordered = table[np.argsort(self.items)]
        return table_of(ordered.data, self.items.take(ordered.indices), lengths)
