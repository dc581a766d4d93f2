"""The commands that measure models. The docstrings are their help."""

import contextlib
import sys
import time
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
from surprise import SVD, BaselineOnly

from .. import AdaErrorSVD, AdaErrorTopN, Ratings, synthetic_ratings
from ..checks import check_count
from ..data.summary import size_of
from ..data.times import as_date
from . import inputs
from .output import emit

_TEST_SHARE = 0.1
_FEWEST_REPEATS = 0.02  # Of the test pairs, below which lists with repeats are not measured.


def compare(options: Namespace) -> None:
    """Print AdaErrorSVD beside Surprise's SVD; for counts or events, AdaErrorTopN beside a rule."""
    from ..baselines import Popular, Trending  # scikit-learn and SciPy are slow to import.
    from ..model_selection import KFold, ShuffleSplit, TimeSplit, comparison

    label = options.data or "Synthetic ratings (seeded; not a real data set)"
    data = synthetic_ratings() if options.data is None else inputs.read_data(options)
    seed, folds = options.seed, options.folds
    cv: Any = ShuffleSplit(1, _TEST_SHARE, None, seed) if folds is None else KFold(folds, seed)
    split = "one 90/10 split" if folds is None else f"{folds} folds"
    models, measures = [AdaErrorSVD(random_state=seed), SVD(random_state=seed)], ["rmse", "mae"]
    if data.kind != "ratings":
        models, measures = [AdaErrorTopN(random_state=seed), Popular()], ["ndcg@10", "recall@10"]
        if data.log.timestamps is not None:
            cv, split = TimeSplit(folds or 1, _TEST_SHARE), "new items in the latest tenth"
            models.append(Trending())
    elif data.time_range is not None and np.ptp(data.time_range):
        split += "; only AdaErrorSVD can use the times"
    with contextlib.redirect_stdout(None):  # Its progress is wanted, but not its printed table.
        table = comparison.compare(models, data, measures, cv, verbose=sys.stderr.isatty())
    title = f"{label}: {size_of(data)}; {split}"
    emit(table.reset_index(), options, lambda _: f"{title}\n{comparison.format_comparison(table)}")


def evaluate(options: Namespace) -> None:
    """Test the model that suits the data beside the simple rules, by time if there are times."""
    check_count("-n", options.n, 1)
    data = inputs.read_data(options)
    train, test, split = _split(data, options)
    model = inputs.estimator_for(data, options)
    threshold = options.threshold
    if threshold is None and (threshold := getattr(model, "threshold", None)) is None:
        is_graded = data.kind == "ratings" and not data.feedback.zero_is_no
        threshold = float(np.median(train.values)) if is_graded else None
    strangers = np.mean(train.users.codes_of(test.users) < 0)
    lines = [
        f"{options.data}: {size_of(data)}",
        f"Tested on {split}: {test.n_users:,} users, of whom {strangers:.0%} are new.",
        *(
            []
            if threshold is None
            else [f"A hit is an item with a value of {threshold:g} or more."]
        ),
    ]
    table = _results(model, train, test, options.n, threshold)
    text = table.to_string(index=False, na_rep="", float_format="{:.4f}".format)
    emit(table, options, lambda _: "\n".join([*lines, text]))


def _split(data: Ratings, options: Namespace) -> tuple[Ratings, Ratings, str]:
    from ..model_selection import ShuffleSplit, TimeSplit

    size, at = (
        given and inputs.pair("", f"={given}")[1] for given in (options.test_size, options.at)
    )
    size = _TEST_SHARE if size is None and at is None else size
    if at is None and (data.time_range is None or not np.ptp(data.time_range)):
        train, test = next(ShuffleSplit(1, size, None, options.seed).split_ratings(data))
        return train, test, f"{len(test):,} pairs drawn at random, since no times tell them apart"
    train, test = next(TimeSplit(1, size, at=at).split_ratings(data))
    assert test.time_range is not None
    first, last = map(as_date, test.time_range)
    return train, test, f"the {len(test.log):,} events from {first} to {last}"


def _results(model: Any, train: Ratings, test: Ratings, n: int, threshold: Any) -> pd.DataFrame:
    from .. import metrics
    from ..baselines import BuyAgain, Popular, Trending

    are_known = test.is_among(train)
    targets = {"new items": False} if not are_known.all() else {}
    rules: list[Any] = [
        kind(threshold=threshold)
        for kind in (Popular, Trending)[: 1 if train.is_random_part else 2]
    ]
    if are_known.mean() >= _FEWEST_REPEATS:
        targets["with repeats"] = True
        rules.append(BuyAgain(threshold=threshold))
    if is_rater := isinstance(model, AdaErrorSVD):
        rules.append(BaselineOnly(verbose=False))
    measures = [f"{name}@{n}" for name in ("ndcg", "recall", "coverage")]
    rows: list[dict[str, Any]] = []
    for each in (model, *rules):
        started = time.perf_counter()
        each.fit(train.to_trainset())
        row = {"model": type(each).__name__, "fit_seconds": time.perf_counter() - started}
        wanted = measures + ["rmse"] * (is_rater and each in (model, rules[-1]))
        for name, repeats in targets.items():
            if repeats or not isinstance(each, BuyAgain):
                with warnings.catch_warnings(action="ignore" if rows else None):  # Once is enough.
                    scores = metrics.evaluate(
                        each, test, wanted, threshold=threshold, include_seen=repeats
                    )
                rows.append({"targets": name} | row | scores)
    columns = ["targets", "model", *measures, *["rmse"] * is_rater, "fit_seconds"]
    return pd.DataFrame(rows)[columns].sort_values("targets", kind="stable")
