"""A data set as the plain values and arrays of a model file."""

from typing import Any

import numpy as np

from ..checks import check_choice
from .feedback import KINDS, Feedback
from .ids import IdMap, compact
from .log import RULES, Log
from .ratings import Ratings

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]

_TYPES = {"user_codes": np.int32, "item_codes": np.int32, "values": np.float64}
_EVENTS = "event_"  # Before the names of the log's columns, if merging has changed them.


def packed(data: Ratings, with_rows: bool) -> tuple[Header, Arrays]:
    header = {
        "users": data.users.ids.tolist(),
        "items": data.items.ids.tolist(),
        "mean": data.mean,
        "value_range": data.value_range,
        "rating_scale": data.rating_scale,
        "feedback": data.feedback._asdict(),
        "duplicates": data.duplicates,
    }
    arrays = data.rows.take(slice(None if with_rows else 0)).columns()
    if with_rows and data.rows is not data.log:
        arrays |= {_EVENTS + name: column for name, column in data.log.columns().items()}
    return header, arrays


def unpacked(header: Header, arrays: Arrays) -> Ratings:
    """Raise one of `persistence.DAMAGE` if the contents are not safe to use."""
    users, items = (_id_map(header[side]) for side in ("users", "items"))
    log = rows = _log(arrays, "", (len(users), len(items)))
    if f"{_EVENTS}values" in arrays:
        log = _log(arrays, _EVENTS, (len(users), len(items)))
    if header["version"] == 1:  # It kept no kind, no times and no events.
        feedback = Feedback.of(rows.values, None if header["has_ratings"] else "events")
        header = header | {"feedback": feedback._asdict(), "duplicates": "keep"}
    feedback, (lowest, highest) = Feedback(**header["feedback"]), header["rating_scale"]
    check_choice("kind", feedback.kind, KINDS)
    check_choice("duplicates", header["duplicates"], RULES)
    data = Ratings(users, items, log, feedback, header["duplicates"], (lowest, highest))
    data._knowing(rows=rows)._assume(header["mean"], tuple(header["value_range"]))
    is_alike = log.columns().keys() == rows.columns().keys()
    if not is_alike or (log is not rows and not data.row_of_event.max() < len(rows)):
        raise ValueError("the events and the rows disagree")
    return data


def _log(arrays: Arrays, prefix: str, shape: tuple[int, int]) -> Log:
    columns = {
        name: arrays[prefix + name].astype(dtype, "C", "same_kind", copy=False)
        for name, dtype in _TYPES.items()
    }
    log = Log(**columns, timestamps=arrays.get(f"{prefix}timestamps"))
    if any(column.shape != (log.values.size,) for column in log.columns().values()):
        raise ValueError("the columns differ in length")
    if log.timestamps is not None and log.timestamps.dtype.str[1:3] not in ("i8", "f8", "M8"):
        raise ValueError("the times are not times")
    for codes, count in zip((log.user_codes, log.item_codes), shape, strict=True):
        if codes.min(initial=0) < 0 or codes.max(initial=0) >= count:
            raise ValueError("a row names a user or item that is not there")
    return log


def tupled(value: Any) -> Any:
    """JSON turns tuples into lists."""
    return tuple(map(tupled, value)) if isinstance(value, list) else value


def _id_map(ids: list[Any]) -> IdMap:
    plain = map(tupled, ids) if list in set(map(type, ids)) else ids
    return IdMap(compact(np.fromiter(plain, object, len(ids))))
