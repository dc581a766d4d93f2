"""Files into columns: what kind of file it is, and which library reads that."""

import bisect
import bz2
import contextlib
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.json

from ..columns import AUTO, EVERY, SAMPLE_ROWS, Columns, row_number
from ..frames import frame_columns
from ..reading import Options
from . import netflix
from .delimited import Body, Text, read_text
from .dialect import Dialect
from .header import choose_among, find_header, without_blank_end

# In characters. Blocks grow, so that a small file has some for each core too.
_FIRST_BLOCK, _BLOCK = 1 << 16, 1 << 24
_JSON = {".json", ".jsonl", ".ndjson"}
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class Layout(NamedTuple):
    """How a file is written, as far as the user has said."""

    sep: str | None = None
    quote: str | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    sheet: str | None = None


@contextlib.contextmanager
def open_table(
    path: Path, wanted: dict[str, Any], layout: Layout, options: Options
) -> Iterator[Columns]:
    """Read the wanted columns, which last until the context ends."""
    try:
        columns = _read(path, wanted, layout, options)
    except pa.ArrowException as error:
        raise ValueError(f"{path.name} cannot be read as a table. {str(error)[:300]}") from None
    pa.default_memory_pool().release_unused()
    yield columns
    columns.cells.clear()
    pa.default_memory_pool().release_unused()  # Arrow would keep more than the ratings take.


def read_titles(path: Path, layout: Layout, column: Any = AUTO) -> dict[str, str]:
    """Return each item's usual title: from columns that are named so, or else the first two."""
    with open_table(path, {"item": AUTO, "title": column}, layout, Options()) as columns:
        counts = pd.DataFrame(columns.cells).groupby(["item", "title"], observed=True).size()
    return {str(item): title for item, title in counts.sort_values(kind="stable").index}


def _read(path: Path, wanted: dict[str, Any], layout: Layout, options: Options) -> Columns:
    sources = netflix.files_in(path) if path.is_dir() else [path]
    if not sources or _ends_in(path, {".parquet", ".pq"}):
        from .parquet import open_dataset, parquet_columns  # It is slow to import.

        return parquet_columns(open_dataset(str(path)), wanted, path.name)
    if _ends_in(path, {".feather", ".arrow"}):
        return frame_columns(pa.ipc.open_file(pa.memory_map(str(path))).read_all(), wanted)
    if path.suffix.lower() in _SPREADSHEETS:
        return _read_sheet(path, wanted, layout)
    blocks = partial(_blocks, sources, layout.encoding)
    sample = next(blocks(), "")
    if _ends_in(path, _JSON) or re.match(r'\s*(\[\s*[\[{]|\{\s*")', sample):
        return _read_json(path, sample, wanted, layout.encoding)
    if EVERY not in wanted and netflix.is_netflix(sample):
        text = Text(lambda: map(netflix.squared, blocks()), path.name, Dialect(",", '"'))
        return netflix.spread_films(Body(text, netflix.PLACES, 3, options).read({}), wanted)
    text = Text(blocks, path.name, Dialect.of(sample, layout.sep, layout.quote))
    return read_text(text, wanted, layout.header, options, doubts_quotes=layout.quote is None)


def _ends_in(path: Path, endings: set[str]) -> bool:
    """An ending that names a compression may follow."""
    *_, before, last = "", "", *map(str.lower, path.suffixes)
    return last in endings or (before in endings and last in (*_OPENERS, ".gzip", ".snappy"))


def _open_zip(path: Path, mode: str, encoding: str) -> IO[Any]:
    with zipfile.ZipFile(path) as archive:
        names = [
            name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$|(^|/)\.", name)
        ]
        if len(names) != 1:
            raise ValueError(f"{path.name} must hold exactly one file. Unpack the one you want.")
        return io.TextIOWrapper(archive.open(names[0]), encoding)


