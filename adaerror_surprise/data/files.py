"""Files into tables. DuckDB finds the separator and the quoting, and splits the fields."""

import bz2
import contextlib
import csv
import gzip
import itertools
import lzma
import re
import shutil
import tempfile
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, NamedTuple

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..threads import thread_count
from . import netflix
from .columns import Locate, choose_columns, role_of, row_number

_SAMPLE_ROWS = 500
_BATCH_ROWS = 3_000_000

Table = tuple[dict[str, Any], Locate]  # Columns by role, and where a row came from.


class _Dialect(NamedTuple):
    delim: str
    quote: str
    escape: str


@contextlib.contextmanager
def open_table(
    path: Path, wanted: dict[str, Any], sep: str | None, header: bool | None, encoding: str
) -> Iterator[Table]:
    """Read the wanted columns. They last, and rows can be located, until the context ends."""
    with _read_table(path, wanted, sep, header, encoding) as (columns, locate):
        pa.default_memory_pool().release_unused()
        yield columns, locate
    columns.clear()
    pa.default_memory_pool().release_unused()  # Arrow would keep more than the ratings take.


@contextlib.contextmanager
def _read_table(
    path: Path, wanted: dict[str, Any], sep: str | None, header: bool | None, encoding: str
) -> Iterator[Table]:
    sources = netflix.files_in(path) if path.is_dir() else [path]
    if not sources or path.suffix.lower() in (".parquet", ".pq"):
        yield _read_parquet(path, wanted)
        return
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        text = Path(folder, "table.txt")
        for source in sources:
            _append_as_utf8(source, text, encoding)
        try:
            table = _TextTable(text, path.name, sep, database).read(wanted, header)
        except (duckdb.Error, csv.Error, OSError) as error:
            cause = " ".join(str(error).split("Possible")[0].split()).replace(str(text), path.name)
            raise ValueError(f"{path.name} cannot be read as a table. {cause[:400]}") from None
        yield table


def read_titles(path: Path, encoding: str) -> dict[str, str]:
    """Return the second column by the first. A header is harmless, so none is looked for."""
    wanted = {"user": 0, "item": 1, "rating": None, "timestamp": None}
    with open_table(path, wanted, None, False, encoding) as (columns, _):
        return dict(zip(map(str, columns["user"]), columns["item"], strict=True))


def _read_parquet(path: Path, wanted: dict[str, Any]) -> Table:
    dataset = pq.ParquetDataset(path)
    if not dataset.files:
        raise ValueError(f"{path} holds neither Parquet files nor the Netflix Prize's.")
    names = [
        name for name in dataset.schema.names if not re.fullmatch("__.*(index|level).*__", name)
    ]
    chosen = {role: names[n] for role, n in choose_columns(names, wanted).items()}
    table = dataset.read(list(chosen.values()))
    columns = {role: table[name].to_pandas() for role, name in chosen.items()}
    return columns, lambda row: f"{row_number(row)} of {path.name}"


def _open_zip(path: Path, mode: str, encoding: str) -> IO[Any]:
    members = list(zipfile.Path(path).iterdir())
    if len(members) != 1 or not members[0].is_file():
        raise ValueError(f"{path.name} must hold exactly one file. Unpack the one you want.")
    return members[0].open("r", encoding=encoding)


_OPENERS: dict[str, Callable[..., IO[Any]]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def _append_as_utf8(path: Path, copy: Path, encoding: str) -> None:
    """DuckDB reads few encodings and compressions, and takes some file names for patterns."""
    opener = _OPENERS.get(path.suffix.lower(), open)
    try:
        with (
            opener(path, "rt", encoding=encoding) as source,
            copy.open("a", encoding="utf-8") as to,
        ):
            to.write(source.read(1).removeprefix("\ufeff"))
            shutil.copyfileobj(source, to, 1 << 18)
            to.write("\n")
    except UnicodeError as error:
        raise ValueError(
            f"{path.name} is not {encoding} text ({error}). Give its encoding, such as "
            "encoding='latin-1' or 'utf-16'."
        ) from None
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile) as error:
        raise ValueError(f"{path.name} cannot be unpacked: {error}") from None


