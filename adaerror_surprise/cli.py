"""The `adaerror` command."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from surprise import SVD, Dataset
from surprise.builtin_datasets import BUILTIN_DATASETS

from . import AdaErrorSVD, Ratings, synthetic_ratings
from .model_selection.comparison import compare, format_comparison
from .model_selection.splitters import KFold, ShuffleSplit


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: _say(f"note: {message}")
            _compare(options)
    except (ValueError, OSError, LookupError) as error:
        _say(f"adaerror: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="adaerror", description="AdaError recommenders.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    summary = "print AdaErrorSVD's RMSE, MAE and fit time beside those of Surprise's SVD"
    command = commands.add_parser("compare", help=summary, description=summary)
    add = command.add_argument
    add("data", nargs="?", help="ml-100k, ml-1m or a ratings file (default: synthetic ratings)")
    add("--folds", type=int, help="cross-validate (default: one 90/10 split)")
    add("--seed", type=int, default=0, help="of the split and the models (default: 0)")
    add = command.add_argument_group("reading a file").add_argument
    for role in ("user", "item", "rating"):
        add(f"--{role}", metavar="COLUMN", help=f"the {role} column's name, or position from 0")
    add("--sep", help="the separator")
    add("--decimal", choices=".,", metavar="MARK", help="the decimal mark, '.' or ','")
    add("--encoding", help="such as latin-1 (default: utf-8)")
    add("--date-format", help="such as %%d/%%m/%%Y")
    add("--no-times", action="store_true", help="ignore the column of times")
    return parser


def _load(options: argparse.Namespace) -> tuple[str, Ratings]:
    name = options.data
    if name is None:
        return "Synthetic ratings (seeded; not a real data set)", synthetic_ratings()
    if name in BUILTIN_DATASETS and not Path(name).is_file():
        try:
            return name, Ratings.from_dataset(Dataset.load_builtin(name, prompt=False))
        except OSError as error:
            raise OSError(f"{name} is not on this machine and did not download: {error}") from None
    roles, others = ("user", "item", "rating"), ("sep", "decimal", "encoding", "date_format")
    given = {key: value for key in roles + others if (value := getattr(options, key)) is not None}
    given |= {key: int(given[key]) for key in roles if given.get(key, "").isdecimal()}
    if options.no_times:
        given["timestamp"] = None
    return name, Ratings.from_file(name, **given)


def _compare(options: argparse.Namespace) -> None:
    label, data = _load(options)
    seed = options.seed
    cv = ShuffleSplit(1, 0.1, None, seed) if options.folds is None else KFold(options.folds, seed)
    method = "one 90/10 split" if options.folds is None else f"{options.folds} folds"
    print(
        f"{label}: {len(data):,} ratings, {data.n_users:,} users, {data.n_items:,} items; {method}",
        flush=True,
    )
    models = [AdaErrorSVD(random_state=seed), SVD(random_state=seed)]
    if sys.stderr.isatty():
        compare(models, data, cv=cv, verbose=True)
    else:
        print(format_comparison(compare(models, data, cv=cv)))
