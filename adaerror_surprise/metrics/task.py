"""A test set against a model: which ids match, which rows are relevant, and what was seen."""

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from surprise import AlgoBase

from ..data import IdMap, Log, Ratings, as_ratings
from ..data.feedback import ABOVE_ZERO
from ..data.ids import compact
from ..data.surprise_objects import trainset_ids
from ..estimators.recommender import Recommender
from ..scoring.catalogue import Catalogue, RowsByUser
from ..scoring.scorers import Scorer
from ..serving.listing import listing_of
from .foreign import PairwiseScorer, scorer_of
from .timing import by_moment, timed_for

_FEWEST_TO_DOUBT = 5  # That fewer users or items than this are all new may well be so.
_REPEATED_SHARE = 0.1  # With more repeats than this in training, a later period would have some.


def matched(test: Ratings, model: AlgoBase, needs_items: bool) -> Ratings:
    """Return the test set with its ids spelt as the model's. Refuse one that shares none."""
    is_ours = isinstance(model, Recommender)  # Its features may name more than its Trainset does.
    maps = (model.data_.users, model.data_.items) if is_ours else trainset_ids(model.trainset)
    known = dict(zip(("user", "item"), maps, strict=True))
    given = {"user": test.users, "item": test.items}
    codes = {side: known[side].codes_of(given[side]) for side in known}
    strangers = [side for side in known if codes[side].max() < 0]
    for side in strangers:
        message = (
            f"No test {side} is in the training set: its ids are like {given[side].ids.item(0)!r}, "
            f"and the model's like {known[side].ids.item(0)!r}. Are the right columns in use?"
        )
        if len(strangers) == 2 or (side == "item" and needs_items):
            raise ValueError(message)
        if len(given[side]) >= _FEWEST_TO_DOUBT:
            warnings.warn(message, stacklevel=3)
    if is_ours:  # Surprise's algorithms tell 196 from "196"; ours do not.
        return test
    users, items = (
        IdMap(compact(np.where(codes[s] < 0, given[s].ids.astype(object), known[s].ids[codes[s]])))
        for s in known
    )
    return test._alike(users=users, items=items)


def doubt_repeats(test: Ratings, train: Ratings) -> None:
    """A random split keeps a pair on one side, so a list of repeats can only miss."""
    if train.n_merged > _REPEATED_SHARE * len(train) and not test.is_among(train).any():
        warnings.warn(
            "include_seen=True counts repeats, but no test pair is in the training set, as after a "
            "random split. Split by time to measure them.",
            stacklevel=3,
        )


class RankingTask(NamedTuple):
    train: Ratings
    catalogue: Catalogue
    scorers: Iterable[tuple[np.ndarray | slice, Scorer]]  # Each with its test users.
    test: Ratings  # Its relevant pairs.
    users: np.ndarray  # The catalogue's code for each test user.
    items: np.ndarray  # And for each row's item.
    n_jobs: int | None

    @classmethod
    def of(
        cls,
        model: AlgoBase,
        test: Ratings,
        threshold: float | None,
        drop_unknown: bool,
        seen: Any,
        by: str | None,
    ) -> Self:
        scorer: Scorer
        given, moments = test.users, None
        if isinstance(model, Recommender):
            fitted, moments = timed_for(
                listing_of(model.model_, by, model.n_jobs, model._device), test
            )
            train, catalogue, scorer = fitted.data, fitted.catalogue, fitted.blend
        else:
            train = as_ratings(model.trainset)
            catalogue, scorer = Catalogue.of(train), scorer_of(model, train)
        test, users = _relevant(test.like(train.feedback), train, threshold), train.users
        if drop_unknown:
            test = test.take(np.minimum(*test.codes_in(train)) >= 0)
        if seen is not None:
            seen = as_ratings(seen, "keep")
            test = test.take(~test.is_among(seen))
            users, catalogue = _having_seen(catalogue, train, seen)
        items = train.items.codes_of(test.items).take(test.item_codes)
        # Code of unknown form may not be safe on threads, and holds the GIL anyway.
        n_jobs = 1 if isinstance(scorer, PairwiseScorer) else getattr(model, "n_jobs", None)
        scorers: Iterable[tuple[np.ndarray | slice, Scorer]] = [(slice(None), scorer)]
        if moments is not None and len(test):
            scorers = by_moment(fitted, moments[given.codes_of(test.users)])
        return cls(train, catalogue, scorers, test, users.codes_of(test.users), items, n_jobs)


def _relevant(test: Ratings, train: Ratings, threshold: float | None) -> Ratings:
    if test.duplicates == "keep":
        test = test.merged("max" if test.kind == "ratings" else "sum")
    if threshold is None and (test.feedback.zero_is_no or train.feedback.zero_is_no):
        threshold = ABOVE_ZERO
    pairs = Ratings(test.users, test.items, test.rows)
    if threshold is None or (is_relevant := pairs.values >= threshold).all():
        return pairs
    return pairs.take(is_relevant)


def _having_seen(catalogue: Catalogue, train: Ratings, seen: Ratings) -> tuple[IdMap, Catalogue]:
    """Return the users of both sets, and a catalogue in which they have seen the items of both."""
    users, codes = train.users.extended(seen.users)
    more = seen.log.recoded(codes, train.items.codes_of(seen.items))
    if len(more) and more.item_codes.max() < 0:
        raise ValueError("No item of seen= is in the training set. Are the right columns in use?")
    rows = Log(train.user_codes, train.item_codes, train.values).joined(
        more.take(more.item_codes >= 0)
    )
    is_cold = np.append(catalogue.is_cold, np.ones(len(users) - train.n_users, bool))
    seen_items = RowsByUser(Ratings(users, train.items, rows))
    return users, Catalogue(seen_items, catalogue.popularity, is_cold)
