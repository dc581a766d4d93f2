"""Tables out, as text, CSV, TSV, JSON or Parquet."""

import contextlib
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ..chunks import chunks
from ..data.columns import places_and_values
from ..data.ids import is_mixed
from ..persistence import is_model_file, replacing

FORMATS = ("table", "csv", "tsv", "json", "jsonl", "parquet")

_ENDINGS = {"pq": "parquet", "ndjson": "jsonl", "tab": "tsv"}
_NOT_WRITTEN = "xlsx xls ods feather arrow npz pkl html xml gz bz2 xz zip zst"
_FORMULA = r"^(?![-+]?\d+(?:\.\d+)?$)(?=[-+=@\t\r])"


def check_writable(output: str | None, *inputs: str | None) -> None:
    """Fail before the work is done, and never overwrite an input."""
    if output is None:
        return
    target = Path(output).expanduser().resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise ValueError(f"Cannot write {output}: it is a folder, or its folder does not exist.")
    for source in (Path(name).expanduser().resolve() for name in inputs if name):
        if (
            target.is_file()
            and source.exists()
            and (target.samefile(source) or source in target.parents)
        ):
            raise ValueError(f"{output} is also an input, and would be overwritten.")


def check_output(options: Namespace) -> None:
    """Refuse a table that cannot be written, or that would replace a model."""
    format_of(options)
    if options.output and is_model_file(Path(options.output).expanduser()):
        raise ValueError(f"{options.output} is a model file, and would be overwritten.")


def format_of(options: Namespace) -> str:
    ending = Path(options.output or "").suffix.lower().lstrip(".")
    if options.format is None and ending in _NOT_WRITTEN.split():
        raise ValueError(f"Cannot write .{ending} files. Choose from: {', '.join(FORMATS[1:])}.")
    form = options.format or _ENDINGS.get(ending, ending)
    if form == "parquet" and options.output is None:
        raise ValueError("Parquet needs a file: give -o.")
    return form if form in FORMATS else "table"


def _readable(table: pd.DataFrame) -> str:
    table = table.fillna({name: "" for name in table if table[name].dtype == object})
    return "No rows." if table.empty else table.to_string(index=False, float_format="{:.4f}".format)


def emit(
    table: pd.DataFrame, options: Namespace, readable: Callable[[pd.DataFrame], str] = _readable
) -> None:
    form = format_of(options)
    with contextlib.nullcontext() if options.output is None else replacing(options.output) as file:

        def write(text: str) -> object:
            return sys.stdout.write(text) if file is None else file.write(text.encode())

        if form == "parquet":
            mixed = {name: "string" for name in table if is_mixed(table[name])}
            table.astype(mixed).to_parquet(file, index=False)
        elif form in ("csv", "tsv"):
            _write_delimited(table, "," if form == "csv" else "\t", write)
        elif form == "table":
            write(readable(table) + "\n")
        else:
            text = table.to_json(orient="records", force_ascii=False, lines=form == "jsonl")
            write(text.rstrip("\n") + "\n")


def _write_delimited(table: pd.DataFrame, sep: str, write: Callable[[str], object]) -> None:
    """PyArrow joins the cells, several times faster than pandas. Its own writer quotes all text."""
    import pyarrow.compute as pc  # It is slow to import.

    write(sep.join(table.columns) + "\n")
    columns = [_cells(table[name], sep) for name in table]
    for rows in chunks(len(table)):
        cells = (column[rows].cast(pa.string()) for column in columns)
        lines = pc.binary_join_element_wise(*cells, sep, null_handling="replace")
        write(
            pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_py() + "\n"
        )


def _cells(column: pd.Series, sep: str) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if column.dtype.kind in "iuf":
        return pa.array(column.to_numpy(), from_pandas=True)
    codes, distinct = places_and_values(column)
    texts = pd.Series(map(str, distinct), dtype=object).replace(_FORMULA, "'", regex=True)
    quoted = '"' + texts.str.replace('"', '""') + '"'
    texts = texts.mask(texts.str.contains(f'[{sep}"\r\n]'), quoted)
    return pa.DictionaryArray.from_arrays(codes, pa.array(texts, pa.string()), mask=codes < 0)
