"""Tables out, as text, CSV or JSON."""

import codecs
import contextlib
import re
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from ..data.columns import places_and_values
from ..persistence import replacing

# The readers' messages name Python's arguments.
_NAMES = "user|item|rating|timestamp|event|kind|sep|quote|sheet|decimal|encoding|duplicates"
_FLAGS = {
    r"rating=None": "--no-ratings",
    r"timestamp=None": "--no-times",
    r"event=None": "--no-event-types",
    r"header=False": "--no-header",
    r"(header|dropna)=True": r"--\1",
    r"weights=\{'purchase[^}]*\}": "--weight purchase=1 --weight return=-1",
    r"weights=": "--weight",
    r"date_format=": "--date-format",
    rf"({_NAMES})=(?=[ ,.]|$)": r"--\1",
    rf"({_NAMES})=": r"--\1 ",
}


def with_flags(message: str) -> str:
    for argument, flag in _FLAGS.items():
        message = re.sub(rf"(?<![-\w]){argument}", flag, message)
    return message


def say(message: str) -> None:
    print(message, file=sys.stderr)


def _readable(table: pd.DataFrame) -> str:
    return "No rows." if table.empty else table.to_string(index=False, float_format="{:.4f}".format)


def emit(
    table: pd.DataFrame, options: Namespace, readable: Callable[[pd.DataFrame], str] = _readable
) -> None:
    form = options.format or Path(options.output or "").suffix.lower().lstrip(".")
    with _opened(options.output) as file:
        if form == "csv":
            _write_csv(table, file)
        elif form == "json":
            file.write(table.to_json(orient="records", force_ascii=False) + "\n")
        else:
            file.write(readable(table) + "\n")


@contextlib.contextmanager
def _opened(output: str | None) -> Iterator[IO[str]]:
    if output is None:
        yield sys.stdout
        return
    with replacing(output) as file:
        yield codecs.getwriter("utf-8")(file)  # type: ignore[misc]


def _write_csv(table: pd.DataFrame, file: IO[str]) -> None:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    import duckdb  # It is slow to import, and writes several times faster than pandas.

    formula = r"^(?![-+]?\d+(?:\.\d+)?$)(?=[-+=@\t\r])"
    for name in table.select_dtypes(exclude="number"):
        codes, distinct = places_and_values(table[name])
        safe = pd.Series(map(str, distinct), dtype=object).replace(formula, "'", regex=True)
        texts = pa.array(safe.mask(safe == ""), pa.string())
        cells = pa.DictionaryArray.from_arrays(codes, texts, mask=codes < 0)
        table = table.assign(**{name: pd.arrays.ArrowExtensionArray(cells)})
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        database.from_arrow(pa.Table.from_pandas(table, preserve_index=False)).to_csv(
            f"{folder}/t.csv"
        )
        with open(f"{folder}/t.csv", encoding="utf-8", newline="") as written:
            shutil.copyfileobj(written, file, 1 << 18)
