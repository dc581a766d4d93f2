"""How much of the gain is AdaError, on clean ratings and with 15% of them randomised."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from adaerror_surprise import AdaErrorSVD, Ratings
from adaerror_surprise.baselines import RSVD

from .common import SEEDS, errors, header, in_parallel, load, row, split, tuning_split

COLUMNS = [("ml-100k", 0.0), ("ml-1m", 0.0), ("ml-1m", 0.15)]
OTHER_STEPS = [
    {"optimizer": ["sgd"], "lr_all": [None, 0.02, 0.04], "reg_all": [None, 0.12]},
    {"optimizer": ["decay"], "lr_all": [None, 0.04], "lr_decay": [0.01, 0.03, 0.1]},
]
PLAIN = {"lr_all": [0.005, 0.015], "reg_all": [0.03, 0.05, 0.08], "n_epochs": [30, 90]}
VARIANTS = {
    "`AdaErrorSVD()`": (AdaErrorSVD, {}),
    "with constant or decaying steps, retuned": (RSVD.full, OTHER_STEPS),
    "without the priors": (AdaErrorSVD, {"priors": [False]}),
    "without the priors, one tuned `reg_all`": (
        AdaErrorSVD,
        {"priors": [False], "reg_all": [0.04, 0.06, 0.1]},
    ),
    "with `n_factors=128`": (AdaErrorSVD, {"n_factors": [128]}),
    "Plain model, constant steps, tuned": (RSVD, PLAIN),
    "`AdaErrorSVD.paper(n_factors=100)`": (AdaErrorSVD.paper, {"n_factors": [100]}),
}


def corrupt(data: Ratings, share: float, seed: int) -> Ratings:
    rng = np.random.default_rng([1, seed])
    stars = rng.integers(1, 6, len(data))
    return data.with_values(np.where(rng.random(len(data)) < share, stars, data.values))


def validate(make: Any, name: str, share: float, params: dict[str, Any]) -> float:
    train, valid = tuning_split(load(name))
    return errors(make(random_state=0, **params), corrupt(train, share, 0), valid)[0]


def score(make: Any, name: str, share: float, seed: int) -> float:
    train, test = split(load(name), seed)
    return errors(make(random_state=seed), corrupt(train, share, seed), test)[0]


def main() -> None:
    header("RMSE", "ML-100K", "ML-1M", "ML-1M, 15% randomised")
    for label, (make, grid) in VARIANTS.items():
        candidates, means = list(ParameterGrid(grid)), []
        for name, share in COLUMNS:
            best = candidates[0]
            if len(candidates) > 1:
                tried = in_parallel(partial(validate, make, name, share), candidates)
                best = candidates[tried.argmin()]
            means.append(
                in_parallel(partial(score, partial(make, **best), name, share), SEEDS).mean()
            )
        row(label, *means)
