"""Every public job through each interface, at three sizes, beside a yardstick.

That is a peer, or a bare NumPy, pandas or PyArrow call that does the job's unavoidable part.
"""

import contextlib
import copy
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import surprise
from pyarrow import csv
from scipy.sparse import csr_array

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings, load, synthetic_ratings
from adaerror_surprise.cold_start import ItemSelector
from adaerror_surprise.metrics import evaluate
from adaerror_surprise.model_selection import (
    GridSearchCV,
    KFold,
    TimeSplit,
    UserHoldout,
    cross_validate,
)
from adaerror_surprise.models import Noise
from adaerror_surprise.sklearn import AdaErrorRanker, AdaErrorRegressor

from .als import fit_als, positives
from .common import SHAPES, duration, header, row, timed
from .rating_speed import libmf, triples

SIZES = (10**4, 10**6, 10**7)
Job = tuple[
    str, Callable[[], object], str, Callable[[], object]
]  # Name, ours, rival's name, rival.


def data_jobs(data: Ratings) -> Iterator[Job]:
    frame, matrix, half = data.to_frame(), data.to_sparse(), np.arange(len(data)) % 2 == 0
    csv.write_csv(pa.table(frame), "r.csv", csv.WriteOptions(quoting_header="none"))
    frame.to_parquet("r.parquet")
    cells = data.user_codes, data.item_codes

    def number(table: pd.DataFrame = frame) -> object:
        return [pd.factorize(table[name]) for name in ("user", "item")]

    yield "`from_frame`", lambda: Ratings.from_frame(frame), "numbering the ids", number
    yield "`from_sparse`", lambda: Ratings.from_sparse(matrix), "the same", number
    yield (
        "`from_file`, CSV",
        lambda: Ratings.from_file("r.csv"),
        "PyArrow, and numbering",
        lambda: number(csv.read_csv("r.csv").to_pandas()),
    )
    yield (
        "`from_file`, Parquet",
        lambda: Ratings.from_file("r.parquet"),
        "the same",
        lambda: number(pd.read_parquet("r.parquet")),
    )
    yield "`to_frame`", data.to_frame, "a copy", frame.copy
    yield "`to_sparse`", data.to_sparse, "SciPy", lambda: csr_array((data.values, cells))
    yield (
        "`KFold`, one fold",
        lambda: next(KFold(2).split_ratings(data)),
        "two masks",
        lambda: (frame[half], frame[~half]),
    )
    yield (
        "`UserHoldout`",
        lambda: next(UserHoldout(1).split_ratings(data)),
        "pandas' sample",
        lambda: frame.groupby("user").sample(frac=0.2),
    )


