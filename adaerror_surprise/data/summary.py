"""What a data set is and how it was read, in a line or two."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from .times import as_date

if TYPE_CHECKING:
    from .ratings import Ratings

_LABELS = {"rating": "value", "timestamp": "time", "event": "event type"}


def size_of(data: "Ratings") -> str:
    rows = "pairs with " * (data.kind != "ratings" and data.n_merged > 0)
    return f"{len(data):,} {rows}{data.kind}, {data.n_users:,} users, {data.n_items:,} items"


def summarise(data: "Ratings") -> list[str]:
    log, contents = data.log, [size_of(data)]
    if len(log) and (data.has_ratings or (log.values != 1).any()):
        contents.append(f"values {log.values.min():,.6g} to {log.values.max():,.6g}")
    if len(log) and log.timestamps is not None:
        contents.append(f"times {_time(log.timestamps.min())} to {_time(log.timestamps.max())}")
    source, reading = data.source, []
    if source and source.names:
        reading.append(", ".join(map(_column, source.names.items())))
    if source and (source.names or source.n_skipped or data.n_merged):
        counts = f"{source.n_read:,} rows read, {source.n_skipped:,} skipped"
        reading.append(f"{counts}, {data.n_merged:,} merged")
    return ["; ".join(parts) for parts in (contents, reading) if parts]


def _column(role_and_name: tuple[str, Any]) -> str:
    role, name = role_and_name
    return f"{_LABELS.get(role, role)}: {name if isinstance(name, str) else f'column {name}'}"


def _time(time: Any) -> str:
    date = as_date(time)
    return f"{date:%Y-%m-%d}" if isinstance(date, pd.Timestamp) else f"{date:,.12g}"
