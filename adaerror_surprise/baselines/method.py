"""What the baselines with their own training share: parameters, their checks, and the set-up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checks import Seed, check_function, check_n_jobs, generator_from
from ..data import Ratings
from ..estimators.ranker import Ranker
from ..estimators.saving import Saveable
from ..parameters import check_parameters, choice, number, parameter
from ..threads import Threads, thread_count
from ..training.driver import Record, history_frame
from ..training.topn_settings import Positives


@dataclass(eq=False, repr=False, kw_only=True)
class Method(Saveable):
    random_state: Seed = None
    verbose: bool = False
    n_jobs: int | None = None

    def _learn(self, data: Ratings, rng: np.random.Generator, threads: Threads) -> None:
        raise NotImplementedError

    def _fit(self, data: Ratings) -> None:
        check_parameters(self)
        check_n_jobs(self.n_jobs)
        rng = generator_from(self.random_state)
        self._prepare(data)
        self.history_ = history_frame([])
        with Threads(thread_count(self.n_jobs)) as threads:
            self._learn(data, rng, threads)

    def _prepare(self, data: Ratings) -> None:
        raise NotImplementedError


@dataclass(eq=False, repr=False, kw_only=True)
class WithEpochs:
    callback: Callable[[Any, Record], object] | None = parameter(None, check_function)


@dataclass(eq=False, repr=False, kw_only=True)
class RankingMethod(Ranker, Method):
    """Rows become positives as in AdaErrorTopN."""

    threshold: float | None = number(None, -1e30, 1e30)
    counts: bool | None = choice(None, True, False)

    def _prepare(self, data: Ratings) -> None:
        self._positives = np.array(Positives.of(data, self.threshold, self.counts))

    def _positive_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        likes = self._likes()
        return self._data.user_codes[likes], self._data.item_codes[likes]
