"""Folds, and running work on each of them through joblib."""

import sys
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import joblib
import numpy as np
from surprise import Trainset
from tqdm.auto import tqdm

from ..checks import Seed
from ..data import Ratings, as_ratings
from .splitters import Cutting, KFold, Splitter

Fold = tuple[Trainset, Ratings]


class _Cut:
    """A fold as two bits for each row of the data, so that only the data itself need travel."""

    def __init__(
        self,
        bits: np.ndarray | None = None,
        cutting: Cutting | None = None,
        fold: Fold | None = None,
    ) -> None:
        self._bits, self._cutting, self._fold = bits, cutting, fold

    def __sizeof__(self) -> int:
        return self._bits.nbytes if self._bits is not None else sys.getsizeof(self.of(None)[1])

    def of(self, data: Any) -> Fold:
        if self._fold is None:
            assert self._bits is not None
            assert self._cutting is not None
            length = len(data.log if self._cutting.of_events else data)
            train, test = self._cutting.parts(
                data, *np.unpackbits(self._bits, 1, length).view(bool)
            )
            self._fold = train.to_trainset(), test
        return self._fold


class Folds(NamedTuple):
    data: Ratings | None
    cuts: Iterator[_Cut]  # Made one at a time.
    n_folds: int


def make_folds(data: Any, cv: Any, random_state: Seed) -> Folds:
    if cv is None or isinstance(cv, Integral):
        cv = KFold(5 if cv is None else int(cv), random_state)
    if isinstance(cv, Splitter):
        ratings = as_ratings(data).merged()
        cuts = (_Cut(np.packbits(masks, 1), cv.cutting) for masks in cv.split_rows(ratings))
        return Folds(ratings, cuts, cv.get_n_folds())
    if not (hasattr(cv, "split") and hasattr(cv, "get_n_folds")):
        raise ValueError(
            f"cv must be None, a number of folds or a splitter of ratings, not {cv!r}."
        )
    if not hasattr(data, "folds_files"):  # Surprise's splitters would part a pair's rows.
        data = as_ratings(data).merged().to_dataset()
    folds = (_fold(as_ratings(train), test) for train, test in cv.split(data))
    n_folds = len(data.folds_files) if hasattr(data, "folds_files") else cv.get_n_folds()
    return Folds(None, (_Cut(fold=fold) for fold in folds), n_folds)


def _fold(train: Ratings, test: Any) -> Fold:
    return train.to_trainset(), as_ratings(test, "keep").like(train.feedback)


def run_on_folds(
    work: Callable[[Any, Fold], Any],
    candidates: Sequence[Any],
    folds: Folds,
    progress: bool,
    **parallel: Any,
) -> list[list[Any]]:
    """Return work(candidate, fold) by candidate and then fold.

    Tasks go fold by fold, so that few folds are alive at once. joblib writes the data to shared
    memory once, or under Dask sends it once to each worker, however many tasks use it.
    """
    run = joblib.delayed(_run)
    tasks = (run(work, each, folds.data, cut) for cut in folds.cuts for each in candidates)
    backend = joblib.parallel.get_active_backend()[0]
    form = "generator" if backend.supports_return_generator else "list"
    running = joblib.Parallel(return_as=form, **parallel)(tasks)
    total = len(candidates) * folds.n_folds
    results = list(tqdm(running, total=total, unit="fit", disable=not progress, leave=False))
    return [results[n :: len(candidates)] for n in range(len(candidates))]


def _run(work: Callable[[Any, Fold], Any], candidate: Any, data: Ratings | None, cut: _Cut) -> Any:
    return work(candidate, cut.of(data))
