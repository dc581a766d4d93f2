"""Which column of a table plays which role."""

import enum
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .roles import ROLES, is_title, kind_of, meaning_of, role_of

Locate = Callable[[int], str]  # Says where a row is, as in "Line 7 of ratings.csv".
Sample = Callable[[int], Sequence[Any]]  # Gives the first cells of the column at a position.

SAMPLE_ROWS = 200
EVERY = "every"  # In place of roles, it asks for all the columns.
STORED_INDEX = "__.*(index|level).*__"  # What pandas and Dask call an index with no name.
_ROW_NUMBERS = re.compile(f"|Unnamed: 0|index|level_0|{STORED_INDEX}")
# A Unix time since 1995, in seconds or finer; or a date.
_TIME = re.compile(
    r"([89]|[12]\d)\d{8}(\d{3})*(\.\d+)?|\d{1,4}([-/.])\d\d?\4\d\d.*|"
    r"(?i:.{0,14}\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\W+\d.*)"
)
_FEWEST_DISTINCT = 20  # So many rows with no user twice are hardly chance.


class Auto(enum.Enum):
    AUTO = enum.auto()
    EVENT_WEIGHTS = enum.auto()  # No column of values, unless its name says that it weighs events.

    def __repr__(self) -> str:
        return self.name


AUTO = Auto.AUTO


class MissingColumn(ValueError):
    column: Hashable = None


def row_number(row: int) -> str:
    return f"Row {row} (counting from 0)"


@dataclass
class Columns:
    """What every reader hands over: the chosen columns by role, not yet parsed."""

    cells: dict[str, Any]
    names: dict[str, Hashable] = field(default_factory=dict)  # Or positions, if there are none.
    locate: Locate = row_number
    n_skipped: int = 0


def places_and_values(column: Any) -> tuple[np.ndarray, Any]:
    """`pd.factorize`, but a categorical column keeps its own order and its unused values."""
    if column.dtype.name != "category":
        try:
            return pd.factorize(column)
        except (TypeError, NotImplementedError) as error:
            raise ValueError(
                f"Each cell must hold one value, not a list or a dict: {error}."
            ) from None
    cells = pd.Categorical(column)
    return cells.codes, cells.categories


