"""What `predict` gives: a rating, or for a ranker a percentile.

Surprise can only measure errors. So a ranker's estimate is the share of the user's other unseen
items that score lower, and the truth is 1. An unknown item has no score and stands at 0.
"""

from typing import Any

import numpy as np

from ..models import Drift, Model, Spread
from ..models.drift import Pairs
from ..models.part import pairs_from_rows
from ..scoring.ranks import rank_block, rank_pairs
from ..threads import Threads, thread_count

# By [user is unknown][item is unknown].
UNKNOWN_SIDES = ((None, "item"), ("user", "user and item"))


def estimates(
    model: Model,
    users: np.ndarray,
    items: np.ndarray,
    clip: bool,
    n_jobs: int | None,
    moments: np.ndarray | None = None,
) -> np.ndarray:
    """Take codes, which may be UNKNOWN."""
    if model.positives is not None:
        return _percentiles(model, users, items, n_jobs)
    ratings = model.timeless_ratings(users, items)
    if moments is not None and (drift := model.find(Drift)):
        ratings += drift.shifts(model.data, Pairs(users, items, moments, ratings))
    return ratings.clip(*model.clip_range) if clip else ratings


def shift(model: Model, user: int, item: int, moment: float) -> float:
    """Return what the moment adds to a pair's estimate."""
    pair = np.array([[user], [item]], np.int32)
    timed = estimates(model, pair[0], pair[1], False, 1, np.array([moment]))
    return (timed - model.timeless_ratings(*pair)).item()


def deviations(model: Model, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    if (spread := model.find(Spread)) is None:
        raise ValueError("predict_std needs a finished fit by release 0.4.0 or later. Fit again.")
    return spread.deviations(
        users, items, estimates(model, users, items, True, 1) - model.data.mean
    )


def estimate(model: Model, user: int, item: int) -> float:
    """The same for one pair, unclipped. Blocks and threads would double a percentile's cost."""
    users, rows, items = np.array([[user], [0], [item]], np.int32)
    if model.positives is None or item < 0:
        return estimates(model, users, items, False, 1).item()
    scores = model.catalogue.score(model.blend, users)
    return rank_block(model.catalogue, scores, users, rows, items).percentiles.item()


def _percentiles(
    model: Model, users: np.ndarray, items: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    known, percentiles = items >= 0, np.zeros(len(items))
    if known.any():
        distinct, rows = np.unique(users[known], return_inverse=True)
        pairs = distinct, rows.astype(np.int32), items[known]
        with Threads(thread_count(n_jobs) if len(distinct) > 1 else 1) as threads:
            ranks, _ = rank_pairs(model.catalogue, model.blend, *pairs, threads)
        percentiles[known] = ranks.percentiles
    return percentiles


def raw_scores(model: Model, users: np.ndarray, items: np.ndarray) -> list[float | None]:
    """Return the scores behind a ranker's percentiles."""
    catalogue, own = model.catalogue, model.own_blend.pair_scores(users, items)
    scores = np.where(cold := catalogue.is_cold[users], catalogue.popularity[items], own)
    if catalogue.lifts is not None:
        scores[cold] *= pairs_from_rows(
            catalogue.lifts, users[cold], items[cold], catalogue.n_items
        )
    return np.where(items < 0, np.array(None), scores.astype(object)).tolist()


def details(model: Model, new_user: bool, new_item: bool) -> dict[str, Any]:
    unknown = UNKNOWN_SIDES[new_user][new_item]
    if unknown is None:
        return {"was_impossible": False}
    if model.estimates_unknown:
        return {"was_impossible": False, "unknown": unknown}
    return {"was_impossible": True, "reason": f"Unknown {unknown}.", "unknown": unknown}
