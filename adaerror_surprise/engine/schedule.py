"""The order in which SGD visits the entries."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .. import kernels
from ..chunks import row_chunks
from ..kernels import ordering
from ..placement import beside, on_host
from ..threads import Threads
from .device import CPU, Device
from .shards import ALONE, Shards

_ENTRIES_PER_BLOCK = 12_000
_ROWS_IN_CACHE = 700
_MOST_GROUPS, _SPARSE_GROUPS = 64, 4
_ENTRIES_PER_VISIT = 3  # With fewer, the time goes on fetching a row from memory.
_ROWS_IN_LAST_CACHE = 50_000


@dataclass(frozen=True)
class Schedule:
    """Entries in a square grid of blocks, and within a block in batches that share no row.

    Rows are renumbered at random so that each group of rows is contiguous in memory. The grid
    depends on the data alone, so the number of threads never changes a result. A shard has a
    strip of the grid: its own groups of users, by all the groups of items.
    """

    user_slots: np.ndarray  # The new number of each user.
    item_slots: np.ndarray
    counts: list[np.ndarray]  # The entries of each user, and of each item, by new number.
    users: np.ndarray  # Each entry's user, by its new number.
    items: np.ndarray
    positions: np.ndarray  # Where each entry stood in the input.
    batch_sizes: np.ndarray  # Set at the first entry of each batch.
    bounds: np.ndarray  # [user group, item group] -> (first entry, stop).
    item_cuts: np.ndarray  # The first item of each square of a shard's strip, and the end.
    shards: Shards
    device: Any = CPU  # A GPU has one block, with no batches.

    @property
    def n_groups(self) -> int:
        return len(self.bounds)

    @property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        return self.users, self.items

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_slots), len(self.item_slots)

    @property
    def is_scattered(self) -> bool:
        """Whether most entries have a row that is not in cache."""
        n_visits = max(self.shape) * self.bounds.shape[1]
        is_sparse = len(self.users) < 2 * _ENTRIES_PER_VISIT * n_visits
        return is_sparse and max(self.shape) > _ROWS_IN_LAST_CACHE

    def on_channel(self, name: object) -> "Schedule":
        return replace(self, shards=self.shards.channel(name))

    def sum_partners(
        self, side: int, source: np.ndarray, threads: Threads, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Return each row's sum of its partners' source rows, which are padded or one wide."""
        rows, partners, n_rows = self.rows[side], self.rows[1 - side], self.shape[side]
        wanted = (self.shape[1 - side], (n_rows, source.shape[1]))
        if (len(source), wanted[1] if out is None else out.shape) != wanted:
            raise ValueError("The arrays to sum do not have a row for each user and item.")
        sums = self.device.zeros(n_rows, source.shape[1]) if out is None else out
        if self.device is not CPU:
            self.device.sum_partners(side, source, sums)
        elif source.shape[1] == 1:
            sums[:, 0] = ordering.sum_by(rows, n_rows, source[:, 0], partners)
        else:
            sums.fill(0)
            add = partial(kernels.vectorised.add_partners, rows, partners)
            threads.each(
                lambda spans: add(spans, source, sums, self.is_scattered),
                self.bounds.swapaxes(0, side),
            )
        sums[...] = self.shards.over(1 - side).sum(sums)
        return sums

    def unsort(self, values: np.ndarray) -> np.ndarray:
        """Return a value per entry in the input's order."""
        unsorted = np.empty_like(values)
        unsorted[beside(self.positions, values)] = values
        return on_host(unsorted)

    def restore(self, pu: np.ndarray, qi: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Return copies of the factors in the data's own numbering, cut or padded to this width."""
        restored = [np.zeros((n_rows, width), np.float32) for n_rows in self.shape]
        for rows, own, slots in zip(
            restored, map(on_host, (pu, qi)), (self.user_slots, self.item_slots), strict=True
        ):
            for part in row_chunks(rows):
                rows[part, : own.shape[1]] = own.take(slots[part], 0)[:, :width]
        return restored[0], restored[1]


def build_schedule(
    users: np.ndarray,
    items: np.ndarray,
    shape: tuple[int, int],
    rng: np.random.Generator,
    threads: Threads,
    shards: Shards = ALONE,
    device: Device = CPU,
) -> Schedule:
    if device is not CPU:
        return _one_block((users, items), shape, rng, device)
    n_users, rngs = shards.sum(shape[0]), shards.generators(rng)
    n_own = max(round(_count_groups(shards.sum(len(users)), n_users, shape[1]) / shards.count), 1)
    n_groups = n_own, n_own * shards.count
    # The side with more rows leads, so that a group of the other side stays in cache.
    lead, other = (0, 1) if n_users >= shape[1] else (1, 0)
    codes, slots, counts, groups = (users, items), {}, {}, {}
    for side in (lead, other):
        in_rows = shards.over(1 - side).sum(ordering.count_by(codes[side], shape[side]))
        slots[side], counts[side], groups[side] = _balanced_groups(
            in_rows, n_groups[side], rngs[side]
        )

    indptr, by_lead = ordering.group_by(
        slots[lead].take(codes[lead]), np.arange(len(users), dtype=np.int32), shape[lead]
    )
    grid = n_groups[lead], n_groups[other]
    edges, leads, others, positions = ordering.sort_into_blocks(
        indptr,
        by_lead,
        slots[other].take(codes[other]),
        groups[lead],
        groups[other],
        math.prod(grid),
        grid[1],
    )
    batch_sizes = np.zeros(len(leads), np.uint8)
    bounds = np.stack([edges[:-1], edges[1:]], axis=1).reshape(*grid, 2)
    seeds = rngs[0].integers(2**63, size=grid)
    last_batch = np.zeros(shape[other], np.int32)

    def batch_column(column: int) -> None:
        for edge, seed in zip(bounds[:, column], seeds[:, column].tolist(), strict=True):
            block = slice(*edge)
            ordering.fill_batches(
                leads[block], others[block], positions[block], batch_sizes[block], last_batch, seed
            )

    threads.each(batch_column, range(grid[1]))
    users, items = (others, leads) if lead else (leads, others)
    cuts = np.searchsorted(groups[1], np.arange(shards.count + 1) * n_own)
    entries = users, items, positions, batch_sizes
    return Schedule(
        slots[0], slots[1], [counts[0], counts[1]], *entries, bounds.swapaxes(0, lead), cuts, shards
    )


def _one_block(
    codes: tuple[np.ndarray, ...], shape: tuple[int, int], rng: np.random.Generator, device: Any
) -> Schedule:
    slots = [rng.permutation(n_rows).astype(np.int32) for n_rows in shape]
    counts, (users, items, positions) = device.arrange(codes, slots, int(rng.integers(2**63)))
    grid = np.empty(0, np.uint8), np.array([[[0, len(users)]]]), np.array([0, shape[1]])
    return Schedule(slots[0], slots[1], counts, users, items, positions, *grid, ALONE, device)


def _count_groups(n_entries: int, *shape: int) -> int:
    """More groups feed more threads and fit the cache, but each reads all lead rows again."""
    wanted = max(n_entries**0.25 / 4, min(shape) / _ROWS_IN_CACHE)
    wanted = min(wanted, max(n_entries / max(shape) / _ENTRIES_PER_VISIT, _SPARSE_GROUPS))
    return max(round(min(wanted, math.sqrt(n_entries / _ENTRIES_PER_BLOCK), _MOST_GROUPS)), 1)


def _balanced_groups(
    in_rows: np.ndarray, n_groups: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's new number, and by new number its count and group of equal weight."""
    slots = rng.permutation(len(in_rows)).astype(np.int32)
    counts = np.empty_like(in_rows)
    counts[slots] = in_rows
    midpoints = np.cumsum(counts) - counts / 2
    groups = np.minimum(midpoints * n_groups // counts.sum(), n_groups - 1)
    return slots, counts, groups.astype(np.int32)
