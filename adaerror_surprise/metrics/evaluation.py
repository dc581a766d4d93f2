"""`evaluate`, and the one pass over the catalogue behind its ranking measures."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from surprise import AlgoBase

from ..checks import check_choice, check_number, not_fitted
from ..data import as_ratings, as_ratings_like
from ..estimators.base import Estimator
from ..scoring.measures import PER_USER, Standings
from ..scoring.ranks import Ranks, rank_pairs
from ..serving.arguments import item_ids
from ..serving.listing import ORDERS
from ..threads import Threads, thread_count
from .errors import rating_measures
from .names import RATING_MEASURES, Measure, parse_measures
from .task import RankingTask, doubt_repeats, matched


def evaluate(
    model: AlgoBase,
    test: Any,
    measures: str | Iterable[str] = ("precision@10", "recall@10", "ndcg@10"),
    *,
    threshold: float | None = None,
    include_seen: bool = False,
    ndcg_ideal: str = "top_n",
    drop_unknown: bool = False,
    seen: Any = None,
    by: str | None = None,
    candidates: Any = None,
) -> dict[str, float]:
    """Measure a fitted algorithm, ours or Surprise's, on a test set.

    Ranking measures rank the whole training catalogue on unclipped scores, as `recommend` does,
    and are averaged over the users who have a relevant test item. `AdaErrorTopN` uses its
    forecast unless the test times show that the rows were drawn from amid the training rows.
    `AdaErrorSVD` estimates each rating at its own time, if the test set has times.

    Parameters
    ----------
    test : Ratings, DataFrame, Dataset or list of (user, item, rating)
    measures : names
        "rmse", "mae", "mse", "fcp" and "auc"; and with a list length, as in "ndcg@10", "precision",
        "recall", "ndcg", "map", "mrr", "hit_rate" and "coverage". "ndcg", "map" and "mrr" with no
        length take the whole ranking.
    threshold : float, optional
        Only test values of at least this are relevant. By default all ratings are; of counts,
        events and yes-or-no answers, the totals above 0.
    include_seen : bool
        Rank the user's training items too, and count a repeat as a hit. Otherwise they are neither
        ranked nor relevant.
    ndcg_ideal : {"top_n", "all"}
        Divide by the best list of length N, or as the AdaError paper does by that of all the
        user's relevant items.
    drop_unknown : bool
        Leave out of ranking measures the test rows whose user or item is not in training.
        Otherwise such a user gets the popular items, and such an item is a miss.
    seen : data in any form that `test` takes, optional
        More pairs to treat as the model's own training items. Give the whole past when the model
        was fitted on a part of it.
    by : "rating", optional
        Rank by the estimate alone, as in `recommend`.
    candidates : items, or "test", optional
        Rank only these items, or only those of the test set, as for items that were held out whole.

    Examples
    --------
    >>> from surprise import BaselineOnly
    >>> from adaerror_surprise import Ratings
    >>> train = Ratings.from_arrays(["ann", "bob", "bob"], ["a", "b", "c"], [3, 5, 1])
    >>> model = BaselineOnly(verbose=False).fit(train.to_trainset())
    >>> evaluate(model, [("ann", "c", 4)], ["precision@2", "mrr@2"])
    {'precision@2': 0.5, 'mrr@2': 0.5}
    """
    parsed = parse_measures(measures)
    check_options(threshold, include_seen, ndcg_ideal, drop_unknown, by=by)
    if not hasattr(model, "trainset"):
        raise not_fitted(f"This {type(model).__name__} is not fitted yet: call fit first.")
    ranking = [m for m in parsed if m.kind not in RATING_MEASURES]
    if not isinstance(model, Estimator):
        test = as_ratings(test, duplicates="keep")
    elif ranking and seen is None and not (include_seen or model.model_.knows_seen_items()):
        raise ValueError(
            "A serving-only model does not know what users have seen, and would list it. Give the "
            "training data as seen=, or include_seen=True."
        )
    else:
        test = as_ratings_like(test, model.data_.feedback, needs_values=threshold is not None)
    if len(test) == 0:
        raise ValueError("The test set is empty.")
    test = matched(test, model, needs_items=bool(ranking))

    results: dict[str, float] = {}
    if kinds := [m.kind for m in parsed if m.kind in RATING_MEASURES]:
        results |= rating_measures(model, test, kinds)
    if ranking:
        if include_seen:
            doubt_repeats(test, as_ratings(model.trainset))
        if isinstance(candidates, str) and candidates == "test":
            candidates = test.items.ids
        elif candidates is not None:
            candidates = item_ids("candidates", candidates, test)
            is_candidate = np.isin(np.arange(test.n_items), test.items.codes(candidates))
            test = test.take(is_candidate.take(test.item_codes))
        task = RankingTask.of(
            model, test, threshold, drop_unknown, None if include_seen else seen, by
        )
        results |= _ranking_measures(task, ranking, include_seen, ndcg_ideal, candidates)
    return {measure.name: results[measure.name] for measure in parsed}


def check_options(
    threshold: float | None = None,
    include_seen: bool = False,
    ndcg_ideal: str = "top_n",
    drop_unknown: bool = False,
    seen: Any = None,
    by: str | None = None,
    candidates: Any = None,
) -> None:
    if threshold is not None:
        check_number("threshold", threshold, -1e30)
    check_choice("include_seen", include_seen, (True, False))
    check_choice("ndcg_ideal", ndcg_ideal, ("top_n", "all"))
    check_choice("by", by, ORDERS)
    check_choice("drop_unknown", drop_unknown, (True, False))


def precision_at(model: AlgoBase, test: Any, n: int = 10, **options: Any) -> float:
    """Return the mean share of the top `n` that is relevant. `options` are `evaluate`'s."""
    return evaluate(model, test, f"precision@{n}", **options).popitem()[1]


