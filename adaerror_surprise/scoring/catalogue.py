"""Scores and lists for blocks of users, in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from .. import kernels
from ..chunks import chunks
from ..data import Ratings
from ..kernels import ordering
from ..threads import Threads
from .limits import NO_LIMITS, ItemSets, Limits, select_best
from .scorers import Scorer
from .shortlist import Shortlist

_BLOCK_SCORES = 1 << 20  # A block of this many stays in cache between its product and its use.
_MOST_BLOCK_SCORES = 1 << 24
_EFFICIENT_BLOCK = 64  # With fewer users, a block spends its time reading the item factors.
_SHORTLIST_BLOCK = 256


class SeenItems(Protocol):
    def of(self, users: np.ndarray) -> ItemSets: ...


class RowsByUser:
    def __init__(self, data: Ratings) -> None:
        self.indptr, self.indices = ordering.group_by(
            data.user_codes, data.item_codes, data.n_users
        )

    def of(self, users: np.ndarray) -> ItemSets:
        return ItemSets(users, self.indptr, self.indices)


@dataclass
class Catalogue:
    """The items that each user has seen, and the scores for users that a scorer cannot serve."""

    seen: SeenItems
    popularity: np.ndarray
    is_cold: np.ndarray  # For each user, and then for the code -1.
    lifts: Callable[[np.ndarray], np.ndarray] | None = None  # Cold users' multiples of popularity.

    @classmethod
    def of(cls, data: Ratings, likes: np.ndarray | None = None) -> Self:
        """`likes` marks the rows that the model learned from, if not all."""
        seen, rows = RowsByUser(data), slice(None) if likes is None else likes
        shares = ordering.count_by(data.item_codes[rows], data.n_items) / data.n_users
        if likes is None:
            is_cold = np.diff(seen.indptr, append=len(data)) == 0
        else:
            is_cold = ordering.count_by(data.user_codes[likes], data.n_users + 1) == 0
        return cls(seen, shares.astype(np.float32), is_cold)

    @property
    def n_items(self) -> int:
        return len(self.popularity)

    def score(self, scorer: Scorer, users: np.ndarray) -> np.ndarray:
        cold = self.is_cold[users]
        if not np.count_nonzero(cold):
            return scorer.scores(users)
        scores = np.tile(self.popularity, (len(users), 1))
        if self.lifts is not None:
            scores[cold] *= self.lifts(users[cold])
        if not cold.all():
            scores[~cold] = scorer.scores(users[~cold])
        return scores

    def _check_items(self, n_items: int) -> None:
        if n_items != self.n_items:
            raise ValueError("The model's item factors do not match its training data.")

    def strike_seen(self, scores: np.ndarray, users: np.ndarray) -> None:
        self._check_items(scores.shape[1])
        kernels.vectorised.strike_out(scores, *self.seen.of(users))

    def best(
        self,
        scorer: Scorer,
        users: np.ndarray,
        n: int,
        limits: Limits,
        include_seen: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `select_best` for one block of users."""
        scores = self.score(scorer, users)
        self._check_items(scores.shape[1])
        if not include_seen:
            self.strike_seen(scores, users)
        return select_best(scores, n, limits)

    def lists(
        self,
        scorer: Scorer,
        users: np.ndarray,
        n: int,
        threads: Threads,
        limits: Limits = NO_LIMITS,
        include_seen: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `best` for any number of users."""
        best, scores = np.empty((len(users), n), np.int32), np.empty((len(users), n), np.float32)
        plain, warm = np.arange(len(users)), np.flatnonzero(~self.is_cold[users])
        if shortlist := Shortlist.if_faster(scorer.factor_form(), users[warm], n, limits.excluded):
            self._check_items(len(shortlist.qi))
            plain = np.delete(plain, warm)
            if limits.candidates:  # The kernel is quicker if those who share them stand together.
                warm = warm[np.argsort(limits.candidates.rows[warm], kind="stable")]

            def prune(block: slice) -> None:
                at = warm[block]
                seen = ItemSets.nothing(len(at)) if include_seen else self.seen.of(users[at])
                best[at], scores[at] = shortlist.best(users[at], n, seen, limits.take(at))

            threads.each(prune, chunks(len(warm), _SHORTLIST_BLOCK))

        def score_all(block: slice) -> None:
            at = plain[block]
            best[at], scores[at] = self.best(scorer, users[at], n, limits.take(at), include_seen)

        self.in_blocks(len(plain), score_all, threads)
        return best, scores

    def in_blocks(self, n_users: int, work: Callable[[slice], object], threads: Threads) -> None:
        size = max(_BLOCK_SCORES // self.n_items, _EFFICIENT_BLOCK)
        size = max(min(size, _MOST_BLOCK_SCORES // self.n_items), 1)
        threads.each(work, chunks(n_users, size))
