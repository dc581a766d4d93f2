"""Delimited text into columns. PyArrow parses it, a block at a time and on all cores."""

import collections
import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...threads import Threads, thread_count
from ..columns import SAMPLE_ROWS, Columns, is_number
from ..reading import Options
from .dialect import STAND_IN, Dialect
from .header import Row, choose_among, find_header, without_blank_end

_LABELS = pa.dictionary(pa.int32(), pa.string())  # Several times smaller than text.
# What times may be read as, and what they are then kept as.
_DATES = pa.timestamp("us")
_TIME_TYPES = {pa.int64(): pa.int64(), _DATES: _DATES, pa.timestamp("us", "UTC"): _DATES}
_LONGEST_RECORD = 1 << 24  # A quote that is still open after so many bytes is a stray one.
_QUOTE_ADVICE = "Mend that line, or give quote='' if quotes mean nothing in this file."


@dataclass(frozen=True)
class Text:
    """A file's records, from some line on."""

    blocks: Callable[[], Iterator[str]]  # Reads the file afresh, in blocks of whole lines.
    name: str
    dialect: Dialect
    lines_above: int = 0

    def runs(self) -> Iterator[tuple[bytes, Dialect, bool]]:
        """Yield runs of whole records with True; and with False the text from a bad quote on."""
        rest, to_skip = b"", self.lines_above
        plain, escaped = self.dialect, self.dialect._replace(has_escapes=True)
        for block in self.blocks():
            *skipped, block = block.split("\n", to_skip)
            to_skip -= len(skipped)
            text = rest + plain.prepared(block).encode() if block else rest
            size, dialect = plain.whole_records(text), plain
            if size < len(text) and (further := escaped.whole_records(text)) > size:
                size, dialect = further, escaped
            if size:
                yield text[:size], dialect, True
            if len(rest := text[size:]) > _LONGEST_RECORD:
                break
        if rest:
            yield rest, plain, False

    def records(self) -> Iterator[tuple[int, str, bool]]:
        """Yield each record that holds anything: its line, its text, and whether all is well."""
        line = self.lines_above + 1
        for text, dialect, is_whole in self.runs():
            for record in dialect.records(text.decode()):
                if not dialect.is_blank(record):
                    yield line, record, is_whole
                line += record.count("\n")

    def refuse(self, is_at_fault: Callable[[str, bool], object], complaint: str) -> NoReturn:
        line = next(line for line, *record in self.records() if is_at_fault(*record))  # type: ignore[arg-type]
        raise ValueError(f"Line {line} of {self.name} {complaint}") from None


def read_text(
    text: Text, wanted: dict[str, Any], header: bool | None, options: Options, doubts_quotes: bool
) -> Columns:
    head = list(itertools.islice(text.records(), SAMPLE_ROWS))
    if not head:
        raise ValueError(f"{text.name} is empty.")
    rows, widths = text.dialect.cells([record for _, record, _ in head])
    rows = [without_blank_end(row) for row in rows]
    names, first = find_header(rows, header, text.name, wanted)
    if first == len(rows):
        raise ValueError(f"{text.name} has no rows of data.")
    body, width = rows[first:], max(widths[first:], key=widths[first:].count)
    is_quoted = head[first][1].startswith('"')
    counts_up = [row[0] for row in body] == [str(n + 1) for n in range(len(body))]
    if (
        names is not None
        and counts_up
        and is_quoted
        and {len(row) for row in body} == {len(names) + 1}
    ):
        names = ["", *names]  # R's write.table gives its row numbers no name.
    # A header and its rows may differ in width only by blank fields at the end.
    if names is not None and not max(map(len, body)) <= len(names) <= width:
        width = widths[first - 1]
    chosen, labels = choose_among(names, [row[:width] for row in body], wanted)
    below = replace(text, lines_above=head[first][0] - 1)
    row_like = _pattern_of(body[0], width, text.dialect) if doubts_quotes else None
    return Body(below, chosen, width, options, row_like).read(labels)


def _pattern_of(row: Row, width: int, dialect: Dialect) -> str | None:
    """Return a pattern for lines that have numbers where this row has."""
    sep = f"\\x{ord(dialect.delimiter):02x}"
    numeric = [n < len(row) and is_number(row[n]) for n in range(width)]
    if not (any(numeric) or dialect.sep == "\t"):
        return None
    cells = [r"-?\d[\d.]*" if is_numeric else f"[^{sep}\\n]*" for is_numeric in numeric]
    return f"(?m)^{sep.join(cells)}" + "$" * numeric[-1]


