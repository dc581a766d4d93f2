"""LassoNet beside the `lassonet` package, and the time of the LassoNet study's pipeline."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import zscore

from adaerror_surprise.baselines import BPR, BiVAECF
from adaerror_surprise.cold_start import ItemSelector, LassoNet

from .common import header, load, row, timed

N_PLANTED = 6


def planted(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Two features act linearly, and four only through a square, a size or a product."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 50))
    y = X[:, 0] + X[:, 1] / 2 + X[:, 2] ** 2 / 2 + np.abs(X[:, 3]) + X[:, 4] * X[:, 5]
    return zscore(X), zscore(y + rng.normal(0, 0.3, len(y)))[:, None]


def peer_path(X: np.ndarray, y: np.ndarray, seed: int, lambdas: Any = None) -> Any:
    from lassonet import LassoNetRegressor

    model = LassoNetRegressor(verbose=0, random_state=seed, torch_seed=seed)
    with warnings.catch_warnings(action="ignore"):
        model.path(X, y, lambda_seq=lambdas)
    return model


def race_path(job: str, X: np.ndarray, y: np.ndarray, multiplier: float) -> None:
    """The package gets our list of λ, which starts later than its own."""
    ours, time = timed(partial(LassoNet(path_multiplier=multiplier, random_state=0).fit, X, y))
    lambdas = ours.path_["lambda"].tolist()[1:]
    peer_time = timed(partial(peer_path, X, y, 0, lambdas))[1]
    row(job, len(lambdas), f"{time:.1f} s", f"{peer_time:.1f} s", f"{peer_time / time:.1f}x")


def recovery() -> None:
    header(f"Of {N_PLANTED} planted features, in the top {N_PLANTED}", "Ours", "The package")
    for seed in range(5):
        X, y = planted(seed)
        theirs = np.argsort(-peer_path(X, y, seed).feature_importances_.numpy())
        rankings = LassoNet(random_state=seed).fit(X, y).ranking_, theirs
        row(f"Seed {seed}", *((ranking[:N_PLANTED] < N_PLANTED).sum() for ranking in rankings))


def speed() -> None:
    header("The same path", "λs", "Ours", "The package", "Ratio")
    race_path("1,000 × 50, one output", *planted(0), 1.02)
    rng = np.random.default_rng(0)
    X = zscore(
        rng.normal(size=(1000, 20)) @ rng.normal(size=(20, 500)) + rng.normal(size=(1000, 500))
    )
    race_path("1,000 × 500, reconstructed", X, X, 1.1)


def pipeline() -> None:
    header("The study's pipeline, MovieLens 100K, 1,243 items", "Hidden units", "Time")
    for model, hidden in ((BPR(120), 100), (BPR(120), 500), (BiVAECF(), 100)):
        network = LassoNet(hidden_layer_sizes=(hidden,), validation_fraction=0.25)
        settings = {"estimator": model, "lassonet": network, "random_state": 0}
        selector = ItemSelector(10, "completed", candidates=1243, **settings)
        row(
            type(model).__name__,
            hidden,
            f"{timed(partial(selector.fit, load('ml-100k')))[1]:.0f} s",
        )


def main() -> None:
    recovery()
    speed()
    pipeline()
