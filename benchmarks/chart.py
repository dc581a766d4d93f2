"""The README's chart: accuracy against the time to fit, beside the peers."""

from functools import partial
from pathlib import Path
from typing import Any

import surprise
from matplotlib import pyplot, ticker

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN
from adaerror_surprise.metrics import evaluate

from . import gowalla
from .common import available, duration, header, load, row, sequences, split, timed, tuning_split
from .rating_speed import QUICK, best_libmf, libmf, libmf_rmse, triples

FILE = Path(__file__).parents[1] / "docs/figures/accuracy-and-time.png"
_LABELLED_BELOW = ("AdaErrorSVD, quick", "SVD, tuned", "irspack's RP3beta")
Points = dict[str, tuple[float, float]]  # Seconds, and the measure.


def ratings() -> Points:
    train, test = split(load("ml-1m"), 0)
    dataset, points = train.to_dataset(), {}
    trainset = dataset.construct_trainset(dataset.raw_ratings)
    tuning = tuning_split(load("ml-1m"))
    svds = (surprise.SVD(n_epochs=40, lr_all=0.008, reg_all=reg) for reg in (0.04, 0.06, 0.08))
    tuned = min(svds, key=lambda svd: _rmse(svd.fit(tuning[0].to_trainset()), tuning[1]))
    models = {
        "AdaErrorSVD": AdaErrorSVD(random_state=0),
        "AdaErrorSVD, quick": AdaErrorSVD(random_state=0, **QUICK),
        "SVD": surprise.SVD(random_state=0),
        "SVD, tuned": tuned,
        "BaselineOnly": surprise.BaselineOnly(verbose=False),
        "KNNBaseline": surprise.KNNBaseline(
            sim_options={"name": "pearson_baseline", "user_based": False}, verbose=False
        ),
    }
    for name, model in models.items():
        points[name] = timed(partial(model.fit, trainset))[1], _rmse(model, test)
    best = best_libmf()
    seconds = timed(partial(libmf, triples(train), **best))[1]
    return points | {"LIBMF, tuned": (seconds, libmf_rmse(train, test, **best))}


def _rmse(model: Any, test: Any) -> float:
    return evaluate(model, list(test), "rmse")["rmse"]


def check_ins() -> Points:
    train, test = load("gowalla"), sequences("gowalla/test.txt", in_order=False)
    points = {}
    for name, signals in {"AdaErrorTopN": "auto", "AdaErrorTopN, factors": "factors"}.items():
        model, seconds = timed(partial(AdaErrorTopN(signals=signals, random_state=0).fit, train))
        points[name] = seconds, evaluate(model, test, "recall@20")["recall@20"]
    for name in ("ALS, 128 factors", "ALS, 256 factors", "irspack's RP3beta"):
        peer, grid = gowalla.PEERS[name]
        wrap, seconds = timed(partial(peer, train, **gowalla.best_of(peer, grid, train)))
        points[name] = seconds, evaluate(wrap(), test, "recall@20")["recall@20"]
    return points


def draw(panels: dict[str, Points]) -> None:
    figure, all_axes = pyplot.subplots(
        1, len(panels), figsize=(9, 3.2), layout="constrained", squeeze=False
    )
    for axes, (title, points) in zip(all_axes[0], panels.items(), strict=True):
        for name, point in points.items():
            colour = "#c2410c" if name.startswith("AdaError") else "#475569"
            axes.scatter(*point, color=colour)
            offset = (3, -13) if name in _LABELLED_BELOW else (5, 3)
            axes.annotate(name, point, offset, textcoords="offset points", color=colour, size=9)
        axes.set(title=title, xscale="log", xlabel="Seconds to fit, on two cores")
        axes.set_xlim(right=3 * axes.get_xlim()[1])
        axes.margins(y=0.12)
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(FILE, dpi=100)


def main() -> None:
    panels = {"MovieLens 1M: RMSE, lower is better": ratings()}
    if available(["gowalla"]):
        panels["Gowalla: Recall@20, higher is better"] = check_ins()
    for title, points in panels.items():
        header("Model", title, "Fit")
        for name, (seconds, score) in points.items():
            row(name, score, duration(seconds))
    draw(panels)
