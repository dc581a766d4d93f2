"""AdaErrorSVD's speed beside Surprise's SVD and LIBMF, on each instruction set of this machine."""

import contextlib
import importlib
import io
import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid
from surprise import SVD

from adaerror_surprise import AdaErrorSVD, Ratings, kernels, synthetic_ratings
from adaerror_surprise.baselines import RSVD

from .common import R_SETS, available, errors, header, load, race, row, seconds, split, tuning_split

QUICK = {"n_factors": 32, "n_epochs": 15, "final_epochs": 4, "validation_fraction": 0}
LIBMF_GRID = {"l2": [0.04, 0.05, 0.06], "eta": [0.05, 0.1], "nr_iters": [8, 10, 14, 20, 30]}


def libmf(data: np.ndarray, n_threads: int = 2, l2: float = 0.05, **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        from libmf import mf

    penalties = {"lambda_p1": 0, "lambda_q1": 0, "lambda_p2": l2, "lambda_q2": l2}
    model = mf.MF(k=128, nr_threads=n_threads, nr_bins=20, quiet=True, **penalties, **options)
    model.fit(data)
    return model


def triples(data: Ratings) -> np.ndarray:
    return np.c_[data.user_codes, data.item_codes, data.values].astype(np.float32)


def libmf_rmse(train: Ratings, test: Ratings, **options: Any) -> float:
    model = libmf(triples(train), **options)
    users, items = test.codes_in(train)
    dots = (model.p_factors()[users] * model.q_factors()[items]).sum(axis=1)
    estimates = np.where((users < 0) | (items < 0), train.mean, dots.clip(*train.rating_scale))
    return float(np.sqrt(np.mean((estimates - test.values) ** 2)))


def best_libmf() -> dict[str, Any]:
    tuning = tuning_split(load("ml-1m"))
    return min(ParameterGrid(LIBMF_GRID), key=lambda options: libmf_rmse(*tuning, **options))


def update_rates(
    label: str, data: Ratings, n_threads: int, n_epochs: int, repeats: int = 3
) -> None:
    """Time a long and a short fit of each, so that the set-up cancels."""
    array = triples(data)
    plain = partial(RSVD, optimizer="adaerror", n_factors=128, n_jobs=n_threads)
    times = seconds(
        *(partial(plain(n_epochs=n).fit, data) for n in (1 + n_epochs, 1)),
        *(partial(libmf, array, n_threads, nr_iters=n) for n in (1 + n_epochs, 1)),
        repeats=repeats,
    )
    ours, theirs = (len(data) * n_epochs / (times[n] - times[n + 1]) / 1e6 for n in (0, 2))
    job = f"Updates a second, k=128, {label}, {n_threads} thread{'s' * (n_threads > 1)}"
    row(job, f"{ours:.0f} M", f"LIBMF {theirs:.1f} M", f"{ours / theirs:.1f}x")


def mostly_lone_users() -> Ratings:
    """50,000 synthetic ratings by 47,000 users."""
    rng = np.random.default_rng(0)
    users, items = (
        np.append(np.arange(47_000), rng.integers(2_000, size=3_000)),
        rng.zipf(1.2, 50_000) % 3_000,
    )
    biases = rng.normal(0, 0.5, 47_000)[users] + rng.normal(0, 0.5, 3_000)[items]
    ratings = (3.5 + biases + rng.normal(0, 0.8, 50_000)).round().clip(1, 5)
    return Ratings.from_arrays(users, items, ratings, duplicates="last")


def default_fits() -> None:
    """Both start from Surprise's own Trainset."""
    names = ["ml-1m", "ml-100k", "movietweetings", "filmtrust", *R_SETS]
    sets = {name: split(load(name), 0)[0] for name in available(names)}
    header("Default `fit`", "Ours", "Peer", "Ratio")
    for name, data in (sets | {"Mostly lone users": mostly_lone_users()}).items():
        dataset = data.to_dataset()
        trainset = dataset.construct_trainset(dataset.raw_ratings)
        ours, theirs = (partial(kind(random_state=0).fit, trainset) for kind in (AdaErrorSVD, SVD))
        race(name, ours, "SVD", theirs, repeats=3 if name == "ml-1m" else 7)


def main() -> None:
    default_fits()
    train, test = split(load("ml-1m"), 0)
    large = synthetic_ratings(10_000_000, 72_000, 10_000)
    best = best_libmf()
    print(f"LIBMF's best settings are {best}, with RMSE {libmf_rmse(train, test, **best):.4f}.")
    quick = AdaErrorSVD(random_state=0, n_jobs=2, **QUICK)
    print(f"{quick} has RMSE {errors(quick, train, test)[0]:.4f}.")
    arrays, array = (train.user_codes, train.item_codes, train.values), triples(train)

    for name in kernels.SUPPORTED[:-1] or kernels.SUPPORTED:
        kernels.vectorised = importlib.import_module(f"adaerror_surprise.kernels.{name}")
        header(f"Job ({name})", "Ours", "Peer", "Ratio")
        for label, data, n_epochs in (("ML-1M", train, 30), ("10M synthetic", large, 16)):
            for n_threads in (1, 2):
                update_rates(label, data, n_threads, n_epochs)
        race(
            "From arrays to LIBMF's best RMSE, ML-1M",
            lambda: quick.fit(Ratings.from_arrays(*arrays)),
            "LIBMF",
            partial(libmf, array, **best),
            repeats=5,
        )
