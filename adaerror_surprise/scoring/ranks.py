"""Where given items stand among all of a user's items."""

from typing import NamedTuple

import numpy as np

from .. import kernels
from ..chunks import chunks
from ..kernels import ordering
from ..threads import Threads
from .catalogue import Catalogue
from .limits import Limits, select_best
from .scorers import Scorer

_DEEPEST_LIST = 200  # Beyond this, counting an item's rivals is cheaper than listing them.
_USERS_AT_ONCE = 4096  # Their seen items may have to come from a cluster.


class Ranks(NamedTuple):
    """For each (user, item) pair, counts of the other items in the running."""

    higher: np.ndarray
    tied_before: np.ndarray
    tied_after: np.ndarray
    total: np.ndarray
    in_running: np.ndarray  # False for a seen item, whose counts say where it would stand.

    @property
    def above(self) -> np.ndarray:
        """The items that score higher, a tie counting half."""
        return self.higher + (self.tied_before + self.tied_after) / 2

    @property
    def percentiles(self) -> np.ndarray:
        return 1 - self.above / np.maximum(self.total, 1)


def rank_pairs(
    catalogue: Catalogue,
    scorer: Scorer,
    users: np.ndarray,
    rows: np.ndarray,
    items: np.ndarray,
    threads: Threads,
    include_seen: bool = False,
    n_best: int = 0,
    depth: float = np.inf,
    excluded: np.ndarray | None = None,
) -> tuple[Ranks, np.ndarray]:
    """Rank the known item items[n] for users[rows[n]], and list each user's `n_best` items.

    With a `depth`, all that is promised is the place of each item that comes within it.
    """
    if depth <= _DEEPEST_LIST:
        length = max(int(depth), n_best)
        best, _ = catalogue.lists(scorer, users, length, threads, Limits(excluded), include_seen)
        higher, uncounted = ordering.places_in(best, rows, items), np.zeros(len(rows), np.int32)
        unseen = (
            np.ones(len(rows), bool) if include_seen else ~_are_seen(catalogue, users, rows, items)
        )
        return Ranks(higher, uncounted, uncounted, uncounted, unseen), best[:, :n_best]

    indptr, order = _pairs_by_row(rows, len(users))
    counts = np.empty((4, len(rows)), np.int32)
    in_running, best = np.empty(len(rows), bool), np.empty((len(users), n_best), np.int32)

    def rank(block: slice) -> None:
        pairs = order[indptr[block.start] : indptr[block.stop]]
        scores, lines = catalogue.score(scorer, users[block]), rows[pairs] - np.int32(block.start)
        if excluded is not None:
            np.copyto(scores, -np.inf, where=excluded)
        ranks = rank_block(catalogue, scores, users[block], lines, items[pairs], include_seen)
        counts[:, pairs], in_running[pairs] = ranks[:4], ranks.in_running
        best[block] = select_best(scores, n_best)[0]

    catalogue.in_blocks(len(users), rank, threads)
    return Ranks._make([*counts, in_running]), best


def rank_block(
    catalogue: Catalogue,
    scores: np.ndarray,
    users: np.ndarray,
    rows: np.ndarray,
    items: np.ndarray,
    include_seen: bool = False,
) -> Ranks:
    """`rank_pairs` for one block of scores, in which the seen items are struck out."""
    own_scores = scores[rows, items]
    if not include_seen:
        catalogue.strike_seen(scores, users)
    in_running = scores[rows, items] > -np.inf
    rivals, totals = np.empty((len(rows), 3), np.int32), np.empty(len(users), np.int32)
    kernels.vectorised.count_rivals(scores, rows, items, own_scores, rivals)
    kernels.vectorised.count_running(scores, totals)
    higher, tied_before, tied_after = rivals.T
    return Ranks(higher, tied_before, tied_after, totals[rows] - in_running, in_running)


def _are_seen(
    catalogue: Catalogue, users: np.ndarray, rows: np.ndarray, items: np.ndarray
) -> np.ndarray:
    indptr, order = _pairs_by_row(rows, len(users))
    found = np.zeros(len(rows), bool)
    for block in chunks(len(users), _USERS_AT_ONCE):
        pairs = indptr[block.start :], order, items
        ordering.mark_members(*catalogue.seen.of(users[block]), *pairs, catalogue.n_items, found)
    return found


def _pairs_by_row(rows: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    return ordering.group_by(rows, np.arange(len(rows), dtype=np.int32), n_rows)
