"""What each column of features holds, and its cells as entries of a matrix."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_MOST_KNOTS = 12
_FEWEST_AS_VECTOR = 16  # So many columns of fractions are one embedding.
_LISTS = (list, tuple, set, frozenset, np.ndarray)


class Block(NamedTuple):
    """One way to read some columns. A column may be read in two."""

    kind: str  # "labels", "words", "flags", "numbers" or "vector".
    columns: list[str]
    knots: list[float]  # Between which numbers are shared out. A vector has just its length.


class Entries(NamedTuple):
    rows: np.ndarray
    keys: np.ndarray  # Within the block, and below 2**32.
    values: np.ndarray


def blocks_of(frame: pd.DataFrame) -> list[Block]:
    blocks, flags, fractions = [], [], {}
    for name in frame:
        if len(cells := _plain(frame[name]).dropna()) == 0:
            continue
        if cells.dtype.kind not in "biufmM" or frame[name].dtype == "category":
            blocks += _of_objects(name, cells)
            continue
        numbers = _numbers(cells, name)
        knots = np.unique(numbers)
        if np.isin(knots, (0, 1)).all():
            flags.append(name)
            continue
        is_whole = cells.dtype.kind not in "mM" and not (knots % 1).any()
        if len(knots) > _MOST_KNOTS:
            knots = np.unique(
                np.quantile(numbers, np.linspace(0, 1, _MOST_KNOTS), method="nearest")
            )
            blocks += [Block("labels", [name], [])] * is_whole  # They may be a brand's number.
        blocks.append(block := Block("numbers", [name], knots.tolist()))
        if cells.dtype.kind == "f" and not is_whole:
            fractions[name] = block
    if len(fractions) >= _FEWEST_AS_VECTOR:
        blocks = [block for block in blocks if block.columns[0] not in fractions]
        blocks.append(Block("vector", list(fractions), [len(fractions)]))
    return blocks + [Block("flags", flags, [])] * bool(flags)


def _of_objects(name: str, cells: pd.Series) -> list[Block]:
    lists = [cell for cell in cells.tolist() if isinstance(cell, _LISTS) and len(cell)]
    if not lists:
        has_phrases = _texts(pd.unique(_one_by_one(cells, name))).str.contains(r"\w\W+\w").any()
        return [Block(kind, [name], []) for kind in ("labels", "words")[: 1 + has_phrases]]
    first = np.asarray(
        list(lists[0]) if isinstance(lists[0], set | frozenset) else lists[0], object
    )
    if pd.api.types.infer_dtype(first) in ("floating", "mixed-integer-float", "integer", "boolean"):
        sample = [np.asarray(list(cell)) for cell in lists[:100]]
        has_fractions = any(cell.dtype.kind == "f" and (cell % 1 > 0).any() for cell in sample)
        has_repeats = all(len(set(cell.tolist())) < len(cell) == len(first) for cell in sample)
        if has_fractions or has_repeats:
            return [Block("vector", [name], [len(first)])]
    return [Block("labels", [name], [])]


def entries_of(block: Block, frame: pd.DataFrame) -> Entries:
    """For any block but a vector. The frame is numbered from 0, and has all the columns."""
    name, cells = block.columns[0], _plain(frame[block.columns[0]]).dropna()
    if block.kind == "flags":
        columns = [_numbers(_plain(frame[name]), name) for name in block.columns]
        rows, keys = np.nonzero(np.column_stack(columns) > 0)
        return Entries(rows, keys, np.ones(len(rows)))
    if block.kind == "numbers":
        places = np.interp(_numbers(cells, name), block.knots, range(len(block.knots)))
        shares, lower = np.modf(places)
        keys, values = np.append(lower, lower + 1).astype(int), np.append(1 - shares, shares)
        return Entries(*(a[values > 0] for a in (np.tile(cells.index, 2), keys, values)))

    from sklearn.feature_extraction.text import HashingVectorizer  # It is slow to import.

    cells = _one_by_one(cells, name)
    places, distinct = pd.factorize(cells)
    # Hashes need no vocabulary, so a model file holds none of the text.
    hasher = HashingVectorizer(
        n_features=2**31 - 1,
        token_pattern=r"\w+" if block.kind == "words" else r"(?s).+",
        binary=True,
        norm=None,
    )
    if len(distinct) == 0:
        return Entries(*np.empty((3, 0), int))
    found = hasher.transform(_texts(distinct))[places].tocoo()
    return Entries(cells.index.to_numpy()[found.row], found.col, found.data)


def vectors_of(block: Block, frame: pd.DataFrame) -> np.ndarray:
    """A gap is NaN."""
    name, length = block.columns[0], int(block.knots[0])
    if len(block.columns) > 1:
        columns = [_numbers(_plain(frame[name]), name).astype("f4") for name in block.columns]
        return np.column_stack(columns)
    vectors = np.full((len(frame), length), np.nan, np.float32)
    for row, cell in _plain(frame[name]).dropna().items():
        size = len(cell) if isinstance(cell, _LISTS) else None
        if size not in (0, length):
            raise ValueError(
                f"The column {name!r} holds vectors of {length} numbers, and {cell!r:.60}."
            )
        vectors[row, :size] = cell
    if np.isinf(vectors).any():
        raise ValueError(f"The column {name!r} holds an infinite number.")
    return vectors


def _plain(cells: pd.Series) -> pd.Series:
    """Return it in NumPy's types, as far as its values allow."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype != object:
        return cells
    cells = cells.astype(object)
    kind = pd.api.types.infer_dtype(cells)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean"):
        return cells.where(cells.notna(), np.nan).astype(float)
    if kind in ("datetime", "date", "datetime64"):
        return pd.to_datetime(cells, utc=True).dt.tz_localize(None)
    return cells


def _numbers(cells: pd.Series, name: str) -> np.ndarray:
    if cells.dtype.kind in "mM":
        return (cells - np.zeros((), cells.dtype)).dt.total_seconds().to_numpy()
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    if (is_bad := ~np.isfinite(numbers) & cells.notna().to_numpy()).any():
        raise ValueError(
            f"The column {name!r} holds numbers, and {cells[is_bad].tolist()[0]!r:.60}."
        )
    return numbers


def _one_by_one(cells: pd.Series, name: str) -> pd.Series:
    odd: set[type] = {*map(type, cells.tolist())} & {dict}
    cells = cells.map(lambda c: list(c) if isinstance(c, frozenset) else c).explode().dropna()
    if odd := odd or {*map(type, cells.tolist())} & {dict, *_LISTS}:
        raise ValueError(f"The column {name!r} holds a nested {odd.pop().__name__}. Flatten it.")
    return cells


def _texts(values: Any) -> pd.Series:
    """Labels match whatever their letter case, and 3 is 3.0, as after a gap."""
    texts = pd.Series([str(value) for value in values], dtype=object)
    return texts.str.strip().str.casefold().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
