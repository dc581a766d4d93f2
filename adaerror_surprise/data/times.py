"""Times from cells, and the moments and durations that are measured against them."""

import datetime
import re
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .columns import Locate, is_number, places_and_values
from .values import SKIP_ADVICE

NO_TIMES = "Give timestamp=None to leave times out."
# Unix time in seconds lies between these from 1973 to 2286, so its size shows its unit.
_FIRST_SECOND, _LAST_SECOND = 1e8, 1e10
_UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_FORMAT_ADVICE = "Give date_format=, such as '%d/%m/%Y'."
_DAY_AND_CLOCK = (
    r"^(?P<day>.*?)(?:[ ,t]+(?:at )?(?P<clock>\d\d?:\d\d.*?))?(?P<year> (?:19|20)\d\d)?$"
)
_CLOCKS = ["%I:%M %p", "%I:%M:%S %p", "%I:%M:%S.%f %p"]

Complain = Callable[[np.ndarray, str], ValueError]  # Takes marks on the distinct cells at fault.


def parse_times(column: Any, locate: Locate, date_format: str | None = None) -> np.ndarray:
    """Return numbers as they are, and dates as datetime64 in UTC."""
    series = pd.Series(column, copy=False)
    if series.dtype == object:
        series = series.infer_objects()
    if (missing := series.isna()).any():
        raise ValueError(f"{locate(int(missing.argmax()))} has no time. {SKIP_ADVICE} {NO_TIMES}")
    if series.dtype.kind == "M":
        return _in_utc(series)
    if series.dtype.kind in "iuf" and date_format is None:
        numbers = series.to_numpy(float if series.dtype.kind == "f" else np.int64, copy=True)
        return _of_one_unit(numbers, locate)
    places, distinct = places_and_values(series)
    if not (used := np.bincount(places, minlength=len(distinct)) > 0).all():
        places, distinct = (np.cumsum(used) - 1)[places], distinct[used]
    texts = pd.Series(distinct).astype(str).str.strip()

    def complain(at_fault: np.ndarray, complaint: str) -> ValueError:
        row = int(at_fault[places].argmax())
        cell = str(series.iloc[row])[:80]
        return ValueError(f"{locate(row)} has the time '{cell}', {complaint} {NO_TIMES}")

    if date_format is not None:
        times = _in_utc(texts, date_format)
    elif is_number(texts[0]) and len(re.findall("[.,]", texts[0])) < 2:
        times = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy()
        times = times if times.dtype == np.int64 else times.astype(float)
    else:
        times = _dates(texts.str.replace(r" ?(UTC|GMT)$", "Z", regex=True), complain)
    if (unread := pd.isna(times)).any():
        raise complain(unread, f"which does not read like the others. {_FORMAT_ADVICE}")
    return times[places] if times.dtype.kind == "M" else _of_one_unit(times[places], locate)


def _in_utc(cells: pd.Series, form: str | None = None) -> np.ndarray:
    times = pd.to_datetime(cells, format=form, errors="coerce", utc=True, cache=False)
    return times.dt.tz_localize(None).to_numpy(copy=True)


def _iso(texts: pd.Series) -> np.ndarray:
    # pandas 2 would give a time with no offset that of the row before it.
    zoned = texts.str.contains(r"\d[T ]\d.*[-+Z]").to_numpy(bool)
    if zoned.all() or not zoned.any():
        return _in_utc(texts, "ISO8601")
    times = np.empty(len(texts), "M8[us]")
    for part in (zoned, ~zoned):
        times[part] = _in_utc(texts[part], "ISO8601")
    return times


