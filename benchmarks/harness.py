"""Cross-validation and loading beside Surprise's own."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from surprise import SVD, AlgoBase, Dataset, Reader
from surprise.model_selection import cross_validate as stock

from adaerror_surprise import AdaErrorSVD, Ratings, synthetic_ratings
from adaerror_surprise.model_selection import KFold, cross_validate

from .common import header, race, row, seconds


class LearnsNothing(AlgoBase):
    def estimate(self, u: object, i: object) -> float:
        return 3.0


def main() -> None:
    data = Dataset.load_builtin("ml-1m", prompt=False)
    header("Job", "Ours", "Peer", "Ratio")
    jobs = {
        "Our `cross_validate(AdaErrorSVD())`": partial(cross_validate, AdaErrorSVD(), data),
        "Stock `cross_validate(AdaErrorSVD())`": partial(stock, AdaErrorSVD(), data),
        "The same with our `cv=KFold()`": partial(stock, AdaErrorSVD(), data, cv=KFold()),
    }
    *times, theirs = seconds(*jobs.values(), partial(stock, SVD(), data), repeats=1)
    for job, ours in zip(jobs, times, strict=True):
        row(job, f"{ours:.1f} s", f"stock with SVD {theirs:.1f} s", f"{theirs / ours:.1f}x")
    ours, theirs = (partial(harness, LearnsNothing(), data) for harness in (cross_validate, stock))
    race("Our harness, a model that learns nothing", ours, "stock", theirs, repeats=1)

    frame = synthetic_ratings(10_000_000, 72_000, 10_000).to_frame()
    frame["timestamp"] = np.random.default_rng(0).integers(8 * 10**8, 16 * 10**8, len(frame))
    reader = Reader(line_format="user item rating timestamp", sep=",", skip_lines=1)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "ratings.csv"), index=False)
        ours, theirs = (
            partial(Ratings.from_file, path),
            partial(Dataset.load_from_file, path, reader),
        )
        held = ours()
        race("Loading 10M ratings from CSV", ours, "`load_from_file`", theirs, repeats=1)
    size = sum(column.nbytes for column in held.log.columns().values())
    size += sum(
        ids.ids.nbytes + sum(map(str.__sizeof__, ids.ids)) for ids in (held.users, held.items)
    )
    print(f"\nThe loaded Ratings holds {size / len(held):.1f} bytes a rating.")
