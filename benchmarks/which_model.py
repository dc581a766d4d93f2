"""Every model at its defaults, and each rating method beside a tuned RSVD of its rank."""

import functools
import itertools
from typing import Any

import numpy as np

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, baselines
from adaerror_surprise.metrics import evaluate

from .common import header, load, row, split, timed, tuning_split

DATA, N_SPLITS = ("ml-100k", "ml-1m"), 2


def is_ranker(kind: type) -> bool:
    return "threshold" in kind().get_params()


def measure(model: Any, name: str) -> tuple[float, float]:
    """Return the mean RMSE or NDCG@10, and the mean time of a fit."""
    results = []
    for seed in range(N_SPLITS):
        train, test = split(load(name), seed)
        model.n_jobs = 1
        seconds = timed(functools.partial(model.set_params(random_state=seed).fit, train))[1]
        scores = evaluate(model, test, "ndcg@10" if is_ranker(type(model)) else "rmse")
        results.append((*scores.values(), seconds))
    return tuple(np.mean(results, axis=0))


@functools.cache
def tuned_rsvd(rank: int, name: str) -> float:
    train, valid = tuning_split(load(name))
    annealed = {"final_epochs": None, "baseline_start": True, "init_std_dev": None}
    candidates = [
        baselines.RSVD(rank, biased=biased, reg_all=penalty, random_state=0, **steps)
        for biased, steps in itertools.product((False, True), ({}, annealed))
        for penalty in (0.03, 0.045, 0.06, 0.08, 0.11, 0.15)
    ]
    best = min(candidates, key=lambda model: evaluate(model.fit(train), valid, "rmse")["rmse"])
    return measure(best, name)[0]


def main() -> None:
    header("Model", "Measure", *(f"{name} {what}" for name in DATA for what in ("", "fit", "RSVD")))
    names = [name for name in baselines.__all__ if name not in ("Trending", "BuyAgain")]
    kinds = [AdaErrorSVD, AdaErrorTopN, *(getattr(baselines, name) for name in names)]
    for kind in sorted(kinds, key=is_ranker):
        ranks, cells = is_ranker(kind), []
        for name in DATA:
            score, seconds = measure(kind(), name)
            has_rival = not ranks and hasattr(kind, "n_factors")
            cells += (
                score,
                f"{seconds:.2f} s",
                tuned_rsvd(kind.n_factors, name) if has_rival else "",
            )
        row(kind.__name__, "NDCG@10" if ranks else "RMSE", *cells)
