"""Which moment a test set asks about. A forecast is only right for rows that come after it."""

from collections.abc import Iterator

import numpy as np

from ..data import Ratings
from ..data.times import as_numbers
from ..models import Drift, Forecast, Model
from ..scoring.scorers import Scorer
from ..serving.arguments import read_times

_MOST_AMID = 0.25  # Of test events before their user's last training event; at random it is most.
_MOMENTS = 24  # Users who were cut at their own times share this many states of the trend.


def moments_of(test: Ratings, model: Model) -> np.ndarray | None:
    """Return each test row's time, if it has one and the model's estimates use it."""
    if test.timestamps is None or model.find(Drift) is None:
        return None
    return read_times("the test set's time", test.timestamps, model.data)


def timed_for(model: Model, test: Ratings) -> tuple[Model, np.ndarray | None]:
    """Return the model to judge, and each test user's moment if those lie within the training."""
    forecast, own, given = model.find(Forecast), model.data.log.timestamps, test.log.timestamps
    if forecast is None or given is None or own is None or len(own) == 0:
        return model, None
    if (own.dtype.kind == "M") != (given.dtype.kind == "M"):
        return model, None
    times, users = as_numbers(given), model.data.users.codes_of(test.users)
    lasts = np.append(model.rows.timeline.latest(), -np.inf)[users].take(test.log.user_codes)
    if np.count_nonzero(times < lasts) > _MOST_AMID * np.count_nonzero(lasts > -np.inf):
        return model.without(Forecast), None
    np.minimum.at(moments := np.full(test.n_users, np.inf), test.log.user_codes, times)
    is_within = len(forecast.trend_lives) > 0 and np.median(moments) < forecast.now
    return model, moments if is_within else None


def by_moment(model: Model, moments: np.ndarray) -> Iterator[tuple[np.ndarray, Scorer]]:
    """Yield groups of users, each with the blend that knows the trend at its earliest moment."""
    for users in np.array_split(np.argsort(moments), min(_MOMENTS, len(moments))):
        yield np.sort(users), model.with_trends_of(moments[users[0]]).blend
