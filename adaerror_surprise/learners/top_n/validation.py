"""Held-out positives, by which a ranking model in training is judged."""

import numpy as np

from ...data import IdMap, Log, Ratings
from ...engine.holdout import held_out_share, hold_out
from ...models import Factors
from ...scoring.catalogue import Catalogue
from ...scoring.measures import Standings, ndcg
from ...scoring.ranks import rank_pairs
from ...threads import Threads
from . import constants


class RankingCheck:
    """Holds out some positives of a sample of users, so that a check costs a bounded time."""

    def __init__(
        self,
        users: np.ndarray,
        items: np.ndarray,
        shape: tuple[int, int],
        share: float | None,
        rng: np.random.Generator,
    ) -> None:
        self.held_out = np.empty(0, int)
        if share == 0:
            return
        n_sampled = np.clip(
            constants.MOST_SCORES / shape[1], constants.FEWEST_USERS, constants.MOST_USERS
        )
        counts = np.bincount(users, minlength=shape[0])
        eligible = np.flatnonzero(counts > 1)
        sampled = np.zeros(shape[0], bool)
        sampled[rng.permutation(eligible)[: int(n_sampled)]] = True
        rows = np.flatnonzero(sampled.take(users))
        if share is None:
            share = held_out_share(max(len(rows), 1))
        held = hold_out(users[rows], items[rows], shape, share, rng)
        self.held_out = rows[held]

        kept = np.delete(rows, held)
        user_ids, item_ids = (IdMap(np.arange(n)) for n in shape)
        self._catalogue = Catalogue.of(
            Ratings(user_ids, item_ids, Log(users[kept], items[kept], np.ones(len(kept))))
        )
        pairs = np.unique(users[self.held_out] * np.int64(shape[1]) + items[self.held_out])
        distinct, places, self._n_relevant = np.unique(
            pairs // shape[1], return_inverse=True, return_counts=True
        )
        self._users, self._rows = distinct.astype(np.int32), places.astype(np.int32)
        self._items = (pairs % shape[1]).astype(np.int32)

    def ndcg(self, pu: np.ndarray, qi: np.ndarray, threads: Threads) -> float:
        ranks, _ = rank_pairs(
            self._catalogue,
            Factors(pu, qi),
            self._users,
            self._rows,
            self._items,
            threads,
            depth=constants.LIST_LENGTH,
        )
        return float(
            ndcg(Standings(self._rows, ranks, self._n_relevant), constants.LIST_LENGTH).mean()
        )