def is_number(cell: Any) -> bool:
    return re.fullmatch(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?", str(cell).strip()) is not None


def choose_columns(
    names: Sequence[Hashable], wanted: dict[str, Any], sample: Sample, fewest_rows: int = 2
) -> dict[str, int]:
    """Return each role's position. `wanted` gives a name, a position, None or AUTO per role.

    It takes `fewest_rows` to show that a column with no name counts the rows.
    """
    if EVERY in wanted:
        return {str(n): n for n in range(len(names))}
    if "title" in wanted:
        return _item_and_title(names, wanted["title"])
    if wanted["rating"] is Auto.EVENT_WEIGHTS:
        wanted = wanted | {"rating": next((n for n in names if kind_of(n) == "events"), None)}
    chosen = {
        role: _position(names, role, column)
        for role, column in wanted.items()
        if column is not AUTO and column is not None
    }
    if len(set(chosen.values())) < len(chosen):
        raise ValueError(f"One column was given two roles: {chosen}.")
    if None in (wanted["user"], wanted["item"]):
        raise ValueError("user= and item= cannot be None: every row needs both.")
    open_roles = [role for role in ROLES if wanted.get(role) is AUTO]
    if all(isinstance(name, int | np.integer) for name in names):
        if "user" in open_roles:
            _refuse_row_numbers(len(names), sample, fewest_rows)
        return _by_position(names, chosen, open_roles, sample)

    ids_given = "user" in chosen and "item" in chosen
    for role in open_roles:
        if (place := _by_name(names, role, chosen)) is not None:
            chosen[role] = place
    real = [n for n, name in enumerate(names) if not _ROW_NUMBERS.fullmatch(str(name))]
    free = [n for n in real if n not in chosen.values() and role_of(names[n]) not in ROLES]
    for role in ("user", "item"):
        if role in chosen:
            continue
        # An order can stand for a user, as in basket analysis, but not for an item.
        allowed = (None, "key", "order") if role == "user" else (None, "key")
        fitting = [n for n in free if role_of(names[n]) in allowed]
        if len(real) > 3 or not fitting:
            raise _unclear(role, [names[n] for n in fitting or real or range(len(names))])
        free.remove(chosen.setdefault(role, fitting[0]))
    if "rating" in open_roles and "rating" not in chosen and not ids_given:
        unknown = [n for n in free if meaning_of(names[n]) is None]
        if len(real) <= 3 and unknown and unknown[0] > max(chosen["user"], chosen["item"]):
            role = "timestamp" if holds_times(sample(unknown[0])) else "rating"
            chosen |= {role: unknown[0]} if role in open_roles else {}
        elif numeric := [names[n] for n in unknown if _holds_numbers(sample(n))]:
            raise _unclear("rating", numeric, ", or give rating=None if every row is an event")
    return chosen


def _item_and_title(names: Sequence[Hashable], title: Any) -> dict[str, int]:
    titles = [n for n, name in enumerate(names) if is_title(name)]
    titles = titles if title is AUTO else [_position(names, "title", title)]
    item = _by_name(names, "item", {str(n): n for n in titles}) if titles else None
    if item is not None or title is not AUTO:
        return {"item": item or 0, "title": titles[0]}
    if len(names) < 2 or role_of(names[1]) in ("key", "order", "user"):
        raise _unclear("title", list(names[1:]))
    return {"item": 0, "title": 1}


def _position(names: Sequence[Hashable], role: str, column: Any) -> int:
    folded = [str(name).strip().casefold() for name in names]
    if names.count(column) > 1:
        raise ValueError(f"Several columns are called {column!r}. Give {role}= a position.")
    if column in names:
        return names.index(column)
    if isinstance(column, int | np.integer) and 0 <= column < len(names):
        return int(column)
    if folded.count(str(column).casefold()) == 1:
        return folded.index(str(column).casefold())
    error = MissingColumn(f"{role}={column!r} is not among the columns {list(names)}.")
    error.column = column
    raise error


def _by_name(names: Sequence[Hashable], role: str, chosen: dict[str, int]) -> int | None:
    meanings = {n: meaning_of(name) for n, name in enumerate(names) if n not in chosen.values()}
    ranks = {n: meaning.rank for n, meaning in meanings.items() if meaning and meaning.role == role}
    best = [n for n in ranks if ranks[n] == min(ranks.values())]
    if len(best) > 1:
        rivals = " and ".join(repr(names[n]) for n in best)
        raise ValueError(f"{rivals} could each be the {role} column. Choose with {role}=.")
    return best[0] if best else None


def _by_position(
    names: Sequence[Hashable], chosen: dict[str, int], open_roles: list[str], sample: Sample
) -> dict[str, int]:
    free = [n for n in range(len(names)) if n not in chosen.values()]
    for role in ("user", "item"):
        if role in open_roles:
            if not free:
                raise ValueError(f"None of the columns {list(names)} is left for the {role}.")
            chosen[role] = free.pop(0)
    free = [n for n in free if n > max(chosen["user"], chosen["item"])]
    if free and holds_times(sample(free[0])):
        return chosen | _in_order(["timestamp", "rating"], free, open_roles, chosen)
    return chosen | _in_order(["rating", "timestamp"], free, open_roles, chosen)


def _in_order(
    roles: list[str], free: list[int], open_roles: list[str], chosen: dict[str, int]
) -> dict[str, int]:
    """A role that is not wanted still has its place, which the next must not take."""
    places = zip((role for role in roles if role not in chosen), free, strict=False)
    return {role: place for role, place in places if role in open_roles}


def _refuse_row_numbers(width: int, sample: Sample, fewest_rows: int) -> None:
    if width < 4:
        return
    first = pd.to_numeric(pd.Series(sample(0), dtype=object), errors="coerce")
    if len(first) < fewest_rows or first.isna().any():
        return
    if holds_times(sample(2)) or holds_times(sample(3)):
        return
    counts_up = first[0] in (0, 1) and (np.diff(first) == 1).all()
    if counts_up or (first.is_unique and len(first) >= _FEWEST_DISTINCT):
        raise ValueError(
            "The columns have no names, and the first looks like row numbers. If so, give user=1, "
            "item=2 and rating=3. If it holds the users, give user=0."
        )


def _mostly(cells: Sequence[Any], fits: Callable[[str], object]) -> bool:
    texts = [str(cell) for cell in pd.Series(cells, dtype=object).dropna() if str(cell)]
    return 2 * sum(bool(fits(text)) for text in texts) > len(texts)


def _holds_numbers(cells: Sequence[Any]) -> bool:
    return _mostly(cells, lambda text: is_number(text) or text.lower() in ("true", "false"))


def holds_times(cells: Sequence[Any]) -> bool:
    return _mostly(cells, _TIME.fullmatch)


def _unclear(role: str, candidates: list[Hashable], other_way: str = "") -> ValueError:
    return ValueError(
        f"No column is clearly the {role}. Choose with {role}= among {candidates}{other_way}."
    )
