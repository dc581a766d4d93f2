"""Time and peak memory up to the Netflix Prize's size, and for odd shapes. It needs 16 GB."""

import multiprocessing
import re
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings, synthetic_ratings
from adaerror_surprise.metrics import evaluate

from .common import SHAPES, duration, header, row, timed
from .rating_speed import update_rates

SIZES = (10**6, 10**7, 10**8)


def alone(job: Callable[..., Any], *arguments: Any) -> Any:
    """Run in a new process, so that the peak memory is the job's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def peak() -> str:
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return f"{int(kilobytes) * 1024 / 1e9:.1f} GB"


def write_files(size: int, folder: Path) -> None:
    data = synthetic_ratings(size + size // 100, *SHAPES[size])
    table = pa.table({"user": data.user_codes, "item": data.item_codes, "rating": data.values})
    options = csv.WriteOptions(quoting_header="none")
    csv.write_csv(table[:size], folder / "train.csv", options)
    csv.write_csv(table[size:], folder / "test.csv", options)


def stages(folder: Path) -> None:
    Ratings.from_file(folder / "test.csv")  # So that no import is timed.
    data, loading = timed(lambda: Ratings.from_file(folder / "train.csv"))
    model, fitting = timed(lambda: AdaErrorSVD(random_state=0).fit(data))
    test = Ratings.from_file(folder / "test.csv")
    scores, evaluating = timed(lambda: evaluate(model, test, ["rmse", "ndcg@10"], by="rating"))
    saving = timed(lambda: model.save(folder / "model.npz", with_lists=False))[1]
    listing = timed(lambda: model.recommend_many(by="rating"))[1]
    times = loading, fitting, evaluating, saving, listing
    cells = (f"{duration(time)} ({time / len(data) * 1e9:.0f})" for time in times)
    row(f"{len(data):,}", *cells, len(model.history_), scores["rmse"], peak())
    ranker, lists = (timed(job)[1] for job in (lambda: model.recommend(0), model.recommend_many))
    print(f"By liking: the ranker {duration(ranker)}, lists {duration(lists)}, {peak()}.")


def rank_500(folder: Path) -> None:
    """Fewer epochs than the default, but every phase, and so the same peak."""
    short = {"n_epochs": 16, "final_epochs": 4, "early_stopping": True}
    data = Ratings.from_file(folder / "train.csv")
    model = AdaErrorSVD(500, random_state=0, **short).fit(data)
    print(f"\nRank 500 peaks at {peak()} over {len(model.history_)} epochs.", flush=True)


def against_libmf(folder: Path) -> None:
    header("Job", "Ours", "Peer", "Ratio")
    update_rates("100M synthetic", Ratings.from_file(folder / "train.csv"), 2, 6, repeats=1)


def one_shape(name: str, kind: Any) -> None:
    rng = np.random.default_rng(0)
    if name == "One user with 1M ratings, among 2M":
        usual = synthetic_ratings(10**6, *SHAPES[10**6])
        users = np.append(usual.user_codes, np.full(10**6, -1))
        items = np.append(usual.item_codes, np.arange(10**6))
    elif name == "5M items with one rating each":
        users, items = rng.integers(10_000, size=5 * 10**6), np.arange(5 * 10**6)
    else:
        users, items = np.nonzero(rng.random((10**6, 100), np.float32) < 0.05)
    ratings = (3 + np.sin(users) + rng.normal(0, 1, len(users))).round().clip(1, 5)
    data = Ratings.from_arrays(users, items, ratings)
    model, time = timed(lambda: kind(random_state=0).fit(data))
    by = "rating" if isinstance(model, AdaErrorSVD) else None
    listing = timed(lambda: model.recommend_many(by=by))[1]
    row(name, kind.__name__, duration(time), len(model.history_), duration(listing), peak())


def sizes() -> None:
    stage_names = "Load", "Fit", "Evaluate", "Save", "List for all"
    header("Ratings", *(f"{name} (ns a rating)" for name in stage_names), "Epochs", "RMSE", "Peak")
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            alone(write_files, size, Path(folder))
            alone(stages, Path(folder))
        alone(rank_500, Path(folder))
        alone(against_libmf, Path(folder))


def shapes() -> None:
    header("Data", "Model", "Fit", "Epochs", "List for all", "Peak")
    names = "One user with 1M ratings, among 2M", "5M items with one rating each"
    for name in (*names, "100 items and 1M users, 5M ratings"):
        for kind in (AdaErrorSVD, AdaErrorTopN):
            alone(one_shape, name, kind)


def main() -> None:
    sizes()
    shapes()
