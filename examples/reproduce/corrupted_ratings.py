"""AdaError's premise, which the paper never plots: RMSE as training ratings are made random."""

from functools import partial

import numpy as np
from study import Study, split

from adaerror_surprise import AdaErrorSVD
from adaerror_surprise.baselines import RSVD
from adaerror_surprise.metrics import evaluate

WATCHED = {"n_factors": 100, "early_stopping": True, "n_iter_no_change": 15}
MODELS = {
    "Algorithm 1": partial(AdaErrorSVD.paper, **WATCHED),
    "plain SGD": partial(RSVD, n_epochs=1000, **WATCHED),
    "AdaErrorSVD": AdaErrorSVD,
    "the same, constant steps": partial(RSVD.full, optimizer="sgd"),
}


def score(data: str, seed: int, epochs: int, model: str, corrupted: float) -> dict[str, float]:
    (train, test), rng = split(data, seed), np.random.default_rng(seed)
    random = rng.choice(np.unique(train.values), len(train))
    values = np.where(rng.random(len(train)) < corrupted, random, train.values)
    algo = MODELS[model](random_state=seed)
    algo.n_epochs = algo.n_epochs and min(algo.n_epochs, epochs)
    return evaluate(algo.fit(train.with_values(values)), test, "rmse")


if __name__ == "__main__":
    study = Study(__doc__)
    cases = [{"model": m, "corrupted": share} for m in MODELS for share in (0, 0.1, 0.2, 0.3, 0.4)]
    table = study.run(score, cases).pivot_table("rmse", "corrupted", "model")
    study.plot("Corrupted ratings", {"RMSE on clean test ratings": table})
