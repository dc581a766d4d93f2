"""Tables out, as text, CSV or JSON."""

import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from ..persistence import replacing


def say(message: str) -> None:
    print(message, file=sys.stderr)


def _readable(table: pd.DataFrame) -> str:
    return "No rows." if table.empty else table.to_string(index=False, float_format="{:.4f}".format)


def emit(
    table: pd.DataFrame, options: Namespace, readable: Callable[[pd.DataFrame], str] = _readable
) -> None:
    form = options.format or Path(options.output or "").suffix.lower().lstrip(".")
    if form == "csv":
        text = _csv(table)
    elif form == "json":
        text = table.to_json(orient="records", force_ascii=False) + "\n"
    else:
        text = readable(table) + "\n"
    if options.output is None:
        sys.stdout.write(text)
        return
    with replacing(options.output) as file:
        file.write(text.encode())


def _csv(table: pd.DataFrame) -> str:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    formula = r"^(?![-+]?\d+(?:\.\d+)?$)(?=[-+=@\t\r])"
    for name in table.select_dtypes(exclude="number"):
        codes, distinct = pd.factorize(table[name], use_na_sentinel=False)
        safe = pd.Series(distinct, dtype=object).replace(formula, "'", regex=True)
        table = table.assign(**{name: safe.to_numpy()[codes]})
    return table.to_csv(index=False, lineterminator="\n")
