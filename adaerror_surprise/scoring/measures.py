"""Ranking measures, per user, from the ranks of the relevant items."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .ranks import Ranks


@dataclass(frozen=True)
class Standings:
    """Where each user's relevant items came. Items that could not be ranked are only counted."""

    rows: np.ndarray  # The user of each ranked item, from 0 to the number of users.
    ranks: Ranks
    n_relevant: np.ndarray
    whole_ideal: bool = False  # NDCG's ideal list holds every relevant item, not just n.

    @cached_property
    def places(self) -> np.ndarray:
        """Counting from 1."""
        return 1 + self.ranks.higher + self.ranks.tied_before

    def total(self, values: np.ndarray | float, n: float = np.inf) -> np.ndarray:
        """Sum, for each user, the values of the items in the first n places."""
        return np.bincount(self.rows, np.where(self.places <= n, values, 0), len(self.n_relevant))

    @cached_property
    def hits_so_far(self) -> np.ndarray:
        """For each item, the number of its user's relevant items down to its place."""
        order = np.lexsort((self.places, self.rows))
        hits = np.empty(len(order))
        rows = self.rows[order]
        hits[order] = np.arange(1, len(order) + 1) - np.searchsorted(rows, rows)
        return hits


def ndcg(standings: Standings, n: float) -> np.ndarray:
    length = np.minimum(standings.n_relevant, np.inf if standings.whole_ideal else n).astype(int)
    ideals = np.cumsum(1 / np.log2(2 + np.arange(length.max())))
    return standings.total(1 / np.log2(1 + standings.places), n) / ideals[length - 1]


def auc(standings: Standings, _: float) -> np.ndarray:
    """The share of (relevant, other) pairs in the right order, a tie counting half."""
    ranks, n_ranked = standings.ranks, standings.total(1.0)
    beaten = ranks.total - ranks.above
    # Each pair of relevant items adds exactly one to both sums.
    among_relevant = n_ranked * (n_ranked - 1)
    right = standings.total(beaten) - among_relevant / 2
    pairs = standings.total(ranks.total) - among_relevant
    return np.divide(right, pairs, out=np.full(len(pairs), np.nan), where=pairs > 0)


PER_USER: dict[str, Callable[[Standings, float], np.ndarray]] = {
    "precision": lambda s, n: s.total(1 / n, n),
    "recall": lambda s, n: s.total(1.0, n) / s.n_relevant,
    "ndcg": ndcg,
    "map": lambda s, n: s.total(s.hits_so_far / s.places, n) / s.n_relevant,
    "mrr": lambda s, n: s.total((s.hits_so_far == 1) / s.places, n),
    "hit_rate": lambda s, n: np.minimum(s.total(1.0, n), 1),
    "auc": auc,
}
