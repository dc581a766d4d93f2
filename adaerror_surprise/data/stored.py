"""A data set as the plain values and arrays of a model file."""

from typing import Any

import numpy as np

from ..checks import check_choice
from .feedback import KINDS, Feedback, Recipe
from .ids import IdMap, compact
from .log import RULES, Log
from .ratings import Ratings

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]

_TYPES = {"user_codes": np.int32, "item_codes": np.int32, "values": np.float64}
_EVENTS = "event_"  # Before the names of the log's columns, if merging has changed them.


def packed(data: Ratings, with_rows: bool) -> tuple[Header, Arrays]:
    header = {
        "mean": data.mean,
        "value_range": data.value_range,
        "rating_scale": data.rating_scale,
        "is_scale_declared": data.declared_scale is not None,
        "feedback": data.feedback._asdict(),
        "duplicates": data.duplicates,
        "is_random_part": data.is_random_part,
    }
    arrays = data.rows.take(slice(None if with_rows else 0)).columns()
    for side, ids in (("users", data.users.ids), ("items", data.items.ids)):
        header[side] = ids.tolist() if ids.dtype == object else None
        arrays |= {} if ids.dtype == object else {side: ids}
    if with_rows and data.rows is not data.log:
        arrays |= {_EVENTS + name: column for name, column in data.log.columns().items()}
    if not with_rows and data.time_range is not None:
        arrays["time_range"] = data.time_range
    return header, arrays


def unpacked(header: Header, arrays: Arrays) -> Ratings:
    """Raise one of `persistence.DAMAGE` if the contents are not safe to use."""
    users, items = (_id_map(header[side], arrays.get(side)) for side in ("users", "items"))
    log = rows = _log(arrays, "", users, items)
    if f"{_EVENTS}values" in arrays:
        log = _log(arrays, _EVENTS, users, items)
    if header["version"] == 1:  # It kept no kind, no times and no events.
        feedback = Feedback.of(rows.values, None if header["has_ratings"] else "events")
        header = header | {"feedback": feedback._asdict(), "duplicates": "keep"}
        header["is_scale_declared"] = header["is_random_part"] = False
    feedback, (lowest, highest) = Feedback(**header["feedback"]), header["rating_scale"]
    declared = (lowest, highest) if header["is_scale_declared"] else None
    if feedback.recipe is not None:
        feedback = feedback._replace(recipe=Recipe(*tupled(feedback.recipe)))
    check_choice("kind", feedback.kind, KINDS)
    check_choice("duplicates", header["duplicates"], RULES)
    data = Ratings(
        users,
        items,
        log,
        feedback,
        header["duplicates"],
        declared,
        None,
        bool(header["is_random_part"]),
    )
    data._knowing(rows=rows, rating_scale=(lowest, highest))._assume(
        header["mean"], tuple(header["value_range"])
    )
    if "time_range" in arrays and log.timestamps is not None:
        data._knowing(time_range=arrays["time_range"].astype(log.timestamps.dtype).reshape(2))
    is_alike = log.columns().keys() == rows.columns().keys()
    if not is_alike or (log is not rows and not data.row_of_event.max() < len(rows)):
        raise ValueError("the events and the rows disagree")
    return data


def _log(arrays: Arrays, prefix: str, users: IdMap, items: IdMap) -> Log:
    columns: dict[str, np.ndarray] = {
        name: arrays[prefix + name].astype(dtype, "C", "same_kind", copy=False)
        for name, dtype in _TYPES.items()
    }
    log = Log(**columns, timestamps=arrays.get(f"{prefix}timestamps"))
    log.check(users, items)
    if log.timestamps is not None and log.timestamps.dtype.str[1:3] not in ("i8", "f8", "M8"):
        raise ValueError("the times are not times")
    return log


def tupled(value: Any) -> Any:
    """JSON turns tuples into lists."""
    return tuple(map(tupled, value)) if isinstance(value, list) else value


def _id_map(ids: list[Any], integers: np.ndarray | None) -> IdMap:
    if integers is not None:
        return IdMap(integers.astype(np.int64, casting="same_kind", copy=False).ravel())
    plain = map(tupled, ids) if list in set(map(type, ids)) else ids
    return IdMap(compact(np.fromiter(plain, object, len(ids))))