def _dates(texts: pd.Series, complain: Complain) -> np.ndarray:
    """Read days and clocks apart: each has few distinct values, and only days are in doubt."""
    if re.match(r"\d{4}-\d\d", texts[0]) and not np.isnat(times := _iso(texts)).any():
        return times
    import pyarrow as pa  # It is slow to import.
    import pyarrow.compute as pc

    parts = pc.extract_regex(pc.utf8_lower(pa.array(texts)), _DAY_AND_CLOCK)
    day, clock, year = (pc.struct_field(parts, n).to_pandas().fillna("") for n in range(3))
    (of_days, days), (of_clocks, clocks) = pd.factorize(day + year), pd.factorize(clock)
    midnights = _days(pd.Series(days), lambda at_fault, why: complain(at_fault[of_days], why))
    return midnights[of_days] + _times_of_day(pd.Series(clocks))[of_clocks]


def _days(texts: pd.Series, complain: Complain) -> np.ndarray:
    """Read every day in one format, and refuse if a second gives other days."""
    for pattern, plain in (
        (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*", ""),
        (r"(\d)(st|nd|rd|th)\b", r"\1"),
        (r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?", r"\1"),
    ):
        texts = texts.str.replace(pattern, plain, regex=True)
    readings = {form: _in_utc(texts, form).astype("M8[us]") for form in _day_formats(texts[0])}
    best = min(readings.values(), key=lambda days: np.isnat(days).sum())
    if np.isnat(best).any():
        return best
    for form, days in readings.items():
        # Most days also pass for years, but a log that is read so is scattered over decades.
        if np.isnat(days).any() or (form.startswith("%y") and np.ptp(days) > np.ptp(best)):
            continue
        if (days != best).any():
            doubt = "and no date shows the order of the day, the month and the year."
            raise complain(days != best, f"{doubt} {_FORMAT_ADVICE}")
    return best


def _day_formats(example: str) -> list[str]:
    parts = re.fullmatch(r"(\w+)(\W+)(\w+)(\W+)(\w+)(\W*)", example)
    if parts is None:
        return ["%Y%m%d"]
    cells, marks = parts.groups()[::2], parts.groups()[1::2]

    def code(role: str, cell: str) -> str:
        if role == "y":
            return "%Y" if len(cell) == 4 else "%y"
        return "%b" if role == "m" and cell.isalpha() else f"%{role}"

    return [
        "".join(
            code(role, cell) + mark.replace("%", "%%")
            for role, cell, mark in zip(order, cells, marks, strict=True)
        )
        for order in ("dmy", "mdy", "ymd")
    ]


def _times_of_day(texts: pd.Series) -> np.ndarray:
    texts = texts.str.upper().str.replace(r"\W?([AP])\.?M\.?Z?$", r" \1M", regex=True)
    times = _iso("1900-01-01 " + texts.replace("", "00:00")).astype("M8[us]")
    for form in _CLOCKS:
        unread = np.isnat(times)
        times[unread] = _in_utc(texts[unread], form)
    return times - np.datetime64("1900-01-01")


def _unit_of(number: float) -> str | None:
    return next((u for u, n in _UNITS.items() if _FIRST_SECOND <= number / n < _LAST_SECOND), None)


def _of_one_unit(times: np.ndarray, locate: Locate) -> np.ndarray:
    if len(times) == 0:
        return times
    if not np.isfinite([lowest := times.min(), highest := times.max()]).all():
        raise ValueError(f"{locate(int(np.isfinite(times).argmin()))} has an infinite time.")
    unit = _unit_of(highest)
    if unit is None or unit == _unit_of(lowest):
        return times
    # A counter that grows through both ranges also has values between them.
    lower = (times > 0) & (times < _FIRST_SECOND * _UNITS[unit])
    if lower.any() and (other := _unit_of(times[lower].min())) and _unit_of(times[lower].max()):
        rows = int(lower.argmax()), int(times.argmax())
        raise ValueError(
            f"{locate(rows[0])} has the time {times[rows[0]]}, in {other}, beside {highest}, in "
            f"{unit}. Write all times in one unit: seconds or milliseconds, say. {NO_TIMES}"
        )
    return times


def in_common(old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two columns of times in one type, or refuse if they are not on one clock."""
    are_dates = {times.dtype.kind == "M" for times in (old, new)}
    units = set() if True in are_dates else {_unit_of(times.max()) for times in (old, new)}
    if len(are_dates) > 1 or len(units - {None}) > 1:
        raise ValueError(
            f"The new times, such as {new[0]}, are not in the unit of the old, such as {old[0]}. "
            "Convert them to that."
        )
    common = np.promote_types(old.dtype, new.dtype)
    return old.astype(common, copy=False), new.astype(common, copy=False)


def as_date(time: Any) -> Any:
    """Return a Timestamp for a date or a Unix time, and any other number as it is."""
    if isinstance(time, np.datetime64):
        return pd.Timestamp(time)
    unit = _unit_of(time)
    return time if unit is None else pd.Timestamp(time / _UNITS[unit], unit="s")


def as_numbers(times: Any) -> Any:
    """Return dates as seconds since 1970, and numbers as they are."""
    if np.asarray(times).dtype.kind == "M":
        return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return np.asarray(times, float)


def is_duration(value: Any) -> bool:
    return isinstance(value, str | datetime.timedelta | np.timedelta64)


def duration_on(times: np.ndarray, name: str, value: Any) -> Any:
    """Return a duration such as "30D" as something that can be added to these times."""
    if isinstance(value, Real) and not is_duration(value) and times.dtype.kind != "M":
        length: Any = value
    else:
        # pandas reads "3M" as minutes and "30" as nanoseconds, which nobody means.
        is_clear = not (isinstance(value, str) and re.search(r"(\d\s*|\d\s*[mM])$", value))
        delta = pd.NaT
        if is_duration(value) and is_clear:
            text = re.sub(r"(?<=\d)\s*(d|w|weeks?)$", lambda m: m[1][0].upper(), str(value))
            delta = pd.to_timedelta(text if isinstance(value, str) else value, errors="coerce")
        if pd.isna(delta):
            raise ValueError(f"{name}={value!r} is not a duration such as '30D', '2W' or '12h'.")
        is_date = times.dtype.kind == "M"
        length = delta.to_numpy() if is_date else delta.total_seconds() * _per_second(times, name)
    if not length > 0 * length:
        raise ValueError(f"{name} must be longer than nothing, not {value!r}.")
    return length


def moment_on(times: np.ndarray, name: str, value: Any) -> Any:
    """Return a date, or a number in the log's unit, as something to compare with these times."""
    try:
        moments = parse_times([value], str)
    except ValueError:
        raise ValueError(
            f"{name}={value!r} is not clearly a date. Write it as '2024-12-31'."
        ) from None
    return moments_on(times, name, moments)[0]


def moments_on(times: np.ndarray, name: str, moments: np.ndarray) -> np.ndarray:
    """The same for a column from `parse_times`."""
    if times.dtype.kind == "M" and moments.dtype.kind != "M":
        raise ValueError(f"The times are dates, so {name} must be one, such as '2024-12-01'.")
    if times.dtype.kind != "M" and moments.dtype.kind == "M":
        return as_numbers(moments) * _per_second(times, name)
    if times.dtype.kind != "M" and len(times) and len(moments):
        own, given = _unit_of(times.max()), _unit_of(moments.max())
        if own and own != given and not times.min() <= moments.max() <= times.max():
            raise ValueError(
                f"The times are Unix times in {own}, but {name} is in {given or 'another unit'}. "
                "Give that unit, or a date such as '2024-12-31'."
            )
    return moments


def _per_second(times: np.ndarray, name: str) -> float:
    if (unit := _unit_of(times.max())) is None:
        raise ValueError(
            f"The times are plain numbers, up to {times.max()}, so {name} must be a number too. "
            "If they are dates, load them with date_format=, such as '%Y%m%d'."
        )
    return _UNITS[unit]
