"""Which column of a table plays which role, and the parsing of ratings and times."""

import enum
import re
import unicodedata
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

Locate = Callable[[int], str]  # Says where a row is, as in "Line 7 of ratings.csv".
LARGEST_RATING = 1e15


class Auto(enum.Enum):
    AUTO = enum.auto()

    def __repr__(self) -> str:
        return "AUTO"


AUTO = Auto.AUTO

_ID = "(id|ids|name|no|number|key)?"
_NAMES = {
    "user": f"uid|(user|customer|client|member|visitor|reviewer|account|person){_ID}",
    "item": "iid|isbn|asin|sku|"
    f"(item|movie|film|product|book|artist|song|track|article|business|joke|game|anime){_ID}",
    "rating": "(user|book|movie|item|star)?ratings?|"
    "score|stars|overall|value|weight|(play)?count|plays",
    "timestamp": "(unix|review|event|rating)*(timestamp|time|date|datetime)|ts|(created|rated)at",
}


def role_of(name: Hashable) -> str | None:
    """Return the role that a column's name suggests."""
    letters = re.sub("[^a-z]", "", str(name).lower())
    return next((role for role, names in _NAMES.items() if re.fullmatch(names, letters)), None)


def choose_columns(names: Sequence[Hashable], wanted: dict[str, Any]) -> dict[str, int]:
    """Return each role's position. `wanted` gives a name, a position, None or AUTO per role."""
    chosen = {
        role: _position(names, role, column)
        for role, column in wanted.items()
        if column is not AUTO and column is not None
    }
    if len(set(chosen.values())) < len(chosen):
        raise ValueError(f"One column was given two roles: {chosen}.")
    ids_given = "user" in chosen and "item" in chosen
    for role in _NAMES:
        fitting = [n for n, name in enumerate(names) if role_of(name) == role]
        fitting = [n for n in fitting if n not in chosen.values()]
        # Of "movie" and "movie_id", or of "rating" and "count", the plainer name wins.
        plain = [n for n in fitting if str(names[n]).lower().strip().endswith(("id", role))]
        if wanted[role] is AUTO and len(plain or fitting) > 1:
            rivals = " and ".join(repr(names[n]) for n in plain or fitting)
            raise ValueError(f"{rivals} could each be the {role} column. Choose with {role}=.")
        if wanted[role] is AUTO and fitting:
            chosen[role] = (plain or fitting)[0]

    # A blank name marks a row number that a program added.
    free = [n for n, name in enumerate(names) if role_of(name) is None and n not in chosen.values()]
    free = [n for n in free if not re.fullmatch(r"|Unnamed: 0", str(names[n]))]
    for role in ("user", "item"):
        if role not in chosen:
            if not free:
                raise ValueError(f"None of the columns {list(names)} is left for the {role}.")
            chosen[role] = free.pop(0)
    free = [n for n in free if n > max(chosen["user"], chosen["item"])]
    unnamed = all(isinstance(name, int) for name in names)
    for role, guess in (("rating", unnamed or not ids_given), ("timestamp", unnamed)):
        if wanted[role] is AUTO and role not in chosen and free and guess:
            chosen[role] = free.pop(0)
    return chosen


def _position(names: Sequence[Hashable], role: str, column: Any) -> int:
    if column in names:
        return names.index(column)
    if isinstance(column, int) and 0 <= column < len(names):
        return column
    folded = [str(name).strip().casefold() for name in names]
    if str(column).casefold() in folded:
        return folded.index(str(column).casefold())
    raise ValueError(f"{role}={column!r} is not among the columns {list(names)}.")


def row_number(row: int) -> str:
    return f"Row {row} (counting from 0)"


def places_and_values(column: Any) -> tuple[np.ndarray, Any]:
    """`pd.factorize`, but a categorical column keeps its own order and its unused values."""
    if column.dtype.name != "category":
        return pd.factorize(column)
    cells = pd.Categorical(column)
    return cells.codes, cells.categories


def parse_ratings(column: Any, locate: Locate, decimal: str | None = None) -> np.ndarray:
    """Return finite float64 ratings, or name the first row that has none."""
    series = pd.Series(column, copy=False)
    if series.dtype.kind in "biuf":
        values = series.to_numpy(float, na_value=np.nan, copy=True)
    else:
        places, distinct = places_and_values(series)
        values = np.array([*(_number(cell, decimal) for cell in distinct), np.nan]).take(places)
    if not (usable := np.abs(values) <= LARGEST_RATING).all():
        row = int(usable.argmin())
        cell = series.iloc[row]
        if pd.isna(cell) or not str(cell).strip():
            raise ValueError(f"{locate(row)} has no rating: it is empty or NaN.")
        advice = "Give rating=None if the data has no ratings."
        if "," in str(cell):
            advice = "Say with decimal= whether ',' or '.' marks the decimals."
        if not np.isnan(values[row]):
            advice = f"Its size must be at most {LARGEST_RATING:g}."
        raise ValueError(f"{locate(row)} has the rating '{cell}', not a usable number. {advice}")
    return values


def _number(cell: Any, decimal: str | None) -> float:
    if isinstance(cell, str):
        cell = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
        if decimal is not None:
            cell = cell.replace("." if decimal == "," else ",", "").replace(",", ".")
        elif not re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell):  # 1,234 could be either.
            cell = cell.replace(",", ".")
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def parse_times(column: Any, locate: Locate, date_format: str | None = None) -> np.ndarray:
    """Return numbers as they are, and dates as datetime64 in UTC."""
    series = pd.Series(column, copy=False)
    if (missing := series.isna()).any():
        raise ValueError(f"{locate(int(missing.argmax()))} has no time. {_NO_TIMES}")
    if series.dtype.kind in "iuf" and date_format is None:
        return series.to_numpy(float if series.dtype.kind == "f" else np.int64, copy=True)
    if series.dtype.kind == "M":
        return _naive(pd.to_datetime(series, utc=True))
    places, distinct = pd.factorize(series)
    texts = pd.Series(distinct).astype(str).str.strip()
    if date_format is None and not np.isnan(_number(texts[0], ".")):
        readings = [pd.to_numeric(texts, errors="coerce")]
    else:
        with warnings.catch_warnings(action="ignore"):
            guesses = [guess_datetime_format(texts[0], dayfirst=first) for first in (False, True)]
        formats = [guess or "mixed" for guess in dict.fromkeys(guesses)]
        if date_format or re.match(r"\d{4}\D", texts[0]):
            formats = [date_format or ("ISO8601" if texts[0][4] == "-" else formats[0])]
        readings = [pd.to_datetime(texts, format=f, errors="coerce", utc=True) for f in formats]

    best = min(readings, key=lambda reading: reading.isna().sum())
    if best.isna().any():
        row = int(best.isna().to_numpy()[places].argmax())
        raise ValueError(
            f"{locate(row)} has the time '{series.iloc[row]}', which does not read like the "
            f"others. Give date_format=, such as '%d/%m/%Y'. {_NO_TIMES}"
        )
    for other in readings:
        if other.notna().all() and (differs := (other != best).to_numpy()).any():
            row = int(differs[places].argmax())
            raise ValueError(
                f"{locate(row)} has the date '{series.iloc[row]}', and no date shows whether the "
                "day or the month comes first. Give date_format=, such as '%d/%m/%Y'."
            )
    return (_naive(best) if best.dtype.kind == "M" else best.to_numpy())[places]


_NO_TIMES = "Give timestamp=None to leave times out."


def _naive(times: pd.Series) -> np.ndarray:
    return times.dt.tz_localize(None).to_numpy()
