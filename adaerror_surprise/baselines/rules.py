"""Two one-line rules, which a model must beat on a split by time."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from ..checks import check_number
from ..data import Ratings
from ..data.times import duration_on, is_duration
from ..estimators.newcomers import Newcomers
from ..estimators.ranker import POSITIVES
from ..estimators.saving import Layout
from ..kernels import ordering
from ..kernels.sparse import sparse_rows
from ..parameters import parameter
from ..scoring.scorers import RowScorer
from ..threads import Threads
from .method import RankingMethod

# Default half-lives, as the share of the log's events that are younger. Each was the best of 0.5%,
# 2%, 8% and 30% on validation periods of two shops, and for the trend also of two film sites.
_TREND_SHARE, _HABIT_SHARE = 0.02, 0.3
_TIE_BREAK = 1e-3  # The most that the trend adds to an item's score in BuyAgain.
_TREND: Layout = {**POSITIVES, "trend_": (np.float32, ("items",))}


def _check_half_life(name: str, value: Any) -> None:
    if isinstance(value, Real) and not is_duration(value):
        check_number(name, value, 1e-30)
    elif not isinstance(value, str):  # A model file has no place for a Timedelta.
        raise ValueError(f"{name} must be a number or a duration such as '7D', not {value!r}.")


def _faded_counts(data: Ratings, likes: np.ndarray, half_life: Any, share: float) -> np.ndarray:
    """Count each positive row's events, halving an event's worth with every half-life of age."""
    log = data.log
    worth = (log.values > 0) | (data.kind == "ratings")
    if log.timestamps is not None:
        ages = log.timestamps.max() - log.timestamps
        if half_life is not None:
            worth = np.exp2(-(ages / duration_on(log.timestamps, "half_life", half_life))) * worth
        elif (older := ages[ages > 0 * ages[0]]).size:
            place = max(int(share * len(ages)) - (len(ages) - len(older)), 0)
            worth = np.exp2(-(ages / np.partition(older, place)[place])) * worth
    elif half_life is not None:
        raise ValueError("half_life needs timestamps, and the data has none.")
    return ordering.sum_by(data.row_of_event, len(data), worth.astype(float)) * likes


def _trend(data: Ratings, likes: np.ndarray, half_life: Any = None) -> np.ndarray:
    counts = _faded_counts(data, likes, half_life, _TREND_SHARE)
    return ordering.sum_by(data.item_codes, data.n_items, counts).astype(np.float32)


@dataclass(eq=False, repr=False)
class Trending(RankingMethod, Newcomers):
    """What is popular now: each item's events, of which each halves with every `half_life` of age.

    Everyone gets this list, unknown users too. It needs timestamps.

    Parameters
    ----------
    half_life : str or float, optional
        A duration such as "7D", or a number in the unit of numeric times. By default it is the time
        that the latest 2% of the events span.

    Attributes
    ----------
    trend_ : array
        The scores, by inner id.
    """

    _LAYOUT: ClassVar[Layout] = _TREND

    half_life: str | float | None = parameter(None, _check_half_life)

    def _learn(self, data: Ratings, rng: np.random.Generator, threads: Threads) -> None:
        if data.log.timestamps is None:
            raise ValueError(
                "Trending needs timestamps, and the data has none. Surprise's own splitters drop "
                "them; ours keep them. Without times, the rule to beat is Popular."
            )
        self.trend_ = _trend(data, self._likes(), self.half_life)

    def _popularity(self) -> np.ndarray:
        return self.trend_

    def _scorer(self) -> RowScorer:
        return RowScorer(lambda users: np.tile(self.trend_, (len(users), 1)))

    def _pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.trend_[items]

    def _tells_anything(self, values: np.ndarray) -> bool:
        return False


@dataclass(eq=False, repr=False)
class BuyAgain(RankingMethod, Newcomers):
    """What each user usually takes, the most often and lately first; and then what is trending.

    List and measure it with `include_seen=True`, since otherwise only the trend is left. An item of
    the user's own scores 1 plus its number of events, of which each halves with every `half_life`
    of age. The trend adds at most 0.001. With no timestamps, nothing fades.

    Parameters
    ----------
    half_life : str or float, optional
        As in `Trending`. By default it is the time that the latest 30% of the events span.
    """

    _LAYOUT: ClassVar[Layout] = {**_TREND, "_habit_scores": (np.float32, ("rows",))}
    _NEEDS_ROWS = True

    half_life: str | float | None = parameter(None, _check_half_life)

    def _learn(self, data: Ratings, rng: np.random.Generator, threads: Threads) -> None:
        likes = self._likes()
        counts = _faded_counts(data, likes, self.half_life, _HABIT_SHARE)
        self._habit_scores = (likes + counts).astype(np.float32)
        trend = _trend(data, likes)
        self.trend_ = trend * np.float32(_TIE_BREAK / (trend.max() or 1))

    @cached_property
    def _habits(self) -> csr_array:
        data = self._data
        return sparse_rows(self._habit_scores, (data.user_codes, data.item_codes), data.shape)

    def _popularity(self) -> np.ndarray:
        return self.trend_

    def _scorer(self) -> RowScorer:
        return RowScorer(lambda users: self._habits[users].toarray() + self.trend_)

    def _pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self._habits[users, items] + self.trend_[items] if len(users) else np.empty(0)

    def _scores_for(self, items: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
        scores = self.trend_.copy()
        scores[items] += (values > 0) + values
        return scores[None], 0.0
