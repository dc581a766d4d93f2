"""Scores and lists for blocks of users, in bounded memory."""

from collections.abc import Callable
from typing import Any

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


class Catalogue:
    """A scorer with the items that each user has seen, and popularity for users it cannot serve.

    `likes` marks the rows that the model learned from, if not all. `crowd` stands in for rows that
    were not kept: each item's popularity, and whether each user, and then the code -1, is cold.
    """

    def __init__(
        self,
        data: Ratings,
        likes: np.ndarray | None = None,
        crowd: tuple[Any, ...] | None = None,
        popularity: np.ndarray | None = None,
    ) -> None:
        self.n_items = data.n_items
        self._starts, self._seen = ordering.group_by(data.user_codes, data.item_codes, data.n_users)
        rows = slice(None) if likes is None else likes
        counts = ordering.count_by(data.item_codes[rows], data.n_items)
        if likes is None:
            is_cold = np.diff(self._starts, append=len(data)) == 0
        else:
            is_cold = ordering.count_by(data.user_codes[likes], data.n_users + 1) == 0
        shares = (counts / data.n_users).astype(np.float32)
        self.crowd = crowd or (shares if popularity is None else popularity, is_cold)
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

    def _check_items(self, n_items: int) -> None:
        if n_items != self.n_items:
            raise ValueError("The model's item factors do not match its training data.")

    def strike_seen(self, scores: np.ndarray, users: np.ndarray) -> None:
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
            self.strike_seen(scores, users)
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
                nobody = np.full(len(at), -1, np.int32), self._starts, self._seen
                seen = Seen(*nobody) if include_seen else self.seen(users[at])
                best[at], scores[at] = shortlist.best(users[at], n, seen)

            threads.each(prune, blocks(len(warm), _SHORTLIST_BLOCK))

        def score_all(block: slice) -> None:
            at = plain[block]
            best[at], scores[at] = self.best(scorer, users[at], n, barred, include_seen)

        self.in_blocks(len(plain), score_all, threads)
        return best, scores

    def in_blocks(self, n_users: int, work: Callable[[slice], object], threads: Threads) -> None:
        size = max(_BLOCK_SCORES // self.n_items, _EFFICIENT_BLOCK)
        size = max(min(size, _MOST_BLOCK_SCORES // self.n_items), 1)
        threads.each(work, blocks(n_users, size))


def blocks(count: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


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
