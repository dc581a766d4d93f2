"""A large sparse catalogue: Gowalla's published split, beside ALS, irspack and SANSA."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from adaerror_surprise import AdaErrorTopN, Ratings
from adaerror_surprise.metrics import evaluate

from .als import fit_als, positives
from .common import (
    TUNING_SEED,
    available,
    duration,
    header,
    load,
    race,
    row,
    sequences,
    split,
    timed,
    with_factors,
    with_rows,
)
from .topn_accuracy import OURS

MEASURES = ["recall@20", "ndcg@20"]
ALS = {"factors": 256, "alpha": 60, "regularization": 100}

Fitted = Callable[[], Any]  # It wraps a peer for `evaluate`, which is no part of the peer's time.


def als(train: Ratings, **params: Any) -> Fitted:
    model = fit_als(positives(train), **params)
    return partial(with_factors, train, model.user_factors, model.item_factors)


def irspack(train: Ratings, kind: str, **params: Any) -> Fitted:
    import irspack

    model = getattr(irspack, kind)(positives(train), **params).learn()
    return partial(with_rows, train, model.get_score)


def sansa(train: Ratings, l2: float) -> Fitted:
    import sansa

    logging.disable(logging.INFO)
    steps = sansa.ICFGramianFactorizerConfig(), sansa.UMRUnitLowerTriangleInverterConfig(1, 5)
    matrix = positives(train)
    model = sansa.SANSA(sansa.SANSAConfig(l2, 2e-3, *steps)).fit(matrix)
    return partial(with_rows, train, lambda users: model.forward(matrix[users]).toarray())


PEERS = {
    "ALS, 128 factors": (als, [{"factors": 128, "alpha": 20, "regularization": 30}]),
    "ALS, 256 factors": (als, [ALS]),
    "irspack's iALS, 256 factors": (
        partial(irspack, kind="IALSRecommender", n_components=256),
        [
            {"alpha0": alpha0, "reg": reg}
            for alpha0, reg in ((0.1, 0.003), (0.03, 0.003), (0.03, 0.001))
        ],
    ),
    "irspack's RP3beta": (
        partial(irspack, kind="RP3betaRecommender", top_k=300),
        [{"alpha": alpha, "beta": beta} for alpha in (0.5, 1) for beta in (0, 0.2, 0.4)],
    ),
    "SANSA": (sansa, [{"l2": l2} for l2 in (2, 8, 30)]),
}


def best_of(peer: Callable[..., Fitted], grid: list[dict[str, Any]], data: Ratings) -> Any:
    if len(grid) == 1:
        return grid[0]
    train, valid = split(data, TUNING_SEED)
    valid = valid.take(valid.user_codes % 4 == 0)
    return max(grid, key=lambda p: evaluate(peer(train, **p)(), valid, "ndcg@20")["ndcg@20"])


def main() -> None:
    if not available(["gowalla"]):
        return
    train, test = load("gowalla"), sequences("gowalla/test.txt", in_order=False)
    header("Model", *MEASURES, "Fit")
    for name, params in OURS.items():
        fits = [timed(partial(AdaErrorTopN(random_state=s, **params).fit, train)) for s in range(3)]
        scores = [list(evaluate(model, test, MEASURES).values()) for model, _ in fits]
        row(name, *np.mean(scores, axis=0), duration(np.median([time for _, time in fits])))
    for name, (peer, grid) in PEERS.items():
        params = best_of(peer, grid, train)
        wrap, time = timed(partial(peer, train, **params))
        row(f"{name}, {params}", *evaluate(wrap(), test, MEASURES).values(), duration(time))

    matrix, users = positives(train), np.arange(train.n_users)
    model, peer = AdaErrorTopN(random_state=0).fit(train), fit_als(matrix, **ALS)
    ids, rows = train.users.ids[::30].tolist(), [(user, matrix[user]) for user in users[::30]]
    header("Job, Gowalla", "Ours", "Peer", "Ratio")
    race("Top 10 for all", model.recommend_many, "ALS", partial(peer.recommend, users, matrix))
    race(
        "Top 10 for one, 1,000 times",
        lambda: [model.recommend(user) for user in ids],
        "ALS",
        lambda: [peer.recommend(*each) for each in rows],
    )
