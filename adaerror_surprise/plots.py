"""Plots, which need the `plot` extra. Each draws on `ax`, or on a new figure, and returns it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .baselines import RSVD
from .data import as_ratings
from .learners.ratings.steps import OPTIMIZERS

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("Plots need matplotlib: install the `plot` extra.") from error

_LABELS = {
    "train_rmse": "Training RMSE",
    "valid_rmse": "Held-out RMSE",
    "train_loss": "Training loss",
    "valid_ndcg": "Held-out NDCG@30",
}


def _axes(ax: Axes | None, **labels: str) -> Axes:
    ax = ax or pyplot.subplots(layout="constrained")[1]
    ax.set(**labels)
    return ax


def plot_learning_curves(model: Any, ax: Axes | None = None) -> Axes:
    """Plot a fitted model's `history_`."""
    history = model.history_
    ax = _axes(ax, xlabel="Epoch", title=type(model).__name__)
    for column in history.columns.intersection(list(_LABELS)):
        ax.plot(history["epoch"], history[column], marker=".", label=_LABELS[column])
    if len(final := history["epoch"][history["phase"] == "final"]):
        ax.axvspan(final.min() - 0.5, final.max(), color="0.92", label="Final epochs, on all rows")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax


def plot_optimizers(
    data: Any, optimizers: Iterable[str] = OPTIMIZERS, ax: Axes | None = None, **params: Any
) -> Axes:
    """Fit `RSVD(**params)` with each optimiser, and plot RMSE on the same held-out tenth."""
    ratings, params = as_ratings(data), {"validation_fraction": 0.1, "random_state": 0} | params
    histories = {name: RSVD(optimizer=name, **params).fit(ratings).history_ for name in optimizers}
    ax = _axes(ax, xlabel="Epoch", ylabel=_LABELS["valid_rmse"])
    for name, history in histories.items():
        ax.plot(history["epoch"], history["valid_rmse"], label=name)
    # The first epochs' errors would flatten the part that matters.
    lows = [history["valid_rmse"].min() for history in histories.values()]
    ax.set_ylim(0.99 * min(lows), 1.1 * max(lows))
    ax.legend(ncols=2)
    return ax


def plot_noise(model: Any, ax: Axes | None = None) -> Axes:
    """Plot how a fitted model's noise is spread over its training rows."""
    noise = model.noise_report()["noise"]
    ax = _axes(ax, xlabel="Accumulated loss", ylabel="Rows", title="Noise")
    ax.hist(noise, bins=60, log=True)
    ax.axvline(np.quantile(noise, 0.99), color="C3", linestyle="--", label="The noisiest 1% begin")
    ax.legend()
    return ax


def plot_path(lassonet: Any, ax: Axes | None = None) -> Axes:
    """Plot a fitted LassoNet's held-out error against its number of features."""
    ax = _axes(ax, xlabel="Features left", ylabel="Held-out squared error", title="LassoNet's path")
    ax.plot(lassonet.path_["n_features"], lassonet.path_["valid_loss"], marker=".")
    return ax


def plot_importances(
    lassonet: Any, names: Iterable[object] | None = None, n: int = 20, ax: Axes | None = None
) -> Axes:
    """Plot the λ at which each of the `n` most important features left. `names` covers them all."""
    best, importances = lassonet.ranking_[:n][::-1], lassonet.feature_importances_
    if names is None:
        names = getattr(lassonet, "feature_names_in_", range(len(importances)))
    labels = np.array([str(name) for name in names])
    ax = _axes(ax, xlabel="λ at which it leaves", title="Importance")
    ax.barh(range(len(best)), np.minimum(importances[best], lassonet.path_["lambda"].max()))
    ax.set_yticks(range(len(best)), labels[best], parse_math=False)
    return ax


def plot_question_curve(curve: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the table from `cold_start.question_curve`."""
    ax = _axes(ax, xlabel="Questions", ylabel="NDCG of new users")
    for name, qualities in curve.items():
        ax.plot(qualities, marker=".", label=name)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax
