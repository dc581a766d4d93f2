"""Two one-line rules, which a model must beat on a split by time."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..checks import check_number
from ..data import Ratings
from ..data.times import duration_on, is_duration
from ..estimators.attributes import Fitted
from ..kernels import ordering
from ..kernels.sparse import sparse_rows
from ..learners.fit import Fit
from ..models import ItemScores, Repeats
from ..parameters import parameter
from .method import RankingMethod

# Default half-lives, as the share of the log's events that are younger. Each was the best of 0.5%,
# 2%, 8% and 30% on validation periods of two shops, and for the trend also of two film sites.
_TREND_SHARE, _HABIT_SHARE = 0.02, 0.3
_TIE_BREAK = 1e-3  # The most that the trend adds to an item's score in BuyAgain.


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
class Trending(RankingMethod):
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

    _OFFERS = ("newcomers",)

    trend_ = Fitted(ItemScores, "values")

    half_life: str | float | None = parameter(None, _check_half_life)

    def _learn(self, fit: Fit) -> None:
        if fit.data.log.timestamps is None:
            raise ValueError(
                "Trending needs timestamps, and the data has none. Surprise's own splitters drop "
                "them; ours keep them. Without times, the rule to beat is Popular."
            )
        fit.parts.append(ItemScores(_trend(fit.data, self._positives(fit) > 0, self.half_life)))


@dataclass(eq=False, repr=False)
class BuyAgain(RankingMethod):
    """What each user usually takes, the most often and lately first; and then what is trending.

    List and measure it with `include_seen=True`, since otherwise only the trend is left. An item of
    the user's own scores 1 plus its number of events, of which each halves with every `half_life`
    of age. The trend adds at most 0.001. With no timestamps, nothing fades.

    Parameters
    ----------
    half_life : str or float, optional
        As in `Trending`. By default it is the time that the latest 30% of the events span.
    """

    _OFFERS = ("newcomers",)

    half_life: str | float | None = parameter(None, _check_half_life)

    def _learn(self, fit: Fit) -> None:
        data, likes = fit.data, self._positives(fit) > 0
        scores = likes + _faded_counts(data, likes, self.half_life, _HABIT_SHARE)
        habits = sparse_rows(scores, (data.user_codes, data.item_codes), data.shape)
        trend = _trend(data, likes)
        fit.parts += [
            Repeats(habits),
            ItemScores(trend * np.float32(_TIE_BREAK / (trend.max() or 1))),
        ]
