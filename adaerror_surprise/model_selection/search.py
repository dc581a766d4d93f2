"""Parameter searches."""

import copy
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.model_selection import ParameterGrid, ParameterSampler
from surprise import AlgoBase

from ..checks import Seed, check_count, generator_from, not_fitted
from ..data import as_ratings
from ..metrics.names import Measure
from .folds import Fold, make_folds, run_on_folds
from .validation import Scores, Scoring

Params = dict[str, Any]


class _Search:
    def __init__(
        self,
        algo_class: Callable[..., AlgoBase],
        candidates: Iterable[Params],
        scoring: Scoring,
        cv: Any,
        refit: bool | str,
        random_state: Seed,
        verbose: bool,
        parallel: dict[str, Any],
    ) -> None:
        self.algo_class, self.cv, self.random_state = algo_class, cv, random_state
        self.verbose, self._scoring, self._parallel = verbose, scoring, parallel
        self.param_combinations = [_nest(params) for params in candidates]
        self.measures = [measure.name for measure in scoring.measures]
        self.refit = refit.lower() if isinstance(refit, str) else refit and self.measures[0]
        if self.refit and self.refit not in self.measures:
            raise ValueError(f"refit={refit!r} is not among the measures {self.measures}.")

    def fit(self, data: Any) -> Self:
        """Try every candidate on the same folds. One that fails or scores NaN never wins."""
        if self.refit and hasattr(data, "folds_files"):
            raise ValueError("refit needs one data set, and this one is a list of folds.")
        if not hasattr(data, "folds_files"):
            data = as_ratings(data).merged()
        makers = [partial(_build, self.algo_class, params) for params in self.param_combinations]
        for make in makers:  # A misspelt name is a mistake in the grid, not a failed candidate.
            make()
        folds = make_folds(data, self.cv, self.random_state)
        attempt = partial(_attempt, self._scoring)
        outcomes = run_on_folds(attempt, makers, folds, self.verbose, **self._parallel)
        self.cv_results = self._tabulate(outcomes)

        self.best_index = {m.name: self._rank(m) for m in self._scoring.measures}
        self.best_params = {name: self.param_combinations[n] for name, n in self.best_index.items()}
        self.best_estimator = {name: makers[n]() for name, n in self.best_index.items()}
        self.best_score = {
            name: self.cv_results[f"mean_test_{name}"][n] for name, n in self.best_index.items()
        }
        if self.refit:
            self.best_estimator[self.refit].fit(data.to_trainset())
        return self

    def predict(self, *args: Any, **kwargs: Any) -> Any:
        """Call `predict` on the refitted best estimator."""
        return self._refitted().predict(*args, **kwargs)

    def test(self, *args: Any, **kwargs: Any) -> Any:
        """Call `test` on the refitted best estimator."""
        return self._refitted().test(*args, **kwargs)

    def _refitted(self) -> AlgoBase:
        if not self.refit or not hasattr(self, "best_estimator"):
            raise not_fitted("This needs a search that was fitted with refit.")
        return self.best_estimator[self.refit]

    def _tabulate(self, outcomes: list[list[Scores | str]]) -> dict[str, Any]:
        pairs = zip(self.param_combinations, outcomes, strict=True)
        failures = [f"{params}: {x}" for params, row in pairs for x in row if isinstance(x, str)]
        rows = [[{} if isinstance(x, str) else x for x in row] for row in outcomes]
        if not any(all(row) for row in rows):
            raise ValueError(f"Every candidate failed. The first was {failures[0]}")
        if failures:
            message = f"{len(failures)} fits failed and scored NaN. The first was {failures[0]}"
            warnings.warn(message, stacklevel=3)

        results: dict[str, Any] = {}
        for key in next(row[0] for row in rows if row[0]):
            table = np.array([[scores.get(key, np.nan) for scores in row] for row in rows])
            if not key.endswith("_time"):
                results |= {f"split{n}_{key}": column for n, column in enumerate(table.T)}
            results |= {f"mean_{key}": table.mean(axis=1), f"std_{key}": table.std(axis=1)}
        results["params"] = self.param_combinations
        for name in dict.fromkeys(name for params in self.param_combinations for name in params):
            results[f"param_{name}"] = [params.get(name) for params in self.param_combinations]
        return results

    def _rank(self, measure: Measure) -> int:
        """Add the measure's ranks to the results, and return the best candidate."""
        means = self.cv_results[f"mean_test_{measure.name}"]
        if not np.isfinite(means).any():
            raise ValueError(f"Every candidate's {measure.name} is NaN or infinite.")
        order = np.argsort(-means if measure.higher_is_better else means, kind="stable")
        self.cv_results[f"rank_test_{measure.name}"] = np.argsort(order) + 1
        return int(order[0])