@dataclass
class Body:
    """The rows of a table, each of which is read or named in an error."""

    text: Text
    places: dict[str, int]  # By role.
    width: int
    options: Options
    row_like: str | None = None  # Lines that match this must not lie within quotes.
    _skipped: list[str] = field(default_factory=list)  # Rows that end before a needed field.

    def read(self, names: dict[str, Any]) -> Columns:
        parts: list[dict[str, pa.Array]] = []
        with Threads(1 + (n_helpers := thread_count(None))) as threads:  # This one reads.
            running: collections.deque[Future[dict[str, pa.Array]]] = collections.deque()
            for run in self.text.runs():
                running.append(threads.submit(self._parse, *run))
                if len(running) > n_helpers:
                    parts.append(running.popleft().result())
            parts += [future.result() for future in running]
            joining = {
                r: threads.submit(self._join, [p.pop(r) for p in parts]) for r in self.places
            }
            cells = {role: future.result() for role, future in joining.items()}
        if len(next(iter(cells.values()))) == 0:
            raise ValueError(f"{self.text.name} has no rows of data.")
        return Columns(cells, names, self._locate, len(self._skipped))

    def _locate(self, row: int) -> str:
        skipped = set(self._skipped)
        lines = (line for line, record, _ in self.text.records() if record[:-1] not in skipped)
        return f"Line {next(itertools.islice(lines, row, None))} of {self.text.name}"

    def _parse(self, text: bytes, dialect: Dialect, is_whole: bool) -> dict[str, pa.Array]:
        if not is_whole:
            complaint = f"has a quote that is not closed at the end of a field. {_QUOTE_ADVICE}"
            self.text.refuse(lambda _, is_whole: not is_whole, complaint)
        types = {n: pa.string() if r == "timestamp" else _LABELS for r, n in self.places.items()}
        table = self._table(text, dialect, types, self._skipped)
        self._refuse_swallowed_rows(text, dialect, len(table))
        columns = dict(zip(self.places, table.columns, strict=True))
        if all(_has_blank(columns[role]) for role in columns.keys() & {"user", "item"}):
            # Only the other fields tell an empty row from one that lacks its ids.
            whole = self._table(text, dialect, dict.fromkeys(range(self.width), pa.string()), [])
            lengths = sum(pc.utf8_length(pc.utf8_trim_whitespace(c)).to_numpy() for c in whole)
            columns = {role: column.filter(lengths > 0) for role, column in columns.items()}
        arrays = {role: column.combine_chunks() for role, column in columns.items()}
        if "timestamp" in arrays:
            arrays["timestamp"] = self._shrunk(arrays["timestamp"])
        return arrays

    def _table(
        self, text: bytes, dialect: Dialect, types: dict[int, Any], skipped: list[str]
    ) -> pa.Table:
        misfits = []

        def judge(row: Any) -> str:
            if self.options.dropna and row.actual_columns <= max(self.places.values()):
                skipped.extend([] if dialect.is_blank(row.text) else [row.text])
            elif not dialect.is_blank(row.text):
                misfits.append(row)
            return "error" if misfits else "skip"

        try:
            return dialect.parse(text, self.width, types, judge)
        except pa.ArrowInvalid:
            if not misfits:
                raise
        count, lacking = misfits[0].actual_columns, self.places.items()
        complaint = (
            f"has more than {self.width} fields. A separator within a field needs quotes around "
            "it, and a column of row numbers needs a name."
        )
        if count < self.width:
            role = next((f", and so no {role}" for role, n in lacking if n >= count), "")
            complaint = f"has only {count} of {self.width} fields{role}."
        self.text.refuse(lambda record, _: record[:-1] == misfits[0].text, complaint)

    def _refuse_swallowed_rows(self, text: bytes, dialect: Dialect, n_rows: int) -> None:
        """Two stray quotes can pair up, and make one field of all the rows between them."""
        if self.row_like is None or not dialect.is_quoted(text) or text.count(b"\n") == n_rows:
            return
        pattern = re.compile(self.row_like)
        if pc.count_substring_regex(pa.array([text], pa.large_binary()), self.row_like)[0].as_py():
            spanning = (r for r in dialect.records(text.decode()) if r.count("\n") > 1)
            if found := next((r for r in spanning if len(pattern.findall(r)) > 1), None):
                complaint = f"opens a quote that takes in the rows below it. {_QUOTE_ADVICE}"
                meant = f"If they are one field, give quote={dialect.quote!r}."
                self.text.refuse(lambda record, _: record == found, f"{complaint} {meant}")

    def _shrunk(self, times: pa.Array) -> pa.Array:
        """Times seldom repeat, so only as numbers or dates are they small."""
        for kind in () if self.options.date_format else _TIME_TYPES:
            with contextlib.suppress(pa.ArrowInvalid):
                times[:10].cast(kind)  # A cast is slow to fail.
                return times.cast(kind).cast(_TIME_TYPES[kind])
        return times.dictionary_encode()

    def _join(self, parts: list[pa.Array]) -> Any:
        if parts[0].type != _LABELS and len({part.type for part in parts}) == 1:
            return pa.chunked_array(parts).to_numpy()
        encoded = [
            p if p.type == _LABELS else p.cast(pa.string()).dictionary_encode() for p in parts
        ]
        pieces = pa.chunked_array(encoded).unify_dictionaries().chunks
        trimmed = pc.utf8_trim_whitespace(pieces[0].dictionary)
        if self.text.dialect.delimiter == STAND_IN:
            trimmed = pc.replace_substring(trimmed, STAND_IN, self.text.dialect.sep)
        labels = pc.if_else(pc.equal(trimmed, ""), None, trimmed).dictionary_encode()
        codes = np.concatenate([piece.indices.to_numpy() for piece in pieces])
        if len(labels.dictionary) < len(trimmed):
            codes = labels.indices.fill_null(-1).to_numpy().take(codes)
        return pd.Categorical.from_codes(
            codes, pd.Index(labels.dictionary.to_pandas()), validate=False
        )


def _has_blank(column: pa.ChunkedArray) -> bool:
    labels = (pc.utf8_trim_whitespace(part.dictionary) for part in column.chunks)
    return any(pc.index(each, "").as_py() >= 0 for each in labels)
