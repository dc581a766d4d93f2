"""Fitting and measuring algorithms on folds."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import joblib
import numpy as np
from surprise import AlgoBase, Dataset, Trainset
from surprise.model_selection.validation import print_summary
from tqdm.auto import tqdm

from ..checks import Seed
from ..data import Ratings, as_ratings
from ..metrics.evaluation import check_options, evaluate
from ..metrics.names import parse_measures
from .splitters import KFold, Splitter

Scores = dict[str, float]  # By result key: "test_rmse", "train_rmse", "fit_time", "test_time".
Fold = tuple[Trainset, Ratings]


def make_folds(data: Any, cv: Any, random_state: Seed) -> tuple[Iterator[Fold], int]:
    """Return the folds, made one at a time and backed by arrays, and their number."""
    if cv is None or isinstance(cv, Integral):
        cv = KFold(5 if cv is None else int(cv), random_state)
    if isinstance(cv, Splitter):
        parts = cv.split_ratings(data)
    elif hasattr(cv, "split") and hasattr(cv, "get_n_folds"):
        if not hasattr(data, "folds_files"):
            ratings = as_ratings(data).merged()
            data = (
                data if isinstance(data, Dataset) and not ratings.n_merged else ratings.to_dataset()
            )
        parts = ((as_ratings(train), as_ratings(test, "keep")) for train, test in cv.split(data))
    else:
        raise ValueError(
            f"cv must be None, a number of folds or a splitter of ratings, not {cv!r}."
        )
    n_folds = len(data.folds_files) if hasattr(data, "folds_files") else cv.get_n_folds()
    return ((train.to_trainset(), test) for train, test in parts), n_folds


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
        results = evaluate(algo, test, names, **self.options)
        scores = {"fit_time": fitted - started, "test_time": time.perf_counter() - fitted}
        scores |= {f"test_{name}": value for name, value in results.items()}
        if self.on_train:
            options: dict[str, Any] = self.options | {"include_seen": True}
            results = evaluate(algo, trainset, names, **options)
            scores |= {f"train_{name}": value for name, value in results.items()}
        return scores


def run_on_folds(
    work: Callable[[Any, Fold], Any],
    candidates: Sequence[Any],
    folds: tuple[Iterable[Fold], int],
    progress: bool,
    **parallel: Any,
) -> list[list[Any]]:
    """Return work(candidate, fold) by candidate and then fold.

    Tasks go fold by fold, so that few folds are alive at once. joblib writes a fold's arrays to
    shared memory once, however many tasks use them.
    """
    tasks = (joblib.delayed(work)(each, fold) for fold in folds[0] for each in candidates)
    running = joblib.Parallel(return_as="generator", **parallel)(tasks)
    total = len(candidates) * folds[1]
    results = list(tqdm(running, total=total, unit="fit", disable=not progress, leave=False))
    return [results[n :: len(candidates)] for n in range(len(candidates))]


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
