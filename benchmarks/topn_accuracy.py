"""AdaErrorTopN's default accuracy beside the paper's tables, ALS and popularity."""

from functools import partial
from typing import Any

import numpy as np

from adaerror_surprise import AdaErrorTopN, Ratings
from adaerror_surprise.metrics import evaluate

from .als import fit_als, positives
from .common import available, header, in_parallel, load, row, split, tuning_split, with_factors

SEEDS = range(5)
CELLS = [f"{kind}@{n}" for kind in ("precision", "ndcg") for n in (1, 5, 10, 20)]
# The "Proposed" rows of Tables 2 and 3 in Li et al. (WWW 2018).
PUBLISHED = {
    "ml-100k": [0.4078, 0.2934, 0.2331, 0.1779, 0.0998, 0.2143, 0.2719, 0.3333],
    "ml-1m": [0.3692, 0.2878, 0.2385, 0.1891, 0.0722, 0.1653, 0.2155, 0.2703],
}
ALS_GRID = [
    {"factors": 128, "alpha": alpha, "regularization": alpha * ratio}
    for alpha in (2, 6, 20)
    for ratio in (3, 6, 12, 20)
]


def paper_cells(name: str, seed: int) -> list[float]:
    train, test = split(load(name), seed)
    model = AdaErrorTopN(random_state=seed).fit(train)
    return list(evaluate(model, test, CELLS, ndcg_ideal="all").values())


def als(train: Ratings, **params: Any) -> Any:
    model = fit_als(positives(train), num_threads=1, **params)
    return with_factors(train, model.user_factors, model.item_factors)


def validate(name: str, measure: str, params: dict[str, Any]) -> float:
    train, valid = tuning_split(load(name))
    return evaluate(als(train, **params), valid, measure)[measure]


def score(name: str, measure: str, tuned: dict[str, Any], seed: int) -> list[float]:
    train, test = split(load(name), seed)
    models = [
        AdaErrorTopN(random_state=seed).fit(train),
        AdaErrorTopN(random_state=seed, optimizer="sgd").fit(train),
        als(train, **tuned),
        als(train),
        with_factors(train, np.ones((train.n_users, 1)), np.bincount(train.item_codes)[:, None]),
    ]
    return [evaluate(model, test, measure)[measure] for model in models]


def main() -> None:
    header("Data", *CELLS)
    for name, published in PUBLISHED.items():
        scores = in_parallel(partial(paper_cells, name), SEEDS)
        row(f"{name}, published", *published)
        row("ours", *scores.mean(axis=0))
        row("standard error", *scores.std(axis=0, ddof=1) / len(scores) ** 0.5)

    header("Data", "Measure", "Default", "Constant steps", "ALS, tuned", "ALS, default", "Popular")
    for name in available(
        [*PUBLISHED, "lastfm", "movietweetings", "filmtrust", "insteval", "ml-latest-small"]
    ):
        measure = "precision@10" if name in PUBLISHED else "ndcg@10"
        tuned = ALS_GRID[in_parallel(partial(validate, name, measure), ALS_GRID).argmax()]
        row(name, measure, *in_parallel(partial(score, name, measure, tuned), SEEDS).mean(axis=0))
