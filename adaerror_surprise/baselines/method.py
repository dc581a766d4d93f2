"""What the baselines with their own training share: parameters, their checks, and the set-up."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import numpy as np

from ..checks import Seed, check_choice, check_count, check_n_jobs, check_number, generator_from
from ..data import Ratings
from ..estimators.ranker import Ranker
from ..estimators.saving import Saveable
from ..threads import Threads, thread_count
from ..training.driver import Record, history_frame
from ..training.settings import MOST_FACTORS
from ..training.topn_settings import Positives


def parameter(default: Any, check: Callable[[str, Any], None]) -> Any:
    """Declare a parameter that `fit` checks. If None is its default, None is allowed."""
    return field(default=default, metadata={"check": check})


def count(default: int | None, least: int = 1, most: float = np.inf) -> Any:
    return parameter(default, partial(check_count, least=least, most=most))


def rank(default: int, most: int = MOST_FACTORS) -> Any:
    return count(default, 1, most)


def number(default: float | None, least: float = 0, most: float = 1e9) -> Any:
    return parameter(default, partial(check_number, least=least, most=most))


def choice(*choices: object) -> Any:
    """The first is the default."""
    return parameter(choices[0], partial(check_choice, choices=choices))


def check_parameters(model: Any) -> None:
    for declared in fields(model):
        value = getattr(model, declared.name)
        if "check" in declared.metadata and not (value is declared.default is None):
            declared.metadata["check"](declared.name, value)


def _check_function(name: str, value: Any) -> None:
    if not callable(value):
        raise ValueError(f"{name} must be a function, not {value!r}.")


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
    callback: Callable[[Any, Record], object] | None = parameter(None, _check_function)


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
