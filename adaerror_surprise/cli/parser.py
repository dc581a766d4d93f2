"""The command line's grammar and help."""

import argparse
import importlib.metadata
from collections.abc import Callable
from typing import Any, NoReturn

from ..data.feedback import KINDS
from ..data.roles import ROLES
from . import commands, measuring, upkeep
from .output import FORMATS


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="adaerror", description="Train and use AdaError recommenders.")
    version = importlib.metadata.version("adaerror_surprise")
    parser.add_argument("--version", action="version", version=f"adaerror {version}")
    choices = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[..., None], *groups: Callable[..., None]) -> Callable[..., Any]:
        own = choices.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        own.set_defaults(run=run)
        own.add_argument("--encoding", default="utf-8", help="of input files (default: utf-8)")
        for group in groups:
            group(own)
        return own.add_argument

    add = command(measuring.compare, _reading, _writing)
    add("data", nargs="?", help="ml-100k, ml-1m or a ratings file (default: synthetic ratings)")
    add("--folds", type=int, help="cross-validate (default: one 90/10 split)")
    add("--seed", type=int, default=0, help="of the split and the models (default: 0)")

    add = command(measuring.evaluate, _training, _reading, _writing)
    add("-n", type=int, default=10, help="the length of a list (default: 10)")
    add("--test-size", metavar="SIZE", help="a share, or a duration such as 30D (default: 0.1)")
    add("--at", metavar="TIME", help="where the test begins")
    add("--threshold", type=float, help="the least value of a hit (default: the median rating)")

    command(commands.lists, _training, _listing, _rules, _titles, _reading, _writing)

    add = command(upkeep.train, _training, _reading)
    add("model", help="the file to write")
    add("--checkpoint", metavar="FILE", help="keep the fit's state here, and carry on from it")
    add("--serving-only", action="store_true", help="leave ratings and seen items out of the file")
    add("--no-lists", action="store_true", help="do not prepare a rating model's lists")

    add = command(upkeep.update, _changing_a_model, _reading)
    add("data", nargs="?", help="a file of new ratings or events")
    add("--item-features", metavar="FILE", help="new items, with the columns that training had")

    add = command(upkeep.forget, _changing_a_model)
    add("users", nargs="+", metavar="USER|FILE")

    add = command(commands.recommend, _using_a_model, _listing, _rules, _writing)
    add(
        "--history",
        nargs="+",
        action="extend",
        metavar="ITEM[=RATING]",
        help="recommend for a new user instead",
    )
    add("--feature", action="append", default=[], metavar="NAME=VALUE", help="of that new user")

    add = command(commands.explain, _using_a_model, _order, _writing)
    add("user")
    add("item")
    add("-n", type=int, default=10, help="rows to show, or 0 for all (default: 10)")

    add = command(commands.predict, _using_a_model, _reading, _writing)
    add("data", metavar="FILE|USER", help="a file of users and items, or one user")
    add("one_item", nargs="?", metavar="ITEM")
    add("--time", help="when that user rates that item")
    add("--std", action="store_true", help="add each estimate's standard deviation")

    add = command(commands.similar, _using_a_model, _rules, _writing)
    add("ids", nargs="+", metavar="ITEM")
    add("-n", type=int, default=10, help="neighbours of each (default: 10)")
    add("--users", action="store_true", help="the ids are users")

    add = command(commands.vectors, _using_a_model, _writing)
    add("--users", action="store_true", help="write the users' instead")
    add("--for-lists", action="store_true", help="those behind a rating model's default lists")

    add = command(commands.noise, _using_a_model, _writing)
    add("--by", choices=["user", "item"], help="sum the noise of each")
    add("-n", type=int, default=20, help="rows to show, or 0 for all (default: 20)")

    add = command(commands.onboard, _titles, _reading, _writing)
    add("data", help="ml-100k, ml-1m or a file of ratings or events")
    add("-n", type=int, default=10, help="items to ask about (default: 10)")
    add("--method", default="greedy", help="greedy, popular, lassonet, completed or imputed")
    add(
        "--candidates",
        nargs="+",
        action="extend",
        metavar="ITEM|FILE",
        help="(default: the 500 most rated)",
    )
    add("--seed", type=int, default=0, help="(default: 0)")
    return parser


def _training(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", help="ml-100k, ml-1m or a file of ratings or events")
    add("--task", choices=["ratings", "top-n"], help="(default: top-n for events and counts)")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="a model parameter")
    for side in ("item", "user"):
        add(f"--{side}-features", metavar="FILE", help=f"a table with a row for each {side}")
    add("--seed", type=int, default=0, help="(default: 0)")


def _listing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("users", nargs="*", metavar="USER|FILE", help="(default: everyone)")
    add("-n", type=int, default=10, help="items for each (default: 10)")
    add("--include-seen", action="store_true", help="also list what a user already has")
    _order(parser)


def _order(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--time", help="the moment to list for (default: the end of the data)")
    about = "the estimated rating alone; or for --history, what goes with it, without staples"
    parser.add_argument("--by", choices=["rating", "lift"], help=about)


def _rules(parser: argparse.ArgumentParser) -> None:
    about = "A file of candidates or exclusions has a column of items, and may have one of users."
    add = parser.add_argument_group("rules", about).add_argument
    for flag, does in (("--candidates", "the only items to list"), ("--exclude", "items to skip")):
        add(flag, nargs="+", action="extend", metavar="ITEM|FILE", help=does)
    add("--groups", metavar="FILE", help="a table of items and their groups, such as categories")
    add("--group", metavar="COLUMN", help="its column of groups, if it has several")
    add("--per-group", type=int, metavar="N", help="the most items of one group in a list")


def _changing_a_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a file from `adaerror train` or from `save`")
    parser.add_argument("-o", "--output", dest="to", metavar="FILE", help="(default: replace it)")


def _using_a_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a file from `adaerror train` or from `save`")
    _titles(parser)


def _titles(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--titles", metavar="FILE", help="a file with item ids and their titles")
    parser.add_argument("--title", metavar="COLUMN", help="its column of titles")


def _reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the data").add_argument
    for role in ROLES:
        add(f"--{role}", metavar="COLUMN", help=f"the {role} column's name, or position from 0")
    add("--no-ratings", action="store_true", help="ignore the column of ratings")
    add("--no-times", action="store_true", help="ignore the column of times")
    add("--no-event-types", action="store_true", help="ignore the column of event types")
    add("--kind", choices=KINDS, help="what the values are (default: by the column's name)")
    add("--rating-scale", nargs=2, type=float, metavar=("LOW", "HIGH"), help="(default: as found)")
    add("--weight", action="append", metavar="TYPE=NUMBER", help="of one event type")
    add("--dropna", action="store_true", help="skip rows with a blank id, value or time")
    add("--header", action=argparse.BooleanOptionalAction, help="the first row names the columns")
    add("--sep", help="the separator")
    add("--quote", metavar="MARK", help="the quote character, or '' for none")
    add("--sheet", help="the sheet of a spreadsheet")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, '.' or ','")
    add("--date-format", help="such as %%d/%%m/%%Y")
    add("--duplicates", metavar="RULE", help="last, first, mean, sum, max, keep or error")


def _writing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", metavar="FILE", help="(default: the screen)")
    add("--format", choices=FORMATS, help="(default: by the file's ending, or table)")