class _TextTable:
    def __init__(
        self, path: Path, name: str, sep: str | None, database: duckdb.DuckDBPyConnection
    ) -> None:
        self._path, self._name, self._database = path, name, database
        with path.open(encoding="utf-8") as lines:
            sample = list(itertools.islice(filter(str.strip, lines), _SAMPLE_ROWS))
        if not sample:
            raise ValueError(f"{name} is empty.")
        if sep is None and sum("::" in line for line in sample) > len(sample) / 2:
            sep = "::"
        self._is_netflix = netflix.is_netflix(sample)
        sep = "," if self._is_netflix else sep
        # A title can hide the separator from DuckDB, and it never guesses spaces.
        middle = min(len(sample) // 2, 20)
        for guess, skip in ((sep, 0), (sep, middle), (sep or " ", middle)):
            self._dialect, width = self._sniff(guess, skip)
            if width > 1:
                break

    def read(self, wanted: dict[str, Any], header: bool | None) -> Table:
        if self._is_netflix:
            columns = self._fetch({"user": 0, "rating": 1, "timestamp": 2}, 3, 0, self._locator(0))
            return netflix.spread_films(columns, wanted, self._locator(0))
        head = list(itertools.islice(self._records(), _SAMPLE_ROWS))
        names, first = self._find_header(head, header)
        body = [cells for _, _, cells in head[first:]]
        # Doubled separators and empty margins make columns that hold nothing.
        places = [n for n in range(len(names)) if names[n] or any(any(r[n : n + 1]) for r in body)]
        labels: list[Any] = [names[n] for n in places] if any(names) else list(range(len(places)))
        chosen = {role: places[n] for role, n in choose_columns(labels, wanted).items()}
        lines_above = head[first - 1][1] if first else 0
        locate = self._locator(first)
        return self._fetch(chosen, len(names), lines_above, locate), locate

    def _locator(self, rows_above: int) -> Locate:
        def locate(row: int) -> str:
            line, _, _ = next(itertools.islice(self._records(), rows_above + row, None))
            return f"Line {line} of {self._name}"

        return locate

    def _sniff(self, sep: str | None, skip: int) -> tuple[_Dialect, int]:
        options = f", skip = {skip}" + ("" if sep is None else ", delim = $sep")
        *found, columns = self._database.execute(
            "SELECT Delimiter, Quote, Escape, Columns FROM sniff_csv($path, ignore_errors = true, "
            f"comment = '', all_varchar = true, sample_size = 2048{options})",
            {"path": str(self._path), **({} if sep is None else {"sep": sep})},
        ).fetchall()[0]
        delim, quote, escape = (part.replace("(empty)", "") for part in found)
        # Quotes may first appear after the sample.
        return _Dialect(delim, quote or '"', escape or quote or '"'), len(columns)

    def _records(self) -> Iterator[tuple[int, int, list[str]]]:
        """Yield the first line, last line and cells of each row that holds anything."""
        delim, quote, escape = self._dialect
        with self._path.open(encoding="utf-8") as file:
            lines = (line.replace(delim, "\x1f") for line in file)
            escapechar = None if escape == quote else escape
            reader = csv.reader(lines, delimiter="\x1f", quotechar=quote, escapechar=escapechar)
            start = 1
            for raw in reader:
                cells = [cell.replace("\x1f", delim).strip() for cell in raw]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield start, reader.line_num, cells
                start = reader.line_num + 1

    def _find_header(
        self, head: list[tuple[int, int, list[str]]], header: bool | None
    ) -> tuple[list[str], int]:
        """Return the names, blank if there are none, and the number of rows above the data.

        DuckDB's own guess drops a first row that is faulty or all text, and says nothing.
        """
        rows = [cells for _, _, cells in head]
        width = max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1], default=(0,))[0]
        if width < 2:
            raise ValueError(
                f"{self._name} has fewer than two columns. Give sep= if its separator is unusual."
            )
        titles = len(list(itertools.takewhile(_is_title, rows)))
        top = next(n for n, row in enumerate(rows) if len(row) >= width)
        named = [n for n, row in enumerate(rows[:20]) if len(set(map(role_of, row)) - {None}) > 1]
        top = named[0] if named else top
        if header is None:
            header = bool(named) or _is_header(rows[top], rows[top + 1 :], self._name)
        if header:
            return rows[top] + [""] * (width - len(rows[top])), top + 1
        return [""] * width, titles

    def _fetch(
        self, chosen: dict[str, int], width: int, lines_above: int, locate: Locate
    ) -> dict[str, Any]:
        # One spare column catches rows that are too long, as a decimal comma makes them.
        cells = [f"c{n}" for n in range(width + 1)]
        filled = " OR ".join(f"trim({cell}, ' \t') <> ''" for cell in cells)
        selected = ", ".join(f"{cells[n]} AS {role}_" for role, n in chosen.items())
        batches = self._database.sql(
            f"SELECT {selected}, coalesce(trim({cells[-1]}) <> '', false) AS long FROM read_csv("
            "$path, auto_detect = false, header = false, null_padding = true, strict_mode = false, "
            "parallel = $parallel, delim = $delim, quote = $quote, escape = $escape, skip = $skip, "
            f"columns = $columns) WHERE c0 > ' ~' OR {filled}",
            params={
                "path": str(self._path),
                "parallel": not self._has_quotes(),
                "skip": lines_above,
                "columns": dict.fromkeys(cells, "VARCHAR"),
                **self._dialect._asdict(),
            },
        ).to_arrow_reader(_BATCH_ROWS)
        parts: dict[str, list[pa.Array]] = {role: [] for role in chosen}
        n_rows = 0
        with ThreadPoolExecutor(thread_count(None)) as pool:
            for piece in _pieces(batches):
                if (row := pc.index(piece["long"], True).as_py()) >= 0:
                    raise ValueError(f"{locate(n_rows + row)} has more than {width} fields.")
                n_rows += len(piece)
                shrunk = pool.map(_shrink, piece.columns[:-1], parts)
                for column, part in zip(parts.values(), shrunk, strict=True):
                    column.append(part)
            if n_rows == 0:
                raise ValueError(f"{self._name} has no rows of data.")
            return dict(zip(parts, pool.map(_join, parts.values()), strict=True))

    def _has_quotes(self) -> bool:
        """DuckDB cannot pad rows in parallel if a quoted field might span lines."""
        with self._path.open("rb") as file:
            blocks = iter(lambda: file.read(1 << 20), b"")
            return any(self._dialect.quote.encode() in block for block in blocks)


