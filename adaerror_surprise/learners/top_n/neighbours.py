"""The item-to-item part: each item regressed on the items that most often come with it.

This is SLIM (Ning and Karypis 2011) with a ridge in place of its lasso, and on a short list of
neighbours, so that an item costs the same in any catalogue.
"""

import numpy as np

from ... import kernels
from ...chunks import chunks
from ...engine.tables import Head, largest_sums, scaled, table_of, trimmed
from ...kernels import ordering
from ...kernels.sparse import SparseRows, View
from ...models import Neighbours
from ...threads import Threads
from . import constants

_ITEMS_PER_TASK = 256


def fit_neighbours(
    users: np.ndarray, items: np.ndarray, shape: tuple[int, int], threads: Threads
) -> Neighbours:
    """Take the codes of the positives."""
    head = Head(ordering.count_by(items, shape[1]), constants.MOST_TABLE_ITEMS)
    n_pairs, items = len(items), head.places.take(items)
    if items.min() < 0:
        users, items = users[items >= 0], items[items >= 0]
    power = constants.NEIGHBOUR_USER_POWER
    histories, weights, owners = short_histories(users, items, shape[0], power)
    indptr, owners = ordering.group_by(histories.items, owners, len(head.items))

    squares = np.add.reduceat(weights.take(owners), indptr[:-1], dtype=float)
    penalties = head.counts**constants.PENALTY_POWER
    penalties *= np.mean(squares / penalties)
    scales = (squares + constants.CHOOSING_RIDGE * penalties) ** -0.5

    def of_owners(run: slice) -> tuple[View, np.ndarray]:
        return histories.take(owners[run]), weights.take(owners[run])

    fewest, most = constants.NEIGHBOURS
    n_neighbours = int(
        np.clip(most * (constants.SMALL_CATALOGUE / len(scales)) ** 0.5, fewest, most)
    )
    gram = largest_sums(indptr, of_owners, scales, constants.GRAM_RATIO * n_neighbours, threads)
    diagonals = (squares + np.multiply.outer(constants.RIDGES, penalties)) * scales**2
    n_entries = int(np.clip(len(scales) / constants.ITEMS_PER_ENTRY, *constants.TABLE_ENTRIES))
    tables = (
        trimmed(table, n_entries, threads)
        for table in _regressions(scaled(gram, scales, None), diagonals, n_neighbours, threads)
    )
    sharp, smooth = (head.by_code(scaled(table, scales, 1 / scales)) for table in tables)
    return Neighbours(sharp, smooth, n_pairs)


def short_histories(
    users: np.ndarray, items: np.ndarray, n_users: int, power: float
) -> tuple[View, np.ndarray, np.ndarray]:
    """Deal long histories into several, since each costs the square of its length.

    Return the histories, each one's length to minus this power, and each entry's history.
    """
    indptr, items = ordering.group_by(users, items, n_users)
    lengths = np.diff(indptr)
    weights = np.maximum(lengths, 1) ** -power
    owners = np.repeat(np.arange(n_users, dtype=np.int32), lengths)
    if lengths.max() > constants.LONGEST_HISTORY:
        n_hands = -(-lengths // constants.LONGEST_HISTORY)
        hands = (np.cumsum(n_hands) - n_hands)[owners] + np.arange(len(items)) % n_hands[owners]
        indptr, items = ordering.group_by(hands.astype(np.int32), items, int(n_hands.sum()))
        weights = np.repeat(weights, n_hands)
        owners = np.repeat(np.arange(len(weights), dtype=np.int32), np.diff(indptr))
    return View.of(indptr, items), weights.astype(np.float32), owners


def _regressions(
    gram: SparseRows, diagonals: np.ndarray, n_neighbours: int, threads: Threads
) -> list[SparseRows]:
    """Return, for each diagonal, the weights from each item (a row) to those that it predicts."""
    diagonals, n_items = diagonals.astype(np.float32), gram.shape[0]
    neighbours = np.zeros((n_items, min(n_neighbours, n_items)), np.int32)
    weights = np.zeros((len(diagonals), *neighbours.shape), np.float32)

    def regress(block: slice) -> None:
        out = np.zeros_like(weights[:, block], order="C")
        kernels.vectorised.regress_on_neighbours(
            gram, diagonals, block.start, constants.SWEEPS, neighbours[block], out
        )
        weights[:, block] = out

    threads.each(regress, chunks(n_items, _ITEMS_PER_TASK))
    return [
        table_of(layer[kept], neighbours[kept], kept.sum(axis=1)).T.tocsr()
        for layer, kept in zip(weights, weights > 0, strict=True)
    ]
