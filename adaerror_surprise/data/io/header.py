"""Where a table starts in a file or a sheet, and what its columns are called."""

import warnings
from collections.abc import Hashable
from typing import Any

from ..columns import EVERY, choose_columns, is_number
from ..roles import ROLES, count_roles, role_of

_MOST_TITLES = 20

Row = list[str]  # Trimmed cells, without the blank ones at the end. No row is wholly blank.


def without_blank_end(row: Row) -> Row:
    return row[: max((n + 1 for n, cell in enumerate(row) if cell), default=0)] or [""]


def find_header(
    rows: list[Row], header: bool | None, file: str, wanted: dict[str, Any]
) -> tuple[Row | None, int]:
    """Return the header, if there is one, and the number of rows above the data."""
    lengths = [len(row) for row in rows]
    width = max(set(lengths), key=lambda length: (lengths.count(length), length))
    if width < 2 and EVERY in wanted:  # A list of ids, or a table that is mostly gaps.
        return None, next((n for n, row in enumerate(rows[:_MOST_TITLES]) if len(row) > 1), 0)
    if width < 2:
        raise ValueError(
            f"{file} has fewer than two columns. Give sep= if its separator is unusual."
        )
    n_titles = next(
        (n for n, row in enumerate(rows) if not _is_title(row, rows[n + 1 :])), len(rows)
    )
    if header is False:
        return None, n_titles
    top = next(n for n, row in enumerate(rows) if len(row) >= width or _names_roles(row))
    for n, row in enumerate(rows[:_MOST_TITLES]):
        if _names_roles(row) and not any(_is_like(above, rows[n + 1 :]) for above in rows[:n]):
            top, header = n, True
            if not (rows[n + 1 :] and _names_roles(rows[n + 1])):
                break
    asked = {name.casefold() for name in wanted.values() if isinstance(name, str)}
    header = header or (len(asked) > 1 and asked <= {cell.casefold() for cell in rows[top]})
    if not header:
        top = max(top, min(n_titles, len(rows) - 1))
    if header or _is_header(rows[top], rows[top + 1 :], file):
        return rows[top], top + 1
    return None, n_titles


def choose_among(
    header: Row | None, body: list[Row], wanted: dict[str, Any]
) -> tuple[dict[str, int], dict[str, Hashable]]:
    """Return each role's position in a row, and its name or else its number."""
    width = max(map(len, body), default=0) if header is None else len(header)
    names = header or [""] * width

    def cells(n: int) -> list[str]:
        return [row[n] if n < len(row) else "" for row in body]

    # Doubled separators and empty margins make columns that hold nothing.
    places = [n for n in range(width) if names[n] or any(cells(n))]
    labels: list[Any] = [names[n] for n in places]
    if header is None or _counts_columns(header):
        places = [n for n in places if header is None or names[n]]
        labels = list(range(len(places)))
    chosen = choose_columns(labels, wanted, lambda n: cells(places[n]))
    return {r: places[n] for r, n in chosen.items()}, {r: labels[n] for r, n in chosen.items()}


def _is_title(row: Row, below: list[Row]) -> bool:
    is_comment = (row[0].startswith("# ") or row[0] == "#") and not _is_like(row, below)
    return is_comment or (len(row) == 1 and not is_number(row[0]))


def _names_roles(row: Row) -> bool:
    return count_roles(row) > 1


def _is_like(row: Row, below: list[Row]) -> bool:
    """Whether the row has numbers just where the first of those below has, and so is data."""
    marks = list(map(is_number, row))
    return any(marks) and bool(below) and marks == list(map(is_number, below[0]))


def _counts_columns(row: Row) -> bool:
    """Whether it is the header that pandas writes for columns with no names."""
    named = row[1:] if row[0] == "" else row
    return len(named) > 1 and named == [str(n) for n in range(len(named))]


def _is_header(row: Row, below: list[Row], file: str) -> bool:
    if _counts_columns(row) and row[0] == "":
        return True
    if _counts_columns(row) and len(row) > 2:
        raise ValueError(
            f"The first row of {file}, {row}, may be data or the header that pandas writes. Say "
            "which with header=False or header=True."
        )
    repeats = any(a == b != "" for other in below for a, b in zip(row, other, strict=False))
    if repeats or any(map(is_number, row)) or not below:
        return False
    if any(map(is_number, below[0])) or any(role_of(cell) in ROLES for cell in row):
        return True
    warnings.warn(
        f"The first row of {file}, {row}, was read as data. Give header=True if it names the "
        "columns, or header=False if it does not.",
        stacklevel=2,
    )
    return False