def _is_number(cell: str) -> bool:
    return cell.lstrip("+-").replace(",", "").replace(".", "").isdecimal()


def _is_title(row: list[str]) -> bool:
    return len(row) == 1 and not _is_number(row[0])


def _is_header(row: list[str], below: list[list[str]], name: str) -> bool:
    repeats = any(a == b != "" for other in below for a, b in zip(row, other, strict=False))
    if repeats or any(map(_is_number, row)) or not below:
        return False
    if any(map(_is_number, below[0])):
        return True
    warnings.warn(
        f"The first row of {name}, {row}, was read as data. Give header=True if it names the "
        "columns, or header=False if it does not.",
        stacklevel=2,
    )
    return False


def _pieces(batches: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """Gather DuckDB's small batches, since each piece repeats the work of listing its ids."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= _BATCH_ROWS:
            yield pa.Table.from_batches(held)
            held = []
    if held:
        yield pa.Table.from_batches(held)


def _shrink(texts: pa.ChunkedArray, role: str) -> pa.Array:
    """Text takes several times the memory of numbers or of a dictionary."""
    if role == "timestamp":
        with contextlib.suppress(pa.ArrowInvalid):
            return texts.cast(pa.int64()).combine_chunks()
    return texts.dictionary_encode().combine_chunks()


def _join(parts: list[pa.Array]) -> Any:
    if all(part.type == pa.int64() for part in parts):
        return pa.chunked_array(parts).to_numpy()
    encoded = [
        p.cast(pa.string()).dictionary_encode() if p.type == pa.int64() else p for p in parts
    ]
    pieces = pa.chunked_array(encoded).unify_dictionaries().chunks
    trimmed = pc.utf8_trim_whitespace(pieces[0].dictionary)
    labels = pc.if_else(pc.equal(trimmed, ""), None, trimmed).dictionary_encode()
    relabel = np.append(labels.indices.fill_null(-1).to_numpy(), np.int32(-1))
    codes = np.empty(sum(map(len, pieces)), np.int32)
    for piece, own in zip(pieces, np.split(codes, np.cumsum([*map(len, pieces)])), strict=False):
        relabel.take(piece.indices.fill_null(-1).to_numpy(), out=own, mode="wrap")
    return pd.Categorical.from_codes(codes, pd.Index(labels.dictionary.to_pandas()), validate=False)
