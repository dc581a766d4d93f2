"""AdaErrorTopN's speed beside the `implicit` package, and its memory on a large matrix."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from adaerror_surprise import AdaErrorTopN, Ratings, synthetic_ratings
from adaerror_surprise.metrics import precision_at

from .als import fit_als, positives
from .common import header, load, race, row, split, with_factors

ALS = {"factors": 128, "iterations": 15, "alpha": 2, "regularization": 40, "num_threads": 2}


def fit_and_recommend(data: Ratings, signals: str) -> str:
    started = time.perf_counter()
    model = AdaErrorTopN(signals=signals, random_state=0).fit(data)
    fitted = time.perf_counter()
    model.recommend_many(data.users.ids[:20_000])
    listed = time.perf_counter()
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    times = "no" if data.timestamps is None else "with"
    return (
        f"{signals}, {times} times: fit {fitted - started:.0f} s, "
        f"lists for 20,000 users {listed - fitted:.1f} s, peak memory {peak / 1e9:.2f} GB."
    )


def main() -> None:
    train, test = split(load("ml-1m"), 0)
    matrix, users = positives(train), np.arange(train.n_users)
    model, peer = AdaErrorTopN(random_state=0, n_jobs=2).fit(train), fit_als(matrix, **ALS)
    theirs = precision_at(with_factors(train, peer.user_factors, peer.item_factors), test)
    print(f"Precision@10 is {precision_at(model, test):.4f}, and ALS's {theirs:.4f}.")

    header("Job, ML-1M", "Ours", "Peer", "Ratio")
    race("Default `fit`", partial(model.fit, train), "ALS", partial(fit_als, matrix, **ALS))
    plain = AdaErrorTopN(signals="factors", random_state=0, n_jobs=2)
    race("The factors alone", partial(plain.fit, train), "ALS", partial(fit_als, matrix, **ALS))
    race("Top 10 for all", model.recommend_many, "ALS", partial(peer.recommend, users, matrix), 9)
    ids, rows = train.users.ids[:1000].tolist(), [matrix[user] for user in range(1000)]
    race(
        "Top 10 for one, 1,000 times",
        lambda: [model.recommend(user) for user in ids],
        "ALS",
        lambda: [peer.recommend(user, seen) for user, seen in enumerate(rows)],
        repeats=9,
    )
    history = AdaErrorTopN.paper(n_epochs=8, n_jobs=2).fit(train).history_
    row("One all-cells epoch, k=100", f"{history['seconds'].diff().median():.2f} s", "", "")

    large = synthetic_ratings(20_000_000, 1_000_000, 100_000)
    times = np.random.default_rng(0).uniform(0, 365, len(large))
    timed = Ratings.from_arrays(large.user_codes, large.item_codes, large.values, times)
    for job in ((large, "factors"), (large, "auto"), (timed, "auto")):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            print(fresh.submit(fit_and_recommend, *job).result())
