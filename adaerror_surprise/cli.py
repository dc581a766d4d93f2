"""The `adaerror` command."""

import argparse
import sys
import time
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from surprise import SVD, Dataset, accuracy
from surprise.builtin_datasets import BUILTIN_DATASETS

from . import AdaErrorSVD, Ratings, synthetic_ratings


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="adaerror", description="AdaError recommenders.")
    commands = parser.add_subparsers(required=True)
    compare = commands.add_parser("compare", help="AdaErrorSVD beside Surprise's SVD")
    compare.add_argument("data", nargs="?", help="ml-100k, ml-1m or a file; synthetic if left out")
    compare.add_argument("--encoding", default="utf-8", help="of the file (default: utf-8)")
    compare.add_argument("--seed", type=int, default=0, help="of the split and the models")
    options = parser.parse_args(arguments)
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: print(
                f"note: {message}", file=sys.stderr
            )
            _compare(options)
    except (ValueError, OSError, LookupError) as error:
        print(f"adaerror: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _load(name: str | None, encoding: str) -> tuple[str, Ratings]:
    if name is None:
        return "Synthetic ratings (seeded; not a real data set)", synthetic_ratings()
    if name in BUILTIN_DATASETS and not Path(name).is_file():
        return name, Ratings.from_dataset(Dataset.load_builtin(name, prompt=False))
    return name, Ratings.from_file(name, encoding=encoding)


def _compare(options: argparse.Namespace) -> None:
    label, data = _load(options.data, options.encoding)
    rows = np.random.default_rng(options.seed).permutation(len(data))
    trainset, testset = (
        data.take(rows[len(rows) // 10 :]).to_trainset(),
        list(data.take(rows[: len(rows) // 10])),
    )
    print(f"{label}: {len(data):,} ratings")
    for model in (AdaErrorSVD(random_state=options.seed), SVD(random_state=options.seed)):
        started = time.perf_counter()
        model.fit(trainset)
        seconds = time.perf_counter() - started
        predictions = model.test(testset)
        rmse, mae = accuracy.rmse(predictions, False), accuracy.mae(predictions, False)
        print(f"{type(model).__name__:<12} RMSE {rmse:.4f}  MAE {mae:.4f}  fit {seconds:.2f} s")
