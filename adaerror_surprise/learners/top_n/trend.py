"""How an item's past predicts its next users, whoever they are.

One period holds only a few hits, however many users it has, so this is learned on several.
"""

import itertools

import numpy as np

from ...models import Gate
from ...models.mixture import is_known
from ...models.timeline import TRENDS, Timeline
from ...threads import Threads
from . import constants
from .listwise import Candidates, Inputs, Listwise, say_of


def _prior_slopes(n_features: int) -> np.ndarray:
    """Spread the slopes over the columns of `Timeline.item_features`."""
    slopes = np.zeros(n_features)
    slopes[0], slopes[TRENDS] = constants.TREND_SLOPES
    return slopes


def fit_trends(
    timeline: Timeline, cuts: np.ndarray, half_lives: np.ndarray, n_items: int, threads: Threads
) -> tuple[Gate, Gate]:
    """Return the popularity among users with no history, and that among all users."""
    timeline = timeline.take(
        slice(None, None, 1 + len(timeline.times) // constants.MOST_TREND_EVENTS)
    )
    pasts = [*map(timeline.until, cuts), timeline]
    periods = [_period(*pair, half_lives, n_items) for pair in itertools.pairwise(pasts)]
    features, of_new, of_known, is_valid = (np.stack(p, -2) for p in zip(*periods, strict=True))
    slopes = _prior_slopes(len(features) - 1) / constants.LOGIT_POWER
    ones = np.ones((1, 1, *is_valid.shape), np.float32)
    inputs = {"all": Inputs(ones, slice(1, len(features)), 1.0, slopes)}

    def gate(known_say: float) -> Gate:
        candidates = Candidates(features, of_new + np.float32(known_say) * of_known, is_valid)
        return Listwise(candidates, inputs, constants.TREND_STRENGTH, threads).gates()["all"]

    return gate(constants.KNOWN_AS_STRANGERS), gate(1)


def _period(
    past: Timeline, through: Timeline, half_lives: np.ndarray, n_items: int
) -> tuple[np.ndarray, ...]:
    """Return some items' features, their new takers without and with a history, and validity."""
    features, size = past.item_features(n_items, half_lives), constants.TREND_CANDIDATES
    known = np.flatnonzero(is_known(features))
    popularity = features[known] @ _prior_slopes(features.shape[1])
    head, tail = np.split(known[np.argsort(-popularity, kind="stable")], [size])
    items = np.append(head, tail[:: 1 + len(tail) // size])
    is_valid, items = np.arange(2 * size) < len(items), np.resize(items, 2 * size)

    users, places = through.events._replace(first=past.events.stop).entries()
    is_first = past.is_first[places]
    users, taken = users[is_first], past.events.items[places[is_first]]
    says, has_history = say_of(np.bincount(users))[users], past.events.lengths[users] > 0
    of_new, of_known = (
        np.bincount(taken, says * whose, n_items)[items].astype(np.float32) * is_valid
        for whose in (~has_history, has_history)
    )
    return np.vstack([0 * items, features[items].T], dtype=np.float32), of_new, of_known, is_valid