def model_jobs(data: Ratings, kind: Any) -> Iterator[Job]:
    model, name, test = kind(random_state=0), kind.__name__, data.take(np.arange(len(data) // 100))
    if kind is AdaErrorSVD:
        array = triples(data)
        yield (
            f"`{name}.fit`",
            lambda: model.fit(data),
            "LIBMF, 20 epochs",
            lambda: libmf(array, nr_iters=20),
        )
    else:
        yield (
            f"`{name}.fit`",
            lambda: model.fit(data),
            "ALS",
            lambda: fit_als(positives(data), factors=128),
        )
    rows, news = (
        list(test),
        test.to_frame()
        .assign(user=lambda frame: frame["user"] + 1)
        .drop_duplicates(["user", "item"]),
    )
    (users, items), (user, item, _) = test.codes_in(data), rows[0]
    ids, history = test.to_frame(), dict.fromkeys(data.items.ids[:50].tolist(), 4)
    pu, qi, arrays = (
        model.pu,
        model.qi,
        (model.pu, model.qi, data.user_codes, data.item_codes, data.values),
    )

    def one_list() -> object:
        return np.argpartition(qi @ pu[0], -10)

    def all_scores(codes: np.ndarray = np.arange(len(pu))) -> object:  # noqa: B008
        return [(pu[part] @ qi.T).shape for part in np.array_split(codes, len(codes) // 256 + 1)]

    def dots() -> object:
        return np.vecdot(pu[users], qi[items])

    ranked = "scoring their users", lambda: all_scores(np.unique(users))
    pairs = ("the dot products", dots) if kind is AdaErrorSVD else ranked
    one_pair = (
        ("a dot product", lambda: pu[0] @ qi[0]) if kind is AdaErrorSVD else ("one list", one_list)
    )
    yield "  `predict`", lambda: model.predict(user, item), *one_pair
    yield "  `predict_many`, 1%", lambda: model.predict_many(ids["user"], ids["item"]), *pairs
    yield "  `test`, 1%", lambda: model.test(rows), *pairs
    yield "  `evaluate`, NDCG", lambda: evaluate(model, test, "ndcg@10", include_seen=True), *ranked
    yield "  `recommend`", lambda: model.recommend(user), "one list", one_list
    yield "  `recommend_for`", lambda: model.recommend_for(history), "one list", one_list
    yield "  `similar_items`", lambda: model.similar_items(item), "one list", one_list
    yield "  `recommend_many`", model.recommend_many, "scoring all users", all_scores
    yield (
        "  `partial_fit`, 1%",
        lambda: copy.copy(model).partial_fit(news),
        "a copy",
        lambda: copy.deepcopy(arrays),
    )
    yield (
        "  `noise_report`",
        model.noise_report,
        "a sort",
        lambda: np.argsort(model.model_[Noise].losses),
    )
    yield (
        "  `save`",
        lambda: model.save(f"{name}.npz"),
        "`np.savez`",
        lambda: np.savez("a.npz", *arrays),
    )
    yield "  `load`", lambda: load(f"{name}.npz"), "`np.load`", lambda: dict(np.load("a.npz"))


def shop_jobs(data: Ratings) -> Iterator[Job]:
    """On the same rows with times, which put about five of a user's events in a basket."""
    rng, (user, item, _) = np.random.default_rng(0), next(iter(data.take(np.arange(1))))
    days = rng.integers(max(len(data) // data.n_users // 5, 2), size=len(data))
    frame = data.to_frame().assign(timestamp=1_700_000_000 + 86_400 * days + data.user_codes)
    rated, events = (Ratings.from_frame(frame, kind=kind) for kind in ("ratings", "events"))
    items = pd.DataFrame({"aisle": rng.integers(50, size=data.n_items).astype(str)}, data.items.ids)
    rater, model, plain = AdaErrorSVD(), AdaErrorTopN(), AdaErrorTopN()
    described, some = AdaErrorTopN(item_features=items), frame[: len(frame) // 100]
    pairs = "`predict_many`", lambda: rater.predict_many(some["user"], some["item"])
    one_list, copied = ("`recommend`", lambda: model.recommend(user)), ("a copy", frame.copy)
    jobs: dict[str, tuple[Any, ...]] = {
        "`AdaErrorSVD.fit`, with times": (
            lambda: rater.fit(rated),
            "without",
            lambda: AdaErrorSVD().fit(data),
        ),
        "  `predict_many` at times, 1%": (
            lambda: rater.predict_many(some["user"], some["item"], times=some["timestamp"]),
            *pairs,
        ),
        "  `predict_std`, 1%": (lambda: rater.predict_std(some["user"], some["item"]), *pairs),
        "`AdaErrorTopN.fit`, with times": (
            lambda: model.fit(events),
            "without",
            lambda: plain.fit(data),
        ),
        "  with features": (lambda: described.fit(data), "without", lambda: plain.fit(data)),
        "  `add_items`, 10": (
            lambda: copy.copy(described).add_items(items[:10].rename(index="new {}".format)),
            *copied,
        ),
        "  `recommend_many`, by group": (
            lambda: model.recommend_many(groups=items["aisle"], per_group=2),
            "no rules",
            model.recommend_many,
        ),
        "  `recommend_for`, a basket": (lambda: model.recommend_for([item]), *one_list),
        "  `explain`": (lambda: model.explain(user, item), *one_list),
        "  `vectors`": (model.vectors, *copied),
        "  `forget`, one user": (lambda: copy.copy(model).forget([user]), *copied),
        "`TimeSplit`": (lambda: next(TimeSplit().split_ratings(events)), *copied),
    }
    yield from ((name, *job) for name, job in jobs.items())


def harness_jobs(data: Ratings) -> Iterator[Job]:
    """With one epoch, so that the harness shows."""
    frame, short, selector = data.to_frame(), {"n_epochs": 1, "n_factors": 8}, ItemSelector()
    X, y = frame[["user", "item"]].to_numpy(), frame["rating"].to_numpy()
    model, regressor = AdaErrorSVD(**short), AdaErrorRegressor(**short)
    one_fit = "one such fit", lambda: model.fit(data)
    yield "`cross_validate`, 2 folds", lambda: cross_validate(model, data, cv=2), *one_fit
    grid = {name: [value] for name, value in short.items()}
    yield (
        "`GridSearchCV`, the same",
        lambda: GridSearchCV(AdaErrorSVD, grid, cv=2).fit(data),
        *one_fit,
    )
    yield "`AdaErrorRegressor.fit`", lambda: regressor.fit(X, y), *one_fit
    yield (
        "  `predict`",
        lambda: regressor.predict(X),
        "`predict_many`",
        lambda: model.predict_many(*X.T),
    )
    yield (
        "`AdaErrorRanker.fit`",
        lambda: AdaErrorRanker(**short).fit(X),
        "`AdaErrorTopN.fit`",
        lambda: AdaErrorTopN(**short).fit(data),
    )
    yield "`ItemSelector.fit`", lambda: selector.fit(data), *one_fit
    scores = np.random.default_rng(0).random((data.n_items, 20))
    yield (
        "  `recommend`",
        lambda: selector.recommend({selector.items_[0]: 5}),
        "one list",
        lambda: np.argpartition(scores @ scores[0], -10),
    )
    if len(data) <= 10**6:  # Surprise's lists take minutes beyond that.
        dataset, svd = data.to_dataset(), surprise.SVD(**short)
        trainset, rows = dataset.build_full_trainset(), list(data)[: len(data) // 10]
        yield (
            "From a Surprise `Trainset`",
            lambda: model.fit(trainset),
            "`SVD`",
            lambda: svd.fit(trainset),
        )
        yield "  `test`, 10%", lambda: model.test(rows), "`SVD`", lambda: svd.test(rows)
        yield "  `predict`", lambda: model.predict(*rows[0]), "`SVD`", lambda: svd.predict(*rows[0])


def command_jobs(data: Ratings) -> Iterator[Job]:
    def python(line: str) -> Callable[[], object]:
        return lambda: subprocess.run(
            [sys.executable, *line.split()], check=True, capture_output=True
        )

    start = (
        "Python with pandas and Surprise",
        python("-c __import__('surprise');__import__('pandas')"),
    )
    user, item, _ = next(iter(data.take(np.arange(1))))
    yield "`import adaerror_surprise`", python("-c __import__('adaerror_surprise')"), *start
    for name, line in {
        "`adaerror --help`": "--help",
        "  `train`, one epoch": "train r.csv m.npz --set n_epochs=1",
        "  `recommend`, one user": f"recommend AdaErrorSVD.npz {user}",
        "  `recommend`, all to CSV": "recommend AdaErrorSVD.npz -o lists.csv",
        "  `predict`, all to CSV": "predict AdaErrorSVD.npz r.csv -o pairs.csv",
        "  `similar`": f"similar AdaErrorSVD.npz {item}",
        "  `explain`": f"explain AdaErrorSVD.npz {user} {item}",
        "  `forget`": f"forget AdaErrorSVD.npz {user} -o less.npz",
        "  `noise`": "noise AdaErrorSVD.npz",
        "  `onboard`": "onboard r.csv",
    }.items():
        yield name, python(f"-m adaerror_surprise {line}"), *start


def typical(job: Callable[[], object]) -> float:
    """Repeat a quick job, whose first call may fill a cache."""
    times = [timed(job)[1]]
    while (sum(times) < 0.4 and len(times) < 200) or (len(times) == 1 and times[0] < 4):
        times.append(timed(job)[1])
    return float(np.median(times[1:] or times))


def main(sizes: tuple[int, ...] = SIZES) -> None:
    cells: dict[tuple[Any, ...], list[str]] = defaultdict(list)
    for size in sizes:
        data = synthetic_ratings(size, *SHAPES[size], random_state=1)
        models = (model_jobs(data, kind) for kind in (AdaErrorSVD, AdaErrorTopN))
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for group, jobs in enumerate(
                [data_jobs(data), *models, shop_jobs(data), harness_jobs(data), command_jobs(data)]
            ):
                rivals: dict[str, float] = {}
                for n, (name, ours, rival, theirs) in enumerate(jobs):
                    time = typical(ours)
                    key = rival if rival == "Python with pandas and Surprise" else str(n)
                    rivals[key] = rivals.get(key) or typical(theirs)
                    cells[group, n, name, rival].append(
                        f"{duration(time)} ({float(f'{time / rivals[key]:.2g}'):g})"
                    )
    header("Job", "Beside", *(f"{size:,} ratings" for size in sizes))
    for (_, _, name, rival), texts in cells.items():
        row(name.replace("  ", "– "), rival, *texts, *[""] * (len(sizes) - len(texts)))
