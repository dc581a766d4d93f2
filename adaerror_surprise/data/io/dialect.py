"""How a text file marks its fields, found from its first lines."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..columns import SAMPLE_ROWS
from ..roles import count_roles

_SEPARATORS = ("::", "\t", ";", "|", ",")
STAND_IN = "\x1f"  # For a separator that is not one byte, which is all that PyArrow takes.


class Dialect(NamedTuple):
    sep: str
    quote: str
    has_escapes: bool = False  # Whether a quote within quotes follows a backslash.

    @classmethod
    def of(cls, sample: str, sep: str | None, quote: str | None) -> Self:
        if sep == "" or not (quote is None or (len(quote) <= 1 and quote.isascii())):
            raise ValueError("sep must not be empty, and quote must be one character or ''.")
        sample = "\n".join(sample.strip("\n").split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS])
        sep = "\t" if sep == r"\t" else sep or _separator(sample)
        if quote is None:
            lines = [line for line in sample.splitlines() if sep in line]
            mark = re.escape(sep)
            quoted = [bool(re.search(f"(^|{mark})'[^'{mark}]+'({mark}|$)", line)) for line in lines]
            # A header may have none, but then one quoted row proves little.
            is_single = len(lines) > 1 and all(quoted[1:]) and (quoted[0] or len(lines) > 5)
            quote = "'" if is_single and '"' not in sample else '"'
        return cls(sep, quote)

    @property
    def delimiter(self) -> str:
        return self.sep if len(self.sep.encode()) == 1 else STAND_IN

    def prepared(self, text: str) -> str:
        """Return the text with single bytes between its fields."""
        if self.sep == " " and ("  " in text or " \n" in text or "\n " in text or text[0] == " "):
            # Spaces that line columns up count as one.
            mark = re.escape(self.quote)
            quoted = f"(?<![^ \\n])(?:{mark}[^{mark}]*{mark})+" if mark else "(?!)"
            return re.sub(f"(?m)({quoted})|^ +| +$| +(?= )", r"\1", text)
        return text if self.delimiter == self.sep else text.replace(self.sep, STAND_IN)

    def is_quoted(self, text: bytes) -> bool:
        return bool(self.quote) and self.quote.encode() in text

    def parse(
        self, text: bytes, width: int, types: dict[int, pa.DataType], on_misfit: Any = None
    ) -> pa.Table:
        """Return the columns at the places in `types`. `on_misfit` judges rows of another width."""
        names, is_quoted = [str(n) for n in range(width)], self.is_quoted(text)
        named = {names[n]: kind for n, kind in types.items()}
        return csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
            csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=is_quoted and self.quote,
                escape_char=self.has_escapes and "\\",
                newlines_in_values=is_quoted,
                invalid_row_handler=on_misfit,
            ),
            csv.ConvertOptions(check_utf8=False, column_types=named, include_columns=list(named)),
        )

    def cells(self, records: list[str]) -> tuple[list[list[str]], list[int]]:
        """Return the trimmed cells of a few records of any widths, and those widths."""
        field = f"{self._field}[\\x{ord(self.delimiter):02x}\\n]"
        plain = [r if re.fullmatch(self._record, r) else r.replace(self.quote, "") for r in records]
        widths = [len(re.findall(field, record)) for record in plain]
        most = max(widths)
        padded = (
            f"{r[:-1]}{self.delimiter * (most - n)}\n" for r, n in zip(plain, widths, strict=True)
        )
        table = self.parse("".join(padded).encode(), most, dict.fromkeys(range(most), pa.string()))
        rows = zip(*table.to_pydict().values(), strict=True)
        return [[cell.replace(STAND_IN, self.sep).strip() for cell in row] for row in rows], widths

    @property
    def _field(self) -> str:
        """PyArrow reads on past a quote that never closes, so text is first held to this."""
        sep, quote = (f"\\x{ord(mark):02x}" for mark in (self.delimiter, self.quote or "\n"))
        if not self.quote:
            return f"[^{sep}\\n]*"
        inner = f"[^{quote}\\\\]*" if self.has_escapes else f"[^{quote}]*"
        kept = r"\\[\s\S]" if self.has_escapes else quote * 2
        return f"(?:{quote}{inner}(?:{kept}{inner})*{quote} *?|[^{quote}{sep}\\n][^{sep}\\n]*|)"

    @property
    def _record(self) -> str:
        return f"{self._field}(?:\\x{ord(self.delimiter):02x}{self._field})*\\n"

    def whole_records(self, text: bytes) -> int:
        """Return the number of bytes before the first record that is unfinished or ill-quoted."""
        if not self.is_quoted(text):
            return len(text)
        cell = pa.array([text], pa.large_binary())
        if pc.match_substring_regex(cell, f"^(?:{self._record})*$")[0].as_py():  # Ten times faster.
            return len(text)
        rest = pc.replace_substring_regex(cell, f"^(?:{self._record})*", "", max_replacements=1)
        return len(text) - pc.binary_length(rest)[0].as_py()

    def records(self, text: str) -> Iterator[str]:
        """Yield the records, and in place of an ill-quoted one its first line."""
        return (found[0] for found in re.finditer(f"{self._record}|[^\\n]*\\n", text))

    def is_blank(self, record: str) -> bool:
        return not record.strip(f"{self.delimiter}{self.quote} \t\n\xa0")


def _separator(sample: str) -> str:
    """Choose the one that cuts most lines into the same number of fields."""
    lines = [line.strip(" ") for line in re.sub('"[^"]*"', '""', sample).split("\n")]
    lines = [re.sub(" +", " ", line) for line in lines if line.strip()] or [""]

    def merit(sep: str) -> tuple[float, bool, int]:
        counts = [count for line in lines if (count := line.count(sep))] or [0]
        usual = max(set(counts), key=counts.count)
        return bool(usual) * counts.count(usual) / len(lines), sep in ("::", "\t"), usual

    def n_names(sep: str) -> int:
        """A header is the surest sign, but a title has spaces between such words too."""
        rows = (line.split(sep)[:50] for line in sample.split("\n", 20)[:20] if sep in line)
        most = max(map(count_roles, rows), default=0)
        return most if most > 1 and (sep != " " or merit(sep)[0] > 0.5) else 0

    best = max(_SEPARATORS, key=merit)
    # Spaces also stand within fields, so they win only over a rare mark or a decimal comma.
    is_decimal = best == "," and all(
        re.fullmatch(r"[^ ,]+ [^ ,]+ \d+,\d+( .*)?", line) for line in lines if "," in line
    )
    if (merit(best)[0] < 0.5 and merit(" ")[0] > merit(best)[0]) or (is_decimal and merit(" ")[0]):
        best = " "
    if best == " " or not n_names(best):
        best = next((sep for sep in (*_SEPARATORS, " ") if n_names(sep)), best)
    # A quote after a space would not open a field, so there the space is part of the separator.
    is_spaced = best != " " and all(line.count(best) == line.count(f"{best} ") for line in lines)
    return f"{best} " if is_spaced and any(f'{best} ""' in line for line in lines) else best
