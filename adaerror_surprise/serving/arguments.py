"""Items and histories as callers give them. A shape is honoured or refused, never ignored."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..data import IdMap, Ratings
from ..data.frames import as_pandas
from ..data.ids import as_column, is_mixed
from ..data.roles import role_of
from ..data.times import as_numbers, moment_on, moments_on, parse_times
from ..data.values import LARGEST_RATING, parse_values

_MARGIN = 0.25  # A scale that only the data gave may fall short by this share of its span.
_FEWEST_ROWS = 100  # And one that fewer rows gave says nothing.


def _time_range(name: str, train: Ratings) -> np.ndarray:
    if train.time_range is None:
        raise ValueError(f"{name}= needs a model that was fitted on data with timestamps.")
    return train.time_range


def read_time(time: Any, train: Ratings, may_be_early: bool = False) -> float:
    """Return a date, or a number in the data's unit, as the number that the model keeps."""
    moment = moment_on(times := _time_range("time", train), "time", time)
    if moment < times[0] and not may_be_early:
        raise ValueError(f"time={time!r} is before the training data, which starts at {times[0]}.")
    return float(as_numbers(moment))


def read_times(name: str, given: Any, train: Ratings) -> np.ndarray:
    """The same for a column of them, which may lie before the training data."""
    times = _time_range(name, train)
    if not pd.api.types.is_list_like(given):
        raise TypeError(f"{name} must hold a time for each pair, not {given!r}.")
    if len(column := as_column(given)) == 0:
        return np.empty(0)
    try:
        moments = parse_times(column, lambda row: f"Entry {row + 1} of {name}=")
    except ValueError as error:  # Its advice is about loading.
        raise ValueError(f"{str(error).partition(' Give')[0]}") from None
    return as_numbers(moments_on(times, name, moments))


def item_ids(name: str, given: Any, train: Ratings) -> Any:
    """Take items, or items with a value each, as a list from `recommend` has. Return a column."""
    like = train.items.ids.item(0)
    if isinstance(given, pd.Series):
        given = _items_of(name, given, train.items)
    if as_pandas(given) is not None or (isinstance(given, Mapping) and _is_by_user(given, train)):
        raise TypeError(
            f"{name} must be a list of items here, not a {type(given).__name__} like this one. "
            "Rules by user are {user: [items]}, in recommend and recommend_many."
        )
    if isinstance(given, Mapping):
        values = np.array(list(given.values()))
        if name != "exclude" or np.isin(values, (0, 1)).all():  # A history may hold a rating of 0.
            _check_no_zeros(name, values)
    column = as_column(given)
    is_mask_or_bytes = pd.api.types.infer_dtype(column[:9]) in ("boolean", "bytes")
    if is_mask_or_bytes and type(like) not in (bool, bytes):
        raise TypeError(f"{name} must hold the ids of items, not a mask or bytes.")
    if isinstance(like, tuple) or not is_mixed(column):
        return column

    def item_of(entry: Any) -> Any:
        if not isinstance(entry, tuple) or train.items.code(entry) >= 0:
            return entry
        if len(entry) != 2 or not isinstance(entry[1], float):
            raise TypeError(f"{name} must hold items or (item, score), not {entry!r}.")
        return entry[0]

    return np.fromiter(map(item_of, column), object, len(column))


def _items_of(name: str, series: pd.Series, known: IdMap) -> Any:
    """A Series is a column of items, unless it marks or scores the items in its index."""
    if pd.api.types.infer_dtype(series) == "boolean":
        if series.hasnans:
            raise ValueError(f"{name} has blanks among its True and False. Fill them in.")
        return series.index[series.astype(bool)]
    are_scores = series.dtype.kind == "f" and (series % 1 > 0).any()
    is_by_item = role_of(series.index.name) == "item" or role_of(series.name) == "rating"
    is_numbered = series.index.equals(pd.RangeIndex(len(series)))
    if series.dtype.kind in "iuf" and not (is_numbered or role_of(series.name) == "item"):
        in_index, in_values = (
            (known.codes(ids.unique()) >= 0).sum() for ids in (series.index, series)
        )
        if in_index > in_values and not (are_scores or is_by_item):
            is_by_item = series.index.dtype.kind not in "iu"  # Otherwise they may number the rows.
            if not is_by_item and (series.name is None or series.isin((0, 1)).all()):
                raise ValueError(
                    f"Both the index and the values of {name} could be the items. Give just the "
                    "items, or a Series of True and False such as stock > 0."
                )
    if not (are_scores or is_by_item):
        return series
    _check_no_zeros(name, series.to_numpy())
    return series.index


