"""A rating model's lists: the chance that someone takes an item, times that they then like it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .blend import Blend
from .gated import GatedBlend
from .part import Part, Share, array

_TIE_BREAK = np.float32(1e-9)  # Items that no signal puts forward still go by their estimates.


@dataclass(eq=False)
class Liking(Part):
    """Says that lists go by liking, and holds what the ranker for them is to be fitted with."""

    noise: float = array(np.float64)  # The deviation of a rating around its biases.
    seed: int = array(np.int64)


class Taste(NamedTuple):
    """The chance of liking is a logistic function of the estimate, and a half at the middle."""

    middle: float
    slope: float

    def odds_against(self, estimates: np.ndarray, offsets: np.ndarray | float = 0.0) -> np.ndarray:
        """Overwrite the estimates, to which each row's offset is still to be added."""
        estimates += np.asarray(offsets - self.middle, estimates.dtype, like=estimates)[..., None]
        estimates *= -self.slope
        with np.errstate(over="ignore"):
            return np.exp(estimates, out=estimates)


def discounted(scores: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Overwrite both. A score below zero stays, since a smaller share of it would be a gain."""
    shares = np.add(odds, 1)
    np.minimum(scores, np.divide(scores, shares, out=shares), out=scores)
    odds *= _TIE_BREAK
    scores -= odds
    return scores


@dataclass
class LikedBlend:
    """It does what a `Blend` does for lists."""

    taking: GatedBlend
    rating: Blend
    taste: Taste

    def for_lists(self, include_seen: bool) -> "LikedBlend":
        return replace(self, taking=self.taking.for_lists(include_seen))

    def scores(self, users: np.ndarray) -> np.ndarray:
        odds = self.taste.odds_against(self.rating.scores(users), self.rating.offsets(users))
        return discounted(self.taking.scores(users), odds)

    def offsets(self, users: np.ndarray) -> np.ndarray | float:
        return self.taking.offsets(users)

    def factor_form(self) -> None:
        return None

    def liked(self, taking: list[Share], user: int, item: int) -> list[Share]:
        """Return the terms for an even chance of liking, and what the estimate then changes."""
        total = np.array([sum(share.amounts.sum() for share in taking)])
        odds = self.taste.odds_against(np.array([self.rating.pair_score(user, item)]))
        rating = Share.whole("rating", (discounted(total.copy(), odds) - total / 2).item())
        return [*(share._replace(amounts=share.amounts / 2) for share in taking), rating]

    def undiscounted(self, users: np.ndarray, items: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return the scores for taking that would give these pairs these scores."""
        odds = self.taste.odds_against(self.rating.pair_scores(users, items))
        scores = scores + _TIE_BREAK * odds
        return np.maximum(scores, scores * (1 + odds))
