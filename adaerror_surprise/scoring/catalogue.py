"""Scoring every item for blocks of users, in bounded memory."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import kernels
from ..data import Ratings
from ..kernels import ordering
from ..threads import Threads
from .scorers import Scorer
from .shortlist import Seen, Shortlist

_BLOCK_SCORES = 1 << 20  # A block of this many stays in cache between its product and its use.
_MOST_BLOCK_SCORES = 1 << 24
_EFFICIENT_BLOCK = 64  # With fewer users, a block spends its time reading the item factors.
_SHORTLIST_BLOCK = 256
_DEEPEST_LIST = 200  # Beyond this, counting an item's rivals is cheaper than listing them.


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


class Catalogue:
    """A scorer with the items that each user has seen, and popularity for users it cannot serve.

    `likes` marks the rows that the model learned from, if not all. `crowd` stands in for rows that
    were not kept: each item's popularity, and whether each user, and then the code -1, is cold.
    """

    def __init__(
        self, data: Ratings, likes: np.ndarray | None = None, crowd: tuple[Any, ...] | None = None
    ) -> None:
        self.n_items = data.n_items
        self._starts, self._seen = ordering.group_by(data.user_codes, data.item_codes, data.n_users)
        rows = slice(None) if likes is None else likes
        counts = ordering.count_by(data.item_codes[rows], data.n_items)
        if likes is None:
            is_cold = np.diff(self._starts, append=len(data)) == 0
        else:
            is_cold = ordering.count_by(data.user_codes[likes], data.n_users + 1) == 0
        self.crowd = crowd or ((counts / data.n_users).astype(np.float32), is_cold)
        self._popularity, self._is_cold = self.crowd

    def score(self, scorer: Scorer, users: np.ndarray) -> np.ndarray:
        cold = self._is_cold[users]
        if not np.count_nonzero(cold):
            return scorer.scores(users)
        scores = np.tile(self._popularity, (len(users), 1))
        if not cold.all():
            scores[~cold] = scorer.scores(users[~cold])
        return scores

    def offsets(self, scorer: Scorer, users: np.ndarray) -> np.ndarray:
        return np.where(self._is_cold[users], 0.0, scorer.offsets(users))

    def popularity(self, items: np.ndarray) -> np.ndarray:
        return self._popularity[items]

    def is_cold(self, users: np.ndarray) -> np.ndarray:
        return self._is_cold[users]

    def seen(self, users: np.ndarray) -> Seen:
        return Seen(users, self._starts, self._seen)

    def _seen_by(self, users: np.ndarray, include_seen: bool) -> Seen:
        if include_seen:
            return Seen(np.full(len(users), -1, np.int32), self._starts, self._seen)
        return self.seen(users)

    def _check_items(self, n_items: int) -> None:
        if n_items != self.n_items:
            raise ValueError("The model's item factors do not match its training data.")

    def _strike_seen(self, scores: np.ndarray, users: np.ndarray) -> None:
        self._check_items(scores.shape[1])
        kernels.vectorised.strike_out(scores, *self.seen(users))

    def best(
        self,
        scorer: Scorer,
        users: np.ndarray,
        n: int,
        barred: np.ndarray | None,
        include_seen: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `select_best` for one block of users."""
        scores = self.score(scorer, users)
        if not include_seen:
            self._strike_seen(scores, users)
        return select_best(scores, n, barred)

    def lists(
        self,
        scorer: Scorer,
        users: np.ndarray,
        n: int,
        threads: Threads,
        barred: np.ndarray | None = None,
        include_seen: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `best` for any number of users."""
        best, scores = np.empty((len(users), n), np.int32), np.empty((len(users), n), np.float32)
        plain, warm = np.arange(len(users)), np.flatnonzero(~self._is_cold[users])
        if shortlist := Shortlist.if_faster(scorer, users[warm], n, barred):
            self._check_items(len(shortlist.qi))
            plain = np.delete(plain, warm)

            def prune(block: slice) -> None:
                at = warm[block]
                seen = self._seen_by(users[at], include_seen)
                best[at], scores[at] = shortlist.best(users[at], n, seen)

            threads.each(prune, _blocks(len(warm), _SHORTLIST_BLOCK))

        def score_all(block: slice) -> None:
            at = plain[block]
            best[at], scores[at] = self.best(scorer, users[at], n, barred, include_seen)

        self.in_blocks(len(plain), score_all, threads)
        return best, scores

    def in_blocks(self, n_users: int, work: Callable[[slice], object], threads: Threads) -> None:
        size = max(_BLOCK_SCORES // self.n_items, _EFFICIENT_BLOCK)
        size = max(min(size, _MOST_BLOCK_SCORES // self.n_items), 1)
        threads.each(work, _blocks(n_users, size))

    def pair_scores(self, scorer: Scorer, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return the score of each pair, from a scorer that can only give whole rows."""
        distinct, rows = np.unique(users, return_inverse=True)
        starts, order = _pairs_by_row(rows.astype(np.int32), len(distinct))
        scores = np.empty(len(users), np.float32)

        def pick(block: slice) -> None:
            pairs = order[starts[block.start] : starts[block.stop]]
            scores[pairs] = scorer.scores(distinct[block])[rows[pairs] - block.start, items[pairs]]

        self.in_blocks(len(distinct), pick, Threads(1))
        return scores

    def rank_pairs(
        self,
        scorer: Scorer,
        users: np.ndarray,
        rows: np.ndarray,
        items: np.ndarray,
        threads: Threads,
        include_seen: bool = False,
        n_best: int = 0,
        depth: float = np.inf,
    ) -> tuple[Ranks, np.ndarray]:
        """Rank the known item items[n] for users[rows[n]], and list each user's `n_best` items.

        With a `depth`, all that is promised is the place of each item that comes within it.
        """
        if depth <= _DEEPEST_LIST:
            best = self.lists(scorer, users, max(int(depth), n_best), threads, None, include_seen)[
                0
            ]
            return self._ranks_in(best, users, rows, items, include_seen), best[:, :n_best]
        starts, order = _pairs_by_row(rows, len(users))
        counts = np.empty((4, len(rows)), np.int32)
        in_running, best = np.empty(len(rows), bool), np.empty((len(users), n_best), np.int32)

        def rank(block: slice) -> None:
            pairs = order[starts[block.start] : starts[block.stop]]
            scores, lines = self.score(scorer, users[block]), rows[pairs] - np.int32(block.start)
            ranks = self.rank_block(scores, users[block], lines, items[pairs], include_seen)
            counts[:, pairs], in_running[pairs] = ranks[:4], ranks.in_running
            best[block] = select_best(scores, n_best)[0]

        self.in_blocks(len(users), rank, threads)
        return Ranks._make([*counts, in_running]), best

    def rank_block(
        self,
        scores: np.ndarray,
        users: np.ndarray,
        rows: np.ndarray,
        items: np.ndarray,
        include_seen: bool = False,
    ) -> Ranks:
        """`rank_pairs` for one block of scores, in which the seen items are struck out."""
        own_scores = scores[rows, items]
        if not include_seen:
            self._strike_seen(scores, users)
        in_running = scores[rows, items] > -np.inf
        rivals, totals = np.empty((len(rows), 3), np.int32), np.empty(len(users), np.int32)
        kernels.vectorised.count_rivals(scores, rows, items, own_scores, rivals)
        kernels.vectorised.count_running(scores, totals)
        higher, tied_before, tied_after = rivals.T
        return Ranks(higher, tied_before, tied_after, totals[rows] - in_running, in_running)

    def _ranks_in(
        self,
        best: np.ndarray,
        users: np.ndarray,
        rows: np.ndarray,
        items: np.ndarray,
        include_seen: bool,
    ) -> Ranks:
        seen = self._seen_by(users, include_seen)
        pairs = *_pairs_by_row(rows, len(users)), items
        is_seen = ordering.are_members(*seen, *pairs, self.n_items)
        higher, uncounted = ordering.places_in(best, rows, items), np.zeros(len(rows), np.int32)
        return Ranks(higher, uncounted, uncounted, uncounted, ~is_seen)


def _blocks(count: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def _pairs_by_row(rows: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    return ordering.group_by(rows, np.arange(len(rows), dtype=np.int32), n_rows)


def select_best(
    scores: np.ndarray, n: int, barred: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's `n` best columns, followed by -1 if it has too few, and their scores."""
    if barred is not None:
        np.copyto(scores, -np.inf, where=barred)
    best = np.empty((len(scores), n), np.int32)
    best_scores = np.empty(best.shape, np.float32)
    kernels.vectorised.select_best(scores, best, best_scores)
    return best, best_scores
