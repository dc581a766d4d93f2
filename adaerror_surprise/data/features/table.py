"""A table of features as callers give it, and how its ids meet a model's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..frames import as_pandas
from ..ids import UNKNOWN, IdMap, compact, encode
from ..roles import is_title, meaning_of, role_of


def table_of(given: Any, side: str, name: str) -> tuple[IdMap, pd.DataFrame]:
    """Return the ids, and the other columns under names that are text."""
    frame = as_pandas(given.to_frame() if isinstance(given, pd.Series) else given)
    if frame is None:
        raise ValueError(
            f"{name} must be a frame indexed by {side} id, not {type(given).__name__}."
        )
    frame = frame.set_axis([str(column) for column in frame.columns], axis=1)
    if frame.columns.has_duplicates:
        raise ValueError(
            f"{name} has two columns {frame.columns[frame.columns.duplicated()][0]!r}."
        )
    # Row numbers would match numbered ids by accident, so a column of ids comes before them.
    named = id_columns(list(frame), side)
    if named and frame.index.name is None and frame.index.dtype.kind in "iu":
        frame = frame.set_index(named[0])
    index = frame.index.to_flat_index()
    if index.hasnans:
        raise ValueError(f"Row {index.isna().argmax() + 1} of {name} has no {side} id.")
    codes, ids = encode(pd.Series(index.to_numpy()), side, str)
    if len(ids) < len(frame):
        repeated = ids.ids.item(np.bincount(codes).argmax())
        raise ValueError(f"{name} has several rows for the {side} {repeated!r}. Keep one.")
    return ids, frame


def id_columns(names: list[str], side: str) -> list[str]:
    """Return those that are named like this side's ids, the likeliest first."""
    found = [name for name in names if role_of(name) == side and not is_title(name)]
    found.sort(key=lambda name: meaning_of(name) or ())
    return found + [name for name in names if name.casefold() == "id"]


def row_of(given: Any) -> pd.DataFrame:
    """Take one user's features."""
    if not isinstance(given, Mapping | pd.Series):
        raise TypeError(f"features must be a dict by column, not {type(given).__name__}.")
    return pd.DataFrame({str(column): [value] for column, value in given.items()}, index=[0])


def check_some_match(known: IdMap, ids: IdMap, side: str) -> None:
    if len(ids) == 0 or known.codes_of(ids).max() == UNKNOWN:
        like = f"are like {ids.ids.item(0)!r}" if len(ids) else "are none"
        raise ValueError(
            f"No id of {side}_features is in the data: its ids {like}, and the data's like "
            f"{known.ids.item(0)!r}. Index the frame by {side} id, as set_index does."
        )


def joined(known: IdMap, ids: IdMap, side: str) -> tuple[IdMap, np.ndarray]:
    """`IdMap.extended`, with the new ids spelt as the known ones are."""
    spelt = ids.ids
    if spelt.dtype == np.int64 and pd.api.types.infer_dtype(known.ids) == "string":
        _check_no_lost_zeros(known, ids, side)
        spelt = spelt.astype(str).astype(object)
    elif known.ids.dtype == np.int64 and pd.api.types.infer_dtype(spelt) == "string":
        _check_no_lost_zeros(ids, known, side)
        if pd.Series(spelt).str.fullmatch("0|-?[1-9][0-9]{0,17}").all():
            spelt = compact(spelt.astype(np.int64))
    return known.extended(IdMap(spelt))


def _check_no_lost_zeros(texts: IdMap, numbers: IdMap, side: str) -> None:
    padded = pd.Series(texts.ids)
    padded = padded[padded.str.fullmatch("0[0-9]{1,17}")]
    if len(twins := padded[padded.astype(np.int64).isin(numbers.ids)]):
        raise ValueError(
            f"The {side} {twins.iloc[0]!r} is also written {int(twins.iloc[0])}: either the data "
            "or the features lost their leading zeros. Read both ids as text, with dtype=str."
        )