def _check_no_zeros(name: str, values: np.ndarray) -> None:
    """Scores may be anything, but among flags or amounts in stock a zero would mean no."""
    if values.dtype.kind in "biuf" and values.any() and not (values.all() or (values % 1).any()):
        raise ValueError(
            f"{name} has items with 0 or False, which may or may not be meant. Give just the "
            "items, or a Series of True and False such as stock > 0."
        )


def _is_by_user(given: Mapping[Any, Any], train: Ratings) -> bool:
    """Whether it is {user: items} or {user: item}, as against a history of {item: value}."""
    values = list(given.values())
    if not all(map(pd.api.types.is_scalar, values)):
        return True
    lowest, highest = train.rating_scale
    others = [v for v in values if isinstance(v, str) or not lowest <= (v or lowest) <= highest]
    return any(not isinstance(v, float) and train.items.code(v) >= 0 for v in others)


def _is_indexed_by_item(series: pd.Series, items: IdMap) -> bool:
    """Whether it is {item: value}, as against a column of items."""
    if "item" in (role_of(series.name), role_of(series.index.name)):
        return role_of(series.index.name) == "item"
    is_numbered = series.index.name is None and series.index.equals(pd.RangeIndex(len(series)))
    if is_numbered or role_of(series.index.name) == "user":
        return False
    in_index, in_values = ((items.codes(ids) >= 0).sum() for ids in (series.index, series))
    if role_of(series.name) == "rating" or in_index != in_values:
        return role_of(series.name) == "rating" or bool(in_index > in_values)
    if series.name is not None and series.index.name is None and in_index:
        raise ValueError(
            f"Both the index and the values of the Series {series.name!r} could be the items. "
            "Give its to_dict() or its tolist()."
        )
    return True


def read_history(history: Any, train: Ratings) -> tuple[list[Hashable], np.ndarray | None]:
    """Return the items in the order given, and their values if there are any."""
    if isinstance(history, pd.Series) and _is_indexed_by_item(history, train.items):
        history = history.items()
    if isinstance(history, Mapping):
        ids, cells = list(history), list(history.values())
    elif (
        isinstance(history, str | bytes)
        or not isinstance(history, Iterable)
        or as_pandas(history) is not None
    ):
        raise TypeError(
            f"history must be a dict, or for events a list, not {type(history).__name__}."
        )
    else:
        entries = as_column(history).tolist()
        has_pairs = bool(entries) and isinstance(entries[0], tuple | list)
        if has_pairs and not isinstance(train.items.ids[0], tuple):
            if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in entries):
                raise TypeError("history must hold only items, or only pairs of (item, value).")
            ids, cells = map(list, zip(*entries, strict=True))
        elif train.kind == "ratings":
            return entries, None
        else:
            ids, cells = entries, [1] * len(entries)
    is_yes_or_no = any(isinstance(cell, bool | np.bool_) for cell in cells)
    if is_yes_or_no and train.kind == "ratings" and train.rating_scale[1] > 1:
        raise ValueError(
            f"Give ratings on the model's scale, {train.rating_scale}, not True or False."
        )
    values = np.array(cells)
    if values.dtype.kind not in "biuf" or not np.abs(values).max(initial=0) <= LARGEST_RATING:
        try:
            values = parse_values(cells, lambda row: f"The item {ids[row]!r}")
        except ValueError as error:  # Its advice is about loading.
            raise ValueError(f"{str(error).partition('. Give')[0]}. Leave it out.") from None
    return ids, values.astype(float)


def each_once(
    ids: list[Hashable], values: np.ndarray | None, train: Ratings
) -> tuple[list[Hashable], np.ndarray | None]:
    """Merge an item's entries as the training data's were."""
    if values is None or len(set(ids)) == len(ids):
        return list(dict.fromkeys(ids)), values
    merged: dict[Hashable, float] = Counter()  # type: ignore[assignment]
    for item, value in zip(ids, values.tolist(), strict=True):
        merged[item] = value if train.kind == "ratings" else merged[item] + value
    return list(merged), np.array(list(merged.values()), float)


def check_on_scale(ids: list[Hashable], values: np.ndarray, train: Ratings) -> None:
    (lowest, highest), is_declared = train.rating_scale, train.declared_scale is not None
    margin = 0 if is_declared else _MARGIN * (highest - lowest)
    if train.kind != "ratings" or (not is_declared and 0 < len(train) < _FEWEST_ROWS):
        return
    least, most = lowest - margin, highest + margin
    if off := [
        pair for pair in zip(ids, values.tolist(), strict=True) if not least <= pair[1] <= most
    ]:
        raise ValueError(
            f"The item {off[0][0]!r} has the rating {off[0][1]:g}, but the "
            f"model's scale is from {lowest:g} to {highest:g}."
        )
