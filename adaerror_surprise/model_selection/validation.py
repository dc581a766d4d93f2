"""Fitting and measuring algorithms on folds."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from surprise import AlgoBase
from surprise.model_selection.validation import print_summary

from ..checks import Seed
from ..metrics.evaluation import check_options, evaluate
from ..metrics.names import parse_measures
from .folds import Fold, make_folds, run_on_folds

Scores = dict[str, float]  # By result key: "test_rmse", "train_rmse", "fit_time", "test_time".


@dataclass
class Scoring:
    """What to measure. Making one checks the names, before anything is fitted."""

    measures: Any
    options: dict[str, Any]
    on_train: bool = False

    def __post_init__(self) -> None:
        self.measures = parse_measures(self.measures)
        check_options(**self.options)

    def __call__(self, algo: AlgoBase, fold: Fold) -> Scores:
        names, (trainset, test) = [measure.name for measure in self.measures], fold
        started = time.perf_counter()
        algo.fit(trainset)
        fitted = time.perf_counter()
        # A model that chose only some of the rows, such as the latest, has still seen them all.
        seen = {} if getattr(algo, "trainset", None) is trainset else {"seen": trainset}
        results = evaluate(algo, test, names, **seen | self.options)
        scores = {"fit_time": fitted - started, "test_time": time.perf_counter() - fitted}
        scores |= {f"test_{name}": value for name, value in results.items()}
        if self.on_train:
            options: dict[str, Any] = self.options | {"include_seen": True}
            results = evaluate(algo, trainset, names, **options)
            scores |= {f"train_{name}": value for name, value in results.items()}
        return scores


def cross_validate(
    algo: AlgoBase,
    data: Any,
    measures: str | Iterable[str] = ("rmse", "mae"),
    cv: Any = None,
    return_train_measures: bool = False,
    n_jobs: int = 1,
    pre_dispatch: int | str = "2*n_jobs",
    verbose: bool = False,
    *,
    random_state: Seed = None,
    **options: Any,
) -> dict[str, Any]:
    """Surprise's `cross_validate`, with every measure and option of `metrics.evaluate`.

    `data` may also be a Ratings or a DataFrame. `random_state` seeds the folds when `cv` is a
    number or None. `verbose` shows a progress bar and a summary.

    >>> from adaerror_surprise import AdaErrorSVD, synthetic_ratings
    >>> data = synthetic_ratings(5_000, 200, 100)
    >>> sorted(cross_validate(AdaErrorSVD(), data, ["rmse", "ndcg@10"], cv=2))
    ['fit_time', 'test_ndcg@10', 'test_rmse', 'test_time']
    """
    scoring = Scoring(measures, options, return_train_measures)
    folds = make_folds(data, cv, random_state)
    (scores,) = run_on_folds(
        scoring, [algo], folds, verbose, n_jobs=n_jobs, pre_dispatch=pre_dispatch
    )
    times = {key: tuple(fold[key] for fold in scores) for key in ("fit_time", "test_time")}
    results = {
        key: np.array([fold[key] for fold in scores]) for key in scores[0] if key not in times
    }
    if verbose:
        names = [measure.name for measure in scoring.measures]
        test, train = (
            {name: results[f"{part}_{name}"] for name in names if f"{part}_{name}" in results}
            for part in ("test", "train")
        )
        print_summary(algo, names, test, train, *times.values(), len(scores))
    return results | times