class GridSearchCV(_Search):
    """Surprise's `GridSearchCV`, with every measure and option of `metrics.evaluate`.

    `param_grid` may be a list of grids. `random_state` seeds the folds when `cv` is a number or
    None, and `verbose` shows a progress bar. After `fit`, `best_score`, `best_params`,
    `best_index` and `best_estimator` are dicts by measure, and `cv_results` holds every score.
    """

    def __init__(
        self,
        algo_class: Callable[..., AlgoBase],
        param_grid: Params | list[Params],
        measures: str | Iterable[str] = ("rmse", "mae"),
        cv: Any = None,
        refit: bool | str = False,
        return_train_measures: bool = False,
        n_jobs: int = 1,
        pre_dispatch: int | str = "2*n_jobs",
        joblib_verbose: int = 0,
        *,
        random_state: Seed = None,
        verbose: bool = False,
        **options: Any,
    ) -> None:
        self.param_grid = param_grid
        scoring = Scoring(measures, options, return_train_measures)
        parallel = {"n_jobs": n_jobs, "pre_dispatch": pre_dispatch, "verbose": joblib_verbose}
        candidates = ParameterGrid(_flatten(param_grid))
        super().__init__(
            algo_class, candidates, scoring, cv, refit, random_state, verbose, parallel
        )


class RandomizedSearchCV(_Search):
    """Surprise's `RandomizedSearchCV`; otherwise as `GridSearchCV`.

    `random_state` seeds the draws, from lists as well as distributions, and the default folds.
    """

    def __init__(
        self,
        algo_class: Callable[..., AlgoBase],
        param_distributions: Params | list[Params],
        n_iter: int = 10,
        measures: str | Iterable[str] = ("rmse", "mae"),
        cv: Any = None,
        refit: bool | str = False,
        return_train_measures: bool = False,
        n_jobs: int = 1,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Seed = None,
        joblib_verbose: int = 0,
        *,
        verbose: bool = False,
        **options: Any,
    ) -> None:
        check_count("n_iter", n_iter, 1)
        self.param_distributions, self.n_iter = param_distributions, n_iter
        scoring = Scoring(measures, options, return_train_measures)
        parallel = {"n_jobs": n_jobs, "pre_dispatch": pre_dispatch, "verbose": joblib_verbose}
        seed = int(generator_from(random_state).integers(2**32))
        candidates = ParameterSampler(_flatten(param_distributions), n_iter, random_state=seed)
        super().__init__(
            algo_class, candidates, scoring, cv, refit, random_state, verbose, parallel
        )


def _flatten(grids: Params | list[Params]) -> list[Params]:
    """Give each key of a nested grid, such as Surprise's sim_options, an axis of its own."""
    flat: list[Params] = []
    for grid in [grids] if isinstance(grids, dict) else grids:
        flat.append({name: axis for name, axis in grid.items() if not isinstance(axis, dict)})
        for name in grid.keys() - flat[-1].keys():
            flat[-1] |= {f"{name}.{key}": axis for key, axis in grid[name].items()}
    return flat


def _nest(flat: Params) -> Params:
    params: Params = {}
    for path, value in flat.items():
        name, dot, key = path.partition(".")
        params[name] = params.get(name, {}) | {key: value} if dot else value
    return params


def _build(algo_class: Callable[..., AlgoBase], params: Params) -> AlgoBase:
    # Surprise's algorithms write into the option dicts that they are given.
    return algo_class(**{k: copy.copy(v) if isinstance(v, dict) else v for k, v in params.items()})


def _attempt(scoring: Scoring, make: Callable[[], AlgoBase], fold: Fold) -> Scores | str:
    try:
        return scoring(make(), fold)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
