"""The order in which SGD visits the entries."""

import math
from dataclasses import dataclass

import numpy as np

from ..kernels import ordering
from ..threads import Threads

_ENTRIES_PER_BLOCK = 12_000
_ROWS_IN_CACHE = 700
_MOST_GROUPS = 64


@dataclass(frozen=True)
class Schedule:
    """Entries in a square grid of blocks, and within a block in batches that share no row.

    Rows are renumbered at random so that each group of rows is contiguous in memory. The grid
    depends on the data alone, so the number of threads never changes a result.
    """

    user_slots: np.ndarray  # The new number of each user.
    item_slots: np.ndarray
    counts: list[np.ndarray]  # The entries of each user, and of each item, by new number.
    users: np.ndarray  # Each entry's user, by its new number.
    items: np.ndarray
    positions: np.ndarray  # Where each entry stood in the input.
    batch_sizes: np.ndarray  # Set at the first entry of each batch.
    bounds: np.ndarray  # [user group, item group] -> (first entry, stop).

    @property
    def n_groups(self) -> int:
        return len(self.bounds)

    @property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        return self.users, self.items

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_slots), len(self.item_slots)

    def unsort(self, values: np.ndarray) -> np.ndarray:
        """Return a value per entry in the input's order."""
        unsorted = np.empty_like(values)
        unsorted[self.positions] = values
        return unsorted

    def restore(self, pu: np.ndarray, qi: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Return copies of the factors in the data's own numbering, without their padding."""
        return pu[self.user_slots, :width], qi[self.item_slots, :width]


def build_schedule(
    users: np.ndarray,
    items: np.ndarray,
    shape: tuple[int, int],
    rng: np.random.Generator,
    threads: Threads,
) -> Schedule:
    n_groups = _count_groups(len(users), min(shape))
    # The side with more rows leads, so that a group of the other side stays in cache.
    users_lead = shape[0] >= shape[1]
    flip = slice(None, None, 1 if users_lead else -1)
    leads, others = [users, items][flip]
    n_leads, n_others = list(shape)[flip]
    lead_slots, lead_counts, lead_groups = _balanced_groups(leads, n_leads, n_groups, rng)
    other_slots, other_counts, other_groups = _balanced_groups(others, n_others, n_groups, rng)

    starts, by_lead = ordering.group_by(
        lead_slots.take(leads), np.arange(len(leads), dtype=np.int32), n_leads
    )
    edges, leads, others, positions = ordering.sort_into_blocks(
        starts, by_lead, other_slots.take(others), lead_groups, other_groups, n_groups
    )
    batch_sizes = np.zeros(len(leads), np.uint8)
    bounds = np.stack([edges[:-1], edges[1:]], axis=1).reshape(n_groups, n_groups, 2)
    seeds = rng.integers(2**63, size=(n_groups, n_groups))
    last_batch = np.zeros(n_others, np.int32)

    def batch_column(column: int) -> None:
        for edge, seed in zip(bounds[:, column], seeds[:, column], strict=True):
            block = slice(*edge)
            ordering.fill_batches(
                leads[block], others[block], positions[block], batch_sizes[block], last_batch, seed
            )

    threads.each(batch_column, range(n_groups))
    user_slots, item_slots = (lead_slots, other_slots)[flip]
    users, items = (leads, others)[flip]
    by_user = bounds if users_lead else bounds.transpose(1, 0, 2).copy()
    counts = [lead_counts, other_counts][flip]
    return Schedule(user_slots, item_slots, counts, users, items, positions, batch_sizes, by_user)


def _count_groups(n_entries: int, n_others: int) -> int:
    """More groups feed more threads and fit the cache, but each reads all lead rows again."""
    wanted = max(n_entries**0.25 / 4, n_others / _ROWS_IN_CACHE)
    return max(round(min(wanted, math.sqrt(n_entries / _ENTRIES_PER_BLOCK), _MOST_GROUPS)), 1)


def _balanced_groups(
    rows: np.ndarray, n_rows: int, n_groups: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's new number, and by new number its count and group of equal weight."""
    slots = rng.permutation(n_rows).astype(np.int32)
    counts = np.empty(n_rows, np.int64)
    counts[slots] = np.bincount(rows, minlength=n_rows)
    midpoints = np.cumsum(counts) - counts / 2
    groups = np.minimum(midpoints * n_groups // len(rows), n_groups - 1)
    return slots, counts, groups.astype(np.int32)
