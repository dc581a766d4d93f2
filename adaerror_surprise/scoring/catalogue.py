"""Scoring every item for blocks of users, in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import kernels
from ..data import Ratings
from ..kernels import ordering
from ..threads import Threads

_BLOCK_SCORES = 1 << 20  # A block of this many stays in cache between its product and its use.
_MOST_BLOCK_SCORES = 1 << 24
_EFFICIENT_BLOCK = 64  # With fewer users, a block spends its time reading the item factors.


class Scorer(Protocol):
    def scores(self, users: np.ndarray, /) -> np.ndarray:
        """Return a new float32 array with a row for each user and a column for each item."""

    def offsets(self, users: np.ndarray) -> np.ndarray | float:
        """Return what `scores` left out because it is the same for all of a user's items."""


@dataclass(frozen=True)
class FactorScorer:
    pu: np.ndarray
    qi: np.ndarray
    bu: np.ndarray | None = None
    bi: np.ndarray | None = None
    mean: float = 0.0

    def scores(self, users: np.ndarray) -> np.ndarray:
        scores = np.matmul(self.pu[users], self.qi.T, dtype=np.float32)
        if self.bi is not None:
            scores += self.bi.astype(np.float32, copy=False)
        return scores

    def offsets(self, users: np.ndarray) -> np.ndarray | float:
        return self.mean if self.bu is None else self.mean + self.bu[users]


@dataclass(frozen=True)
class RowScorer:
    """A scorer from a function that gives whole rows."""

    scores: Callable[[np.ndarray], np.ndarray]

    def offsets(self, users: np.ndarray) -> float:
        return 0.0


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
        is_cold = ordering.count_by(data.user_codes[rows], data.n_users + 1) == 0
        self.crowd = crowd or ((counts / data.n_users).astype(np.float32), is_cold)
        self._popularity, self._is_cold = self.crowd

    def score(self, scorer: Scorer, users: np.ndarray) -> np.ndarray:
        cold = self._is_cold[users]
        if not cold.any():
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

    def strike_seen(self, scores: np.ndarray, users: np.ndarray) -> None:
        if scores.shape[1] != self.n_items:
            raise ValueError("The model's item factors do not match its training data.")
        kernels.vectorised.strike_out(scores, users, self._starts, self._seen)

    def in_blocks(self, n_users: int, work: Callable[[slice], object], threads: Threads) -> None:
        size = max(_BLOCK_SCORES // self.n_items, _EFFICIENT_BLOCK)
        size = max(min(size, _MOST_BLOCK_SCORES // self.n_items), 1)
        threads.each(work, (slice(n, min(n + size, n_users)) for n in range(0, n_users, size)))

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
    ) -> tuple[Ranks, np.ndarray]:
        """Rank the known item items[n] for users[rows[n]], and list each user's `n_best` items."""
        starts, order = _pairs_by_row(rows, len(users))
        counts, totals = np.empty((len(rows), 3), np.int32), np.empty(len(users), np.int32)
        in_running = np.empty(len(rows), bool)
        best = np.empty((len(users), n_best), np.int32)

        def rank_block(block: slice) -> None:
            pairs = order[starts[block.start] : starts[block.stop]]
            lines, columns = rows[pairs] - np.int32(block.start), items[pairs]
            scores = self.score(scorer, users[block])
            own_scores = scores[lines, columns]
            if not include_seen:
                self.strike_seen(scores, users[block])
            in_running[pairs] = scores[lines, columns] > -np.inf
            rivals = np.empty((len(pairs), 3), np.int32)
            kernels.vectorised.count_rivals(scores, lines, columns, own_scores, rivals)
            counts[pairs] = rivals
            kernels.vectorised.count_running(scores, totals[block])
            best[block] = select_best(scores, n_best)[0]

        self.in_blocks(len(users), rank_block, threads)
        higher, tied_before, tied_after = counts.T
        return Ranks(higher, tied_before, tied_after, totals[rows] - in_running, in_running), best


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
