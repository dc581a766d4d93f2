"""Files that go beside a log: features by id, and lists of ids or of pairs."""

import contextlib
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from ..columns import AUTO, EVERY, SAMPLE_ROWS, holds_times, is_number, row_number
from ..features.table import id_columns
from ..ids import IdMap
from ..reading import Options
from ..roles import is_title
from ..times import parse_times
from ..values import MISSING_WORDS, parse_values
from .files import Layout, open_table

_NO_SEPARATOR = "\x1e"
_MOST_TITLES = 20
_AMOUNT = r"\W{0,2}[\d\s.,]*\d[.,]\d+\W{0,2}"
_NO = ("0", "0.0", "0,0", "no", "n", "false")
_OF_LISTS = ("rank", "score", "fallback")  # Yesterday's lists may be today's exclusions.


def read_features(path: Path, layout: Layout, side: str, known: IdMap) -> pd.DataFrame:
    """Return the table by id, with numbers, dates and lists where the text spells those."""
    table = _named(_cells(path, layout), {side: known}, path)
    key = (id_columns(list(table), side) or list(table))[0]
    if list(table).count(key) > 1:
        raise ValueError(f"{path.name} has several columns called {key!r}.")
    table = table.set_index(key).rename_axis(side)
    table = table.loc[:, table.columns != ""]  # The row numbers that pandas writes.
    return table.apply(_typed) if table.size else table


def read_ids(path: Path, layout: Layout, known: dict[str, IdMap]) -> pd.DataFrame:
    """Return a column for the last side of `known`, and one for any other that the file has."""
    *_, side = known
    if path.stat().st_size == 0:
        return pd.DataFrame({side: []}, dtype=object)
    table = _cells(path, layout._replace(sep=_NO_SEPARATOR, quote=""))  # Ids may hold spaces.
    if 2 * (known[side].codes(table.iloc[:, 0]) >= 0).sum() <= len(table) or table.shape[1] > 1:
        table = _cells(path, layout)
    if len(table) == 1 and (known[side].codes(table.iloc[0]) >= 0).all() and table.shape[1] != 2:
        return pd.DataFrame({side: table.iloc[0].to_numpy()})
    table = _named(table, known, path)
    named = {each: names[0] for each in known if (names := _id_columns(table, each, side))}
    if side not in named:
        if named or (table.shape[1] > 1 and not str(table.columns[0]).isdecimal()):
            raise ValueError(f"{path.name} has no column of {side}s. Call one {side!r}.")
        named = dict(zip(list(known)[-table.shape[1] :], table, strict=False))
    if len(table) and table[named[side]].isna().all():
        raise ValueError(f"The column {named[side]!r} of {path.name} is blank.")
    for name in table.columns.difference([*named.values(), *_OF_LISTS]):
        if doubt := _doubt(table, name, table[named[side]], known, "user" in named):
            raise ValueError(
                f"The column {name!r} of {path.name} {doubt}. Keep just the rows that are meant, "
                f"and columns called {' or '.join(map(repr, known))}."
            )
    return pd.DataFrame({each: table[name] for each, name in named.items()}).dropna()


def _doubt(
    table: pd.DataFrame, name: str, ids: pd.Series, known: dict[str, IdMap], has_users: bool
) -> str | None:
    """Say why a further column may change what the list means."""
    if name == "" or is_title(name) or len(cells := table.loc[:, [name]].iloc[:, 0].dropna()) == 0:
        return None
    texts = cells.astype(str).str.lower()
    if texts.isin(_NO).any():
        return "has a 0 or a no, which may mean to leave that row out"
    if (
        "user" in known
        and (not has_users or name.isdecimal())
        and known["user"].codes(cells).min() >= 0
    ):
        return "seems to hold users"
    is_market = re.search("country|market|region|store|shop|warehouse|site", name, re.IGNORECASE)
    if not has_users and (
        texts.groupby(ids).nunique().max() > 1 or (is_market and texts.nunique() > 1)
    ):
        return "divides the items, as markets would"
    return None


def _id_columns(table: pd.DataFrame, side: str, main_side: str) -> list[str]:
    return [n for n in id_columns(list(table), side) if side == main_side or n.casefold() != "id"]


def _cells(path: Path, layout: Layout) -> pd.DataFrame:
    """Columns are numbered if the format does not name them, and any header is then a row."""
    with open_table(path, {EVERY: AUTO}, layout._replace(header=False), Options()) as columns:
        cells = [pd.Series(column).reset_index(drop=True) for column in columns.cells.values()]
        cells = [each.astype(object) if each.dtype == "category" else each for each in cells]
        return pd.concat(cells, axis=1, keys=list(columns.names.values()))


def _named(table: pd.DataFrame, known: dict[str, IdMap], path: Path) -> pd.DataFrame:
    """Take the header, if there is one, for the columns' names."""
    if not all(isinstance(name, int) for name in table):
        return table.rename(columns=str)
    head = table[:SAMPLE_ROWS].fillna("").astype(str)
    for n, row in enumerate(head[:_MOST_TITLES].to_numpy().tolist()):
        if any(ids.code(row[0]) >= 0 for ids in known.values()):
            break
        if any(id_columns(row, side) for side in known):
            return table[n + 1 :].set_axis(row, axis=1)
    first, has_digit = head.iloc[0, 0], head.iloc[:, 0].str.contains(r"\d").to_numpy()
    if has_digit[0] or any(ids.code(first) >= 0 for ids in known.values()):
        return table.rename(columns=str)
    if not first or has_digit[1:].all():
        return table[1:].set_axis(head.iloc[0].tolist(), axis=1)
    if table.shape[1] == 1:  # Whether it is a name or an unknown id, it changes nothing.
        return table.rename(columns=str)
    raise ValueError(
        f"The first row of {path.name} starts with {first!r}, which may be a column's name or an "
        f"id. Give it a header in which the ids are called {list(known)[-1]!r}."
    )


def _typed(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind != "O" or any(map(pd.api.types.is_list_like, cells.dropna()[:SAMPLE_ROWS])):
        return cells
    is_gap = cells.isna() | cells.astype(str).str.lower().isin(MISSING_WORDS)
    texts, typed = cells[~is_gap], np.full(len(cells), None, object)
    sample = texts[:SAMPLE_ROWS].astype(str)
    with contextlib.suppress(ValueError, TypeError):  # Then it is text after all.
        if holds_times(sample.tolist()) and not all(map(is_number, sample)):
            typed[~is_gap] = pd.Series(parse_times(texts, row_number)).astype(object)
        elif sample.str.fullmatch(r"\[.*\]").all():
            typed[~is_gap] = np.fromiter(map(json.loads, texts), object)
        else:
            typed[~is_gap] = parse_values(texts, row_number)
        return pd.Series(typed, cells.index).infer_objects()
    if sample.str.fullmatch(_AMOUNT).mean() > 0.5 and not holds_times(sample.tolist()):
        odd = max(sample, key=lambda text: len(re.sub(r"\d", "", text)))
        raise ValueError(
            f"The column {cells.name!r} seems to hold amounts, but has {odd!r}. Write them as "
            "plain numbers, with no unit or mark for thousands."
        )
    return cells.mask(is_gap)