def recall_at(model: AlgoBase, test: Any, n: int = 10, **options: Any) -> float:
    """Return the mean share of relevant items in the top `n`. `options` are `evaluate`'s."""
    return evaluate(model, test, f"recall@{n}", **options).popitem()[1]


def ndcg_at(model: AlgoBase, test: Any, n: int = 10, **options: Any) -> float:
    """Return the mean NDCG of the top `n`. `options` are `evaluate`'s."""
    return evaluate(model, test, f"ndcg@{n}", **options).popitem()[1]


def _ranking_measures(
    task: RankingTask, measures: list[Measure], include_seen: bool, ndcg_ideal: str, candidates: Any
) -> dict[str, float]:
    train, catalogue, scorers, test, users, items, n_jobs = task
    excluded = None
    if candidates is not None:
        excluded = ~np.isin(np.arange(train.n_items), train.items.codes(candidates))
    known = items >= 0
    rows = test.user_codes[known]

    lengths = [int(min(m.length, catalogue.n_items)) for m in measures if m.kind == "coverage"]
    n_best, depth = max(lengths, default=0), max(measure.length for measure in measures)
    ranks = Ranks._make([*np.empty((4, len(rows)), np.int32), np.empty(len(rows), bool)])
    best, items = np.empty((len(users), n_best), np.int32), items[known]
    with Threads(thread_count(n_jobs)) as threads:
        for group, scorer in scorers:
            (lines := np.full(len(users), -1, np.int32))[group] = np.arange(len(users[group]))
            own = lines[rows] >= 0
            pairs = users[group], lines[rows[own]], items[own]
            found, best[group] = rank_pairs(
                catalogue, scorer, *pairs, threads, include_seen, n_best, depth, excluded
            )
            for whole, part in zip(ranks, found, strict=True):
                whole[own] = part
    running = ranks.in_running
    n_relevant = np.bincount(np.append(rows[running], test.user_codes[~known]), None, len(users))
    counted = n_relevant > 0
    if not counted.any():
        raise ValueError(
            "No test row is relevant: all are below the threshold, dropped as unknown, or also "
            "in the training set (which include_seen=True allows)."
        )
    places = (np.cumsum(counted) - 1)[rows[running]]
    ranks = Ranks(*(part[running] for part in ranks))
    standings = Standings(places, ranks, n_relevant[counted], ndcg_ideal == "all")

    def value(measure: Measure) -> float:
        if measure.kind == "coverage":
            listed = best[counted, : int(measure.length)]
            return len(np.unique(listed[listed >= 0])) / catalogue.n_items
        per_user = PER_USER[measure.kind](standings, measure.length)
        defined = per_user[~np.isnan(per_user)]
        return float(defined.mean()) if len(defined) else np.nan

    return {measure.name: value(measure) for measure in measures}
