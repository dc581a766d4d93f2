"""Ratings and counts from cells, as people write them."""

import contextlib
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from .columns import Locate, places_and_values

LARGEST_RATING = 1e15
MISSING_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n")
SKIP_ADVICE = "Give dropna=True to Ratings.from_file or from_frame, to skip such rows."

_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_DECIMAL_ADVICE = "Say with decimal= whether ',' or '.' marks the decimals."


def parse_values(
    column: Any, locate: Locate, decimal: str | None = None, kind: str | None = "ratings"
) -> np.ndarray:
    """Return finite float64 values, or name the first row that has none."""
    series = pd.Series(column, copy=False)
    if series.dtype.kind in "biuf":
        values = series.to_numpy(float, na_value=np.nan, copy=True)
    else:
        places, distinct = places_and_values(series)
        cells = distinct.tolist()
        numbers = np.append(_numbers(cells, decimal), np.nan)
        if decimal is None and kind != "ratings":
            numbers[_points_in_doubt(cells, kind)] = np.nan
        values = numbers.take(places)
    if len(values) and not -LARGEST_RATING <= values.min() <= values.max() <= LARGEST_RATING:
        row = int((np.abs(values) <= LARGEST_RATING).argmin())
        raise ValueError(f"{locate(row)} {_complaint(series.iloc[row], values[row])}")
    return values


def _complaint(cell: Any, value: float) -> str:
    text = str(cell).strip()
    if not text or pd.isna(cell) is True:
        return f"has no rating: it is empty or NaN. {SKIP_ADVICE} Or give rating=None."
    advice = "Give rating= the right column, or rating=None if the data has no ratings."
    if not np.isnan(value):
        advice = f"Its size must be at most {LARGEST_RATING:g}."
    elif text.lower() in MISSING_WORDS:
        advice = SKIP_ADVICE
    elif re.fullmatch(r"[-+]?[\d.,]+", text):
        advice = _DECIMAL_ADVICE
    return f"has the rating '{text[:80]}', not a usable number. {advice}"


def _numbers(cells: list[Any], decimal: str | None) -> np.ndarray:
    if decimal != ",":
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return np.fromiter(map(float, cells), float, len(cells))
    return np.array([_number(cell, decimal) for cell in cells], float)


def _number(cell: Any, decimal: str | None) -> float:
    if isinstance(cell, str):
        cell = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
        cell = _WORDS.get(cell.lower(), cell)
        if decimal is None:
            cell = cell if _GROUPED[","].fullmatch(cell) else cell.replace(",", ".")
        elif (thousands := "." if decimal == "," else ",") in cell:
            if not _GROUPED[thousands].fullmatch(cell.partition(decimal)[0]):
                return np.nan
            cell = cell.replace(thousands, "")
        cell = cell.replace(decimal or ".", ".")
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def _points_in_doubt(cells: list[Any], kind: str | None) -> list[int]:
    """Find cells such as 1.234 that may be thousands, unless another shows what a point means."""
    pointed = [n for n, cell in enumerate(cells) if isinstance(cell, str) and "." in cell]
    if not all(_GROUPED["."].fullmatch(cells[n].strip()) for n in pointed):
        return []
    return pointed if kind is not None or len(pointed) < len(cells) else []
