"""AdaErrorTopN's default accuracy beside the paper's tables, ALS, EASE and its own parts."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

from adaerror_surprise import AdaErrorTopN, Ratings
from adaerror_surprise.baselines import EASE, Popular
from adaerror_surprise.engine.spectral import noise_level
from adaerror_surprise.metrics import evaluate

from .als import fit_als, positives
from .common import available, header, in_parallel, load, row, split, tuning_split, with_factors

SEEDS, PEER_SEEDS = range(5), range(2)
CELLS = [f"{kind}@{n}" for kind in ("precision", "ndcg") for n in (1, 5, 10, 20)]
# The "Proposed" rows of Tables 2 and 3 in Li et al. (WWW 2018).
PUBLISHED = {
    "ml-100k": [0.4078, 0.2934, 0.2331, 0.1779, 0.0998, 0.2143, 0.2719, 0.3333],
    "ml-1m": [0.3692, 0.2878, 0.2385, 0.1891, 0.0722, 0.1653, 0.2155, 0.2703],
}
ALS_GRID = [
    {"factors": 128, "alpha": alpha, "regularization": alpha * ratio}
    for alpha in (2, 6, 20)
    for ratio in (1.5, 3, 6, 12, 20)
]
EASE_GRID = [{"ratio": ratio} for ratio in (0.3, 1, 3, 10)]
OURS = {
    "Default": {},
    "Factors alone": {"signals": "factors"},
    "With constant steps": {"signals": "factors", "optimizer": "sgd"},
    "No factors": {"signals": ["neighbours", "popularity"]},
}
OTHER_SETS = ["lastfm", "movietweetings", "filmtrust", "insteval", "ml-latest-small"]
OTHER_SETS += ["beauty", "citeulike", "online-retail"]


def paper_cells(name: str, seed: int) -> list[float]:
    train, test = split(load(name), seed)
    model = AdaErrorTopN(random_state=seed).fit(train)
    return list(evaluate(model, test, CELLS, ndcg_ideal="all").values())


def als(train: Ratings, **params: Any) -> Any:
    model = fit_als(positives(train), num_threads=1, **params)
    return with_factors(train, model.user_factors, model.item_factors)


def ease(train: Ratings, ratio: float) -> EASE:
    """The penalty is a multiple of its default."""
    return EASE(ratio * noise_level(len(train), train.shape) ** 2).fit(train)


def tuned(name: str, measure: str, peer: Callable[..., Any], grid: list[dict[str, Any]]) -> Any:
    def validate(params: dict[str, Any]) -> float:
        train, valid = tuning_split(load(name))
        return evaluate(peer(train, **params), valid, measure)[measure]

    return partial(peer, **grid[in_parallel(validate, grid).argmax()])


def score(name: str, measure: str, task: tuple[Callable[[Ratings], Any], int]) -> float:
    train, test = split(load(name), task[1])
    return evaluate(task[0](train), test, measure)[measure]


def main() -> None:
    header("Data", *CELLS)
    for name, published in PUBLISHED.items():
        scores = in_parallel(partial(paper_cells, name), SEEDS)
        row(f"{name}, published", *published)
        row("ours", *scores.mean(axis=0))
        row("standard error", *scores.std(axis=0, ddof=1) / len(scores) ** 0.5)

    header("Data", "Measure", *OURS, "ALS, tuned", "EASE, tuned", "Popular")
    for name in available([*PUBLISHED, *OTHER_SETS]):
        measure = "precision@10" if name in PUBLISHED else "ndcg@10"
        fits = [AdaErrorTopN(random_state=0, **params).fit for params in OURS.values()]
        fits += [tuned(name, measure, als, ALS_GRID), tuned(name, measure, ease, EASE_GRID)]
        tasks = itertools.product([*fits, Popular().fit], PEER_SEEDS)
        scores = in_parallel(partial(score, name, measure), tasks)
        row(name, measure, *scores.reshape(-1, len(PEER_SEEDS)).mean(axis=1))
