"""Several models on the same folds."""

import copy
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr
from surprise import AlgoBase

from ..checks import Seed
from ..estimators.base import Estimator
from .folds import Fold, make_folds, run_on_folds
from .validation import Scores, Scoring


def compare(
    models: Mapping[str, AlgoBase] | Iterable[AlgoBase],
    data: Any,
    measures: str | Iterable[str] = ("rmse", "mae"),
    cv: Any = None,
    n_jobs: int = 1,
    verbose: bool = False,
    *,
    random_state: Seed = None,
    **options: Any,
) -> pd.DataFrame:
    """Cross-validate copies of the models on the same folds, and return a row for each.

    Per measure there are three columns: the mean ("rmse"), the deviation over folds ("rmse_std"),
    and the p-value of a paired t-test against the best model ("rmse_p"), with Nadeau and Bengio's
    correction for training sets that overlap. "fit_time" is in seconds. `verbose` shows progress
    and prints the table as mean ± deviation. The other arguments are `cross_validate`'s.
    """
    named = dict(models) if isinstance(models, Mapping) else _name(list(models))
    if not named:
        raise ValueError("Give at least one model to compare.")
    scoring = Scoring(measures, options)
    folds = make_folds(data, cv, random_state)
    work = partial(_score_copy, scoring)
    outcomes = run_on_folds(work, list(named.values()), folds, verbose, n_jobs=n_jobs)

    def by_fold(key: str) -> pd.DataFrame:
        return pd.DataFrame([[scores[key] for scores in row] for row in outcomes], list(named))

    table = pd.DataFrame(index=pd.Index(list(named), name="model"))
    for measure in scoring.measures:
        scores = by_fold(f"test_{measure.name}")
        means = scores.mean(axis=1, skipna=False)
        best = np.argsort(-means.to_numpy() if measure.higher_is_better else means.to_numpy())[0]
        table[measure.name] = means
        table[f"{measure.name}_std"] = scores.std(axis=1)
        table[f"{measure.name}_p"] = _p_values(scores - scores.iloc[best], by_fold("test_share"))
    table["fit_time"] = by_fold("fit_time").mean(axis=1)
    if verbose:
        print(format_comparison(table))
    return table


def format_comparison(table: pd.DataFrame) -> str:
    def cell(mean: float, deviation: float, p: float) -> str:
        spread = "" if np.isnan(deviation) else f" ± {deviation:.4f}"
        return f"{mean:.4f}{spread}" + ("" if np.isnan(p) else f" (p={p:.1g})")

    columns = {
        name.upper(): list(map(cell, table[name], table[f"{name}_std"], table[f"{name}_p"]))
        for name in table.columns[:-1:3]
    }
    columns["Fit time"] = [f"{seconds:.2f} s" for seconds in table["fit_time"]]
    cells = [["", *map(str, table.index)], *([name, *texts] for name, texts in columns.items())]
    padded = [[text.ljust(max(map(len, texts))) for text in texts] for texts in cells]
    return "\n".join("   ".join(line).rstrip() for line in zip(*padded, strict=True))


def _name(models: list[AlgoBase]) -> dict[str, AlgoBase]:
    names = [type(model).__name__ for model in models]
    return {
        f"{name} {names[: n + 1].count(name)}" if names.count(name) > 1 else name: models[n]
        for n, name in enumerate(names)
    }


def _score_copy(scoring: Scoring, model: AlgoBase, fold: Fold) -> Scores:
    trainset, test = fold
    if not isinstance(model, Estimator):
        _ = trainset.ur, trainset.ir  # Building Surprise's lists is no part of its fit time.
    return scoring(copy.deepcopy(model), fold) | {"test_share": len(test) / trainset.n_ratings}


def _p_values(differences: pd.DataFrame, test_shares: pd.DataFrame) -> pd.Series:
    n_folds = differences.shape[1]
    variance = differences.var(axis=1) * (1 / n_folds + test_shares.mean(axis=1))
    return 2 * stdtr(n_folds - 1, -differences.mean(axis=1, skipna=False).abs() / variance**0.5)
