"""Features: new items and users beside the peers, and what they do to known items."""

import contextlib
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy
from sklearn.preprocessing import normalize
from surprise import get_dataset_dir

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings
from adaerror_surprise.learners.features.catalogue import described
from adaerror_surprise.metrics import evaluate, ndcg_at
from adaerror_surprise.model_selection import GroupKFold

from .by_time import cut_at
from .common import available, duration, header, load, row, split, timed, with_rows
from .feature_sets import items_of, users_of

SETS = ["citeulike", "beauty", "complete-journey", "online-retail", "ml-100k", "movietweetings"]
Rows = Callable[[np.ndarray], np.ndarray]


def held_out_whole(data: Ratings, by: str, seed: int = 0) -> tuple[Ratings, Ratings]:
    return next(GroupKFold(5, by, seed).split_ratings(data))


def new_item_splits(name: str) -> list[tuple[Ratings, Ratings]]:
    """Return the split for tuning, and that for testing. Only known users are tested."""
    if name == "citeulike":
        files = (Path(get_dataset_dir(), f"citeulike/{part}.csv") for part in ("vali", "test"))
        splits = [(load(name), Ratings.from_file(file)) for file in files]
    else:
        splits = [held_out_whole(load(name), "item")]
        splits.insert(0, held_out_whole(splits[0][0], "item"))
    return [(train, test.take(test.codes_in(train)[0] >= 0)) for train, test in splits]


def cosine(liked: Any, tags: Any, n_known: int) -> Rows:
    return lambda users: (liked[users] @ tags @ tags.T).toarray()


def lightfm(liked: Any, tags: Any, n_known: int, epochs: int, rank: int, own: bool) -> Rows:
    from lightfm import LightFM

    if own:  # A known item also has a vector of its own.
        tags = scipy.sparse.hstack([tags, scipy.sparse.eye_array(tags.shape[0], n_known)], "csr")
    tags, model = scipy.sparse.csr_matrix(tags, dtype="f4"), LightFM(rank, loss="warp")
    known = scipy.sparse.coo_matrix(liked[:, :n_known])
    model.fit(known, item_features=tags[:n_known], epochs=epochs, num_threads=2)
    biases, factors = model.get_item_representations(tags)
    return lambda users: model.user_embeddings[users] @ factors.T + biases


def feature_als(
    liked: Any, tags: Any, n_known: int, alpha: float, reg: float, ridge: float
) -> Rows:
    from irspack import IALSRecommender

    # It factorises a dense matrix of features × features, so it gets the 5,000 most common.
    common = np.argsort(-np.bincount(tags.indices, minlength=tags.shape[1]))[:5000]
    tags = scipy.sparse.csr_matrix(tags[:, common], dtype="f4")
    model = IALSRecommender(
        scipy.sparse.csr_matrix(liked[:, :n_known]),
        n_components=128,
        alpha0=alpha,
        reg=reg,
        train_epochs=10,
        item_features=tags[:n_known],
        lambda_item_feature=ridge,
    ).learn()
    factors = tags @ model.trainer_as_ials.core_trainer.item_feature_weight
    return lambda users: model.get_user_embedding()[users] @ factors.T


PEERS: dict[str, list[Callable[..., Rows]]] = {
    "Cosine": [cosine],
    "LightFM": [
        partial(lightfm, epochs=epochs, rank=128, own=own)
        for epochs, own in product((5, 20), (False, True))
    ],
    "irspack": [
        partial(feature_als, alpha=alpha, reg=reg, ridge=ridge)
        for alpha, reg, ridge in product((0.1, 0.5), (0.003, 0.03), (1, 30))
    ],
}


def new_ndcg(model: Any, test: Ratings) -> float:
    return ndcg_at(model, test, 20, candidates="test")


def peer_result(
    make: Callable[..., Rows], name: str, train: Ratings, test: Ratings
) -> tuple[float, float]:
    """Every peer gets our encoding of the table, with rows of length 1."""
    data, (features,) = described(train, [None, items_of(name)])
    liked, tags = (data.to_sparse() > 0).astype(np.float32), normalize(features.tags)
    with contextlib.redirect_stdout(None):  # irspack draws progress bars.
        rows, seconds = timed(lambda: make(liked, tags, train.n_items))
    return new_ndcg(with_rows(data, rows), test), seconds


def new_items(names: list[str]) -> None:
    header(
        "Data", "`AdaErrorTopN`", "Its fit", *(f"{p}{end}" for p in PEERS for end in ("", "'s fit"))
    )
    for name in names:
        tuning, (train, test) = new_item_splits(name)
        model = AdaErrorTopN(item_features=items_of(name), random_state=0)
        seconds = timed(partial(model.fit, train))[1]
        cells = [new_ndcg(model, test), duration(seconds)]
        for settings in PEERS.values():
            grid = settings[:: 3 if name == "complete-journey" else 1]  # A fit takes minutes there.
            best = (
                max(grid, key=lambda make: peer_result(make, name, *tuning)[0])
                if grid[1:]
                else grid[0]
            )
            score, seconds = peer_result(best, name, train, test)
            cells += [score, duration(seconds)]
        row(name, *cells)


def noise_like(table: pd.DataFrame) -> pd.DataFrame:
    rng, n = np.random.default_rng(0), len(table)
    columns = {
        "label": rng.integers(50, size=n).astype(str),
        "number": rng.normal(size=n),
        "tags": rng.integers(500, size=(n, 5)).astype(str).tolist(),
        "vector": list(rng.normal(size=(n, 32))),
    }
    return pd.DataFrame(columns, table.index)


def known_items(names: list[str]) -> None:
    """The whole catalogue is ranked, with every item of the table that has no row."""
    header("Data", "Split", "No features", "Real features", "Noise")
    for name in names:
        data, tables = load(name), (None, items_of(name), noise_like(items_of(name)))
        splits = {"Random": [split(data, seed) for seed in range(2)]}
        if name in ("complete-journey", "online-retail", "movietweetings"):
            splits["The last tenth"] = [cut_at(data, 0.9)] * 2
        for label, pairs in splits.items():
            scores = [
                [
                    ndcg_at(AdaErrorTopN(item_features=t, random_state=seed).fit(train), test)
                    for t in tables
                ]
                for seed, (train, test) in enumerate(pairs)
            ]
            row(name, label, *np.mean(scores, axis=0))


def ratings_and_users(names: list[str]) -> None:
    header("Data", "Tested on", "Measure", "No features", "Real features", "Noise")
    for name, by in product(names, ("item", "user", None)):
        if by == "user" and name == "movietweetings":
            continue
        train, test = held_out_whole(load(name), by) if by else split(load(name), 0)
        table, side = (users_of(name), "user") if by == "user" else (items_of(name), "item")
        jobs = [(AdaErrorSVD, "rmse", list(test))] + [(AdaErrorTopN, "ndcg@10", test)] * (
            by == "user"
        )
        for kind, measure, rows in jobs:
            models = (
                kind(random_state=0, **{f"{side}_features": t})
                for t in (None, table, noise_like(table))
            )
            scores = (evaluate(model.fit(train), rows, measure)[measure] for model in models)
            row(name, f"New {by}s" if by else "Random rows", measure, *scores)


def main() -> None:
    new_items(available(SETS))
    known_items(available(SETS))
    ratings_and_users(available(["ml-100k", "ml-1m", "movietweetings"]))