_OPENERS: dict[str, Callable[..., IO[Any]]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def _blocks(sources: list[Path], encoding: str) -> Iterator[str]:
    """Yield the text in blocks of whole lines. The first is short, to be looked over."""
    size = _FIRST_BLOCK
    for path in sources:
        try:
            with _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as file:
                while block := file.read(size) + file.readline():
                    yield block.removeprefix("\ufeff") + "\n" * (block[-1] != "\n")
                    size = min(size * (8 if size < _BLOCK // 8 else 2), _BLOCK)
        except UnicodeError as error:
            raise ValueError(
                f"{path.name} is not {encoding} text ({error}). Give its encoding, such as "
                "encoding='cp1252' for Western European text from Windows, or 'utf-16'."
            ) from None
        except (
            EOFError,
            zlib.error,
            lzma.LZMAError,
            zipfile.BadZipFile,
            gzip.BadGzipFile,
        ) as error:
            raise ValueError(f"{path.name} cannot be unpacked: {error}") from None


def _read_json(path: Path, sample: str, wanted: dict[str, Any], encoding: str) -> Columns:
    first, _, rest = sample.strip().partition("\n")
    has_lines = first.rstrip().endswith("}") and first[0] == "{"
    text = "".join(_blocks([path], encoding))
    if has_lines and (rest or not re.search(r'":\s*[\[{]', first)):
        table = _json_lines(text.encode(), path.name)
    else:
        try:
            table = pd.DataFrame(json.loads(text), dtype=object)
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"{path.name} is not a JSON table: {str(error)[:300]}") from None
    columns = frame_columns(table, wanted)
    columns.locate = lambda row: f"{row_number(row)} of {path.name}"
    return columns


def _json_lines(text: bytes, file: str) -> pa.Table:
    def parse(size: int) -> pa.Table | pa.ArrowInvalid:
        lines = pa.BufferReader(pa.py_buffer(text)[: text.index(b"\n", size) + 1])
        try:
            return pyarrow.json.read_json(lines, pyarrow.json.ReadOptions(block_size=_BLOCK))
        except pa.ArrowInvalid as error:
            return error

    if isinstance(table := parse(len(text) - 1), pa.Table):
        return table
    # PyArrow names no line, so find the shortest start of the file that it refuses.
    sizes = range(text.index(b"{"), len(text))
    size = sizes[bisect.bisect(sizes, False, key=lambda n: isinstance(parse(n), Exception))]
    line = text.count(b"\n", 0, size) + 1
    raise ValueError(f"Line {line} of {file} does not fit a table. {str(table)[:200]}")


def _read_sheet(path: Path, wanted: dict[str, Any], layout: Layout) -> Columns:
    from python_calamine import CalamineError

    try:
        options = {"header": None, "dtype": object, "keep_default_na": False, "engine": "calamine"}
        sheets = pd.read_excel(path, [layout.sheet] if layout.sheet else None, **options)
    except CalamineError as error:
        raise ValueError(f"{path.name} cannot be read as a spreadsheet: {error}") from None
    widest = max(grid.shape[1] for grid in sheets.values())
    least = 1 if EVERY in wanted and widest == 1 else 2  # Other sheets of one column are notes.
    sheets = {name: grid for name, grid in sheets.items() if grid.shape[1] >= least}
    if len(sheets) != 1:
        found = f"has the sheets {list(sheets)}. Choose with sheet=" if sheets else "has no table"
        raise ValueError(f"{path.name} {found}.")
    (grid,) = sheets.values()
    grid = grid[(grid.fillna("") != "").any(axis=1)]
    head = grid[:SAMPLE_ROWS].fillna("").to_numpy()
    rows = [without_blank_end([str(cell).strip() for cell in row]) for row in head]
    header, first = find_header(rows, layout.header, path.name, wanted)
    if first == len(rows):
        raise ValueError(f"{path.name} has no rows of data.")
    chosen, names = choose_among(header, rows[first:], wanted)
    cells = {role: grid.iloc[first:, n] for role, n in chosen.items()}
    for role, column in cells.items():  # Ids become text, as from a text file.
        texts = column.fillna("").astype(str).str.strip()
        cells[role] = (texts if role not in ("rating", "timestamp", "event") else column).mask(
            texts == ""
        )
    return Columns(cells, names, lambda row: f"Row {grid.index[first + row] + 1} of {path.name}")
