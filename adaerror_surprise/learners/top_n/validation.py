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


def sample_size(most_scores: float, n_items: int) -> int:
    """Return how many users to score the whole catalogue for."""
    return int(np.clip(most_scores / n_items, constants.FEWEST_USERS, constants.MOST_USERS))


class RankingCheck:
    """Holds out some positives of a sample of users, so that a check costs a bounded time.

    The blend is fitted on the whole sample. The check runs every epoch, and takes only a part.
    """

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
        counts = np.bincount(users, minlength=shape[0])
        eligible = np.flatnonzero(counts > 1)
        sampled, drawn = np.zeros(shape[0], bool), rng.permutation(eligible)
        sampled[drawn[: sample_size(constants.MOST_BLEND_SCORES, shape[1])]] = True
        rows = np.flatnonzero(sampled.take(users))
        if share is None:
            share = held_out_share(max(len(rows), 1))
        held = hold_out(users[rows], items[rows], shape, share, rng)
        self.held_out = rows[held]

        sampled[drawn[sample_size(constants.MOST_SCORES, shape[1]) :]] = False
        kept, held = np.delete(rows, held), self.held_out
        if (is_checked := sampled.take(users[held])).any():
            held = held[is_checked]
        user_ids, item_ids = (IdMap(np.arange(n)) for n in shape)
        self._catalogue = Catalogue.of(
            Ratings(user_ids, item_ids, Log(users[kept], items[kept], np.ones(len(kept))))
        )
        pairs = np.unique(users[held] * np.int64(shape[1]) + items[held])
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
