"""device="cuda" beside all the cores of the same machine, and the processor's threads."""

import importlib
from functools import cache, partial

import numpy as np

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings, kernels, synthetic_ratings
from adaerror_surprise.engine.backends import DEVICES, device_or_cpu
from adaerror_surprise.engine.device import CPU
from adaerror_surprise.metrics import evaluate
from adaerror_surprise.threads import thread_count

from .common import SHAPES, duration, header, load, row, split, timed

SIZES = SHAPES | {10**5: (1_000, 1_700), 3 * 10**6: (20_000, 6_000)}
PLAIN = {"n_factors": 128, "priors": False, "final_epochs": 0, "validation_fraction": 0}


@cache
def synthetic(size: int) -> Ratings:
    return synthetic_ratings(size, *SIZES[size])


def accuracy() -> None:
    header("Data", "Model", "Measure", "CPU", "GPU", "Its fit on the CPU", "On the GPU")
    jobs = (
        (AdaErrorSVD, {}, "rmse"),
        (AdaErrorTopN, {"signals": "factors"}, "ndcg@10"),
        (AdaErrorTopN, {}, "ndcg@10"),
    )
    for name, data, n_seeds in (
        ("ml-1m", load("ml-1m"), 3),
        ("10M synthetic", synthetic(10**7), 1),
    ):
        train, test = split(data, 0)
        for kind, params, measure in jobs:
            scores, times = [], []
            for device in DEVICES:
                models = [
                    kind(device=device, random_state=seed, **params) for seed in range(n_seeds)
                ]
                times.append(duration(min(timed(partial(m.fit, train))[1] for m in models)))
                scores.append(np.mean([evaluate(m, test, measure)[measure] for m in models]))
            row(name, kind(**params), measure, *scores, *times)


def updates_a_second(data: Ratings, n_epochs: int, **params: object) -> float:
    history = AdaErrorSVD(n_epochs=n_epochs, **PLAIN | params).fit(data).history_
    return len(data) / history["seconds"].diff().median()


def sizes(wanted: tuple[int, ...] = (10**4, 10**5, 10**6, 3 * 10**6, 10**7, 10**8)) -> None:
    """A fit starts from arrays, and lists go by the estimate."""
    jobs = "Fit", "Lists for all", "Updates a second"
    header("Ratings", *(f"{job}, {device}" for job in jobs for device in DEVICES))
    for size in wanted:
        data, cells = synthetic(size), []
        for device in DEVICES:
            model = AdaErrorSVD(device=device, random_state=0)
            reading = timed(
                partial(Ratings.from_arrays, data.user_codes, data.item_codes, data.values)
            )
            fitting = reading[1] + timed(partial(model.fit, reading[0]))[1]
            listing = min(timed(partial(model.recommend_many, by="rating"))[1] for _ in range(2))
            rate = updates_a_second(data, 6, device=device)
            cells.append((duration(fitting), duration(listing), f"{rate / 1e6:,.0f} M"))
        row(f"{size:,}", *np.transpose(cells).ravel())


def threads() -> None:
    counts = [n for n in (1, 2, 4, 8, 16) if n <= thread_count(-1)]
    header("10M ratings", *(f"{n} threads" for n in counts))
    data = synthetic(10**7)
    for name in reversed(kernels.SUPPORTED[:2]):
        kernels.vectorised = importlib.import_module(f"adaerror_surprise.kernels.{name}")
        rates = (updates_a_second(data, 4, n_jobs=n) for n in counts)
        row(f"Updates a second, {name}", *(f"{rate / 1e6:,.0f} M" for rate in rates))
    fits = (timed(partial(AdaErrorSVD(n_jobs=n, random_state=0).fit, data))[1] for n in counts)
    row("The default fit", *map(duration, fits))


def main() -> None:
    threads()
    if device_or_cpu("cuda") is CPU:
        print("Skipping the rest: there is no CuPy, or no GPU.")
        return
    for kind in (AdaErrorSVD, AdaErrorTopN):  # The first fits compile the kernels.
        kind(device="cuda").fit(synthetic(10**5)).recommend_many()
    accuracy()
    sizes()
