"""Lists for someone who was not in training, from their history and their features."""

from typing import Any

import numpy as np

from ..checks import check_choice
from ..data.features.table import row_of
from ..models import Baskets, FoldIn, History, Model, UserFeatures
from ..models.features import UserGuesses
from ..models.liking import LikedBlend
from ..scoring.limits import select_best
from .arguments import check_on_scale, each_once, read_history
from .lists import Listed, listed
from .rules import Rules

_LARGEST_BASKET = 5  # By default, more items are a history.
_LIFT_POWER = 0.3  # Chosen by reading grocers' lists: the least that leaves hardly a staple.
_NEWCOMER = np.zeros(1, np.int32)  # Their code in a blend that was made for them.


def for_newcomer(
    model: Model, given: Any, features: Any, basket: bool | None, by_lift: bool, rules: Rules
) -> Listed:
    check_choice("basket", basket, (None, False, True))
    if by_lift and (basket is False or model.find(Baskets) is None):
        raise ValueError(
            "by='lift' is for baskets, and needs a model that has learned them: from purchases "
            "that share a user and a time."
        )
    history, visit = history_of(model, given)
    if basket is None:
        basket = by_lift or (len(history.items) <= _LARGEST_BASKET and not rules.include_seen)
    if basket and model.find(Baskets):
        model = model.for_baskets
    blend, offset = blend_for(model, history, visit, features), 0.0
    if blend is not None:
        blend = blend.for_lists(rules.include_seen)
        scores, offset = blend.scores(_NEWCOMER), blend.offsets(_NEWCOMER)
        if by_lift:
            scores *= np.exp(-_LIFT_POWER * model[Baskets].commonness)
    else:
        scores = model.catalogue.popularity[None].copy()
        if features is not None and model.leanings is not None:
            scores *= model.leanings.lifts(_guess(model, features)[:, :-1])
    if not rules.include_seen:
        scores[0, history.items] = -np.inf
    best, best_scores = select_best(scores, rules.length, rules.limits(model))
    return listed(model.data.items, best, best_scores.astype(float) + offset)


def history_of(model: Model, given: Any) -> tuple[History, np.ndarray]:
    """Return the known items, each once with its value as given, and the positive events."""
    data, (events, values) = model.data, read_history(given, model.data)
    ids, values = each_once(events, values, data)
    is_rated = model.rater is not None or model.positives is None
    if is_rated and values is None and ids:
        raise ValueError("A rating model needs {item: rating}. For clicks, use AdaErrorTopN.")
    if is_rated and values is not None:
        check_on_scale(ids, values, data)
    if values is None:  # Items that are just named are ordinary positives.
        values = np.full(len(ids), model.positives.typical if model.positives else 0.0)
    codes = np.array(list(map(data.items.code, ids)), np.int32)
    history = History(codes[known := codes >= 0], values[known])
    if len(history.items) < len(ids):
        data.items.check_zeros("The history", ids)
    # What follows a disliked item is nothing to suggest.
    is_liked = history.values >= data.mean if is_rated else model.entry_values(history.values) > 0
    if len(events) == len(ids):
        return history, history.items[is_liked]
    visit = data.items.codes(events)
    return history, visit[np.isin(visit, history.items[is_liked])]


def blend_for(model: Model, history: History, visit: np.ndarray, features: Any) -> Any:
    """Return the blend in which user 0 is the newcomer, or None if they are like anyone."""
    guess = None if features is None else _guess(model, features)
    weighted = History(history.items, model.entry_values(history.values), guess)
    if not (weighted.values.any() if model.positives else len(history.items) or guess is not None):
        return None
    fold_in = model.find(FoldIn)  # type: ignore[type-abstract]
    solved = fold_in.newcomer(model, weighted) if fold_in else []
    blend: Any = model.own_blend.for_newcomer(solved, weighted, visit)
    if isinstance(model.blend, LikedBlend) and model.rater is not None:
        return LikedBlend(
            blend, blend_for(model.rater, history, visit, features), model.blend.taste
        )
    return blend


def _guess(model: Model, features: Any) -> np.ndarray:
    if (table := model.find(UserFeatures)) is None:
        raise ValueError("features= needs a model that was fitted with user_features=.")
    return model[UserGuesses].of(table.encoding.encode(row_of(features)))
