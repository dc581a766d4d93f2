"""From the chosen columns of any source to a log, with an account of what was done."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..checks import check_choice, check_number
from .columns import AUTO, Auto, Columns, Locate, places_and_values
from .feedback import KINDS, Feedback, Recipe
from .ids import IdMap, encode
from .log import RULES, Log
from .roles import ROLES, kind_of
from .times import parse_times
from .values import LARGEST_RATING, MISSING_WORDS, SKIP_ADVICE, parse_values

MOST_ROWS = 2**31 - 1
_FEWEST_NUMBERED = 10  # Among so many ids such as 17850 or C17850, "NA" is a gap and not a name.
_NOBODY = (*MISSING_WORDS, "-", "?", "(not set)", "guest", "anonymous", "unknown", "undefined")
_UNDOING = re.compile(
    r"(?<![a-z])(?i:(return|refund|cancel|dislike|remove)(s|d|ed|led|lation)?)(?![a-z])"
)

Scale = tuple[float, float]


class RowsWarning(UserWarning):
    """Rows were merged or skipped, as the data's `repr` also says."""


class Source(NamedTuple):
    """How a log was read."""

    names: dict[str, Hashable]  # Of the columns, by role.
    n_read: int
    n_skipped: int


@dataclass(frozen=True)
class Options:
    """What the loaders share; `Ratings` documents them. Making one checks them."""

    kind: str | None = None
    rating_scale: Scale | None = None
    duplicates: str | None = None
    weights: Mapping[Hashable, float] | None = None
    dropna: bool = False
    date_format: str | None = None
    decimal: str | None = None
    drops_values: bool = False  # Whether the user gave rating=None or kind="events".

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, (None, *KINDS))
        check_choice("duplicates", self.duplicates, (None, *RULES))
        check_choice("dropna", self.dropna, (False, True))
        check_choice("decimal", self.decimal, (None, ".", ","))
        object.__setattr__(self, "rating_scale", checked_scale(self.rating_scale))
        if self.weights is not None:
            if not isinstance(self.weights, Mapping):
                raise ValueError(f"weights must be {{event type: weight}}, not {self.weights!r}.")
            for name, weight in self.weights.items():
                check_number(f"The weight of {name!r}", weight, -LARGEST_RATING, LARGEST_RATING)

    def wanted(self, *columns: Any) -> dict[str, Any]:
        """Return what to ask of `choose_columns`, from a column or AUTO for each role in turn."""
        wanted = dict.fromkeys(ROLES, AUTO) | dict(zip(ROLES, columns, strict=False))
        if self.kind == "events" and wanted["rating"] is AUTO:
            return wanted | {"rating": Auto.EVENT_WEIGHTS}
        return wanted


def checked_scale(scale: Any) -> Scale | None:
    if scale is None:
        return None
    if np.shape(scale) != (2,) or not float(scale[0]) <= float(scale[1]):
        raise ValueError(f"rating_scale must be (lowest, highest), not {scale!r}.")
    return float(scale[0]), float(scale[1])


class Reading(NamedTuple):
    users: IdMap
    items: IdMap
    log: Log
    feedback: Feedback
    source: Source
    locate: Locate  # For the rows of the log.


def read_log(columns: Columns, options: Options) -> Reading:
    lengths = {role: len(column) for role, column in columns.cells.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns differ in length: {lengths}.")
    if lengths["user"] > MOST_ROWS:
        raise ValueError(f"There are {lengths['user']:,} rows; the limit is {MOST_ROWS:,}.")
    n_read, kind = lengths["user"] + columns.n_skipped, _stated_kind(columns, options)
    columns = _in_use(columns, kind)
    columns = _complete_rows(columns) if options.dropna else columns
    cells, locate = columns.cells, columns.locate

    (user_codes, users), (item_codes, items) = (_ids(columns, role) for role in ("user", "item"))
    _refuse_second_header(columns, (users, items), (user_codes, item_codes))
    if "rating" in cells:
        values = parse_values(cells["rating"], locate, options.decimal, kind)
    else:
        values = np.ones(len(user_codes))
    feedback = Feedback.of(values, kind)._replace(recipe=_recipe(columns, options))
    if "event" in cells and feedback.kind != "ratings":
        values *= _type_weights(cells["event"], options.weights, locate)
    times = None
    if "timestamp" in cells:
        times = parse_times(cells["timestamp"], locate, options.date_format)
    source = Source(columns.names, n_read, columns.n_skipped)
    log = Log(user_codes, item_codes, values, times)
    return Reading(users, items, log, feedback, source, locate)


def _recipe(columns: Columns, options: Options) -> Recipe | None:
    if not all(isinstance(columns.names.get(role), str) for role in columns.cells):
        return None
    names = {role: str(name) for role, name in columns.names.items()}
    weights = None if options.weights is None else tuple(options.weights.items())
    return Recipe(names, weights, options.drops_values, options.date_format, options.decimal)


def _stated_kind(columns: Columns, options: Options) -> str | None:
    """Return the kind that an option or a name gives, if any."""
    has_values = "rating" in columns.cells
    kind = options.kind or (kind_of(columns.names.get("rating")) if has_values else "events")
    if kind == "ratings" and not has_values:
        raise ValueError("kind='ratings' needs a column of ratings. Name it with rating=.")
    if options.weights is None:
        return kind or (options.rating_scale and "ratings")
    if "event" not in columns.cells:
        raise ValueError("weights= needs a column of event types. Name it with event=.")
    if kind == "ratings":
        raise ValueError("Ratings take no weights. Give rating=None to weigh the events alone.")
    return kind or "counts"


def _in_use(columns: Columns, kind: str | None) -> Columns:
    """Leave out a column of times that is wholly blank, and the event types of ratings."""
    cells = dict(columns.cells)
    if "timestamp" in cells and all(pd.isna(cells["timestamp"][:n]).all() for n in (1, None)):
        del cells["timestamp"]
    if kind == "ratings":
        cells.pop("event", None)
    names = {role: name for role, name in columns.names.items() if role in cells}
    return replace(columns, cells=cells, names=names)


def _complete_rows(columns: Columns) -> Columns:
    needed = {role: cells for role, cells in columns.cells.items() if role != "event"}
    gaps = np.logical_or.reduce([_gaps(cells, role) for role, cells in needed.items()])
    if not gaps.any():
        return columns
    if gaps.all():
        raise ValueError(f"Every row lacks one of: {', '.join(needed)}. No row is left.")
    kept = np.flatnonzero(~gaps)
    cells = {role: column.take(kept) for role, column in columns.cells.items()}
    n_skipped = columns.n_skipped + len(gaps) - len(kept)
    return replace(
        columns, cells=cells, locate=lambda row: columns.locate(int(kept[row])), n_skipped=n_skipped
    )


def _gaps(column: Any, role: str) -> np.ndarray:
    if column.dtype.kind in "biufmM":
        return np.asarray(pd.isna(column))
    places, distinct = places_and_values(column)
    blank = _blank_ids(distinct) if role in ("user", "item") else _among(distinct, MISSING_WORDS)
    return np.append(blank, True)[places]


def _among(cells: Any, words: tuple[str, ...]) -> np.ndarray:
    """Mark the cells that are blank or one of these words."""
    wanted = {"", *words}
    return np.array([str(cell).strip().lower() in wanted for cell in cells.tolist()], bool)


def _blank_ids(ids: Any) -> np.ndarray:
    """R and databases write a gap as a word, but among names that word may be a name."""
    blank = _among(ids, _NOBODY)
    if not blank.any():
        return blank
    others = pd.Series(np.asarray(ids, object)[~blank]).astype(str)
    if (
        len(others) >= _FEWEST_NUMBERED
        and others.str.fullmatch(r"[A-Za-z]{0,4}[-_]?\d+(\.0)?").all()
    ):
        return blank
    return _among(ids, ())


def _ids(columns: Columns, role: str) -> tuple[np.ndarray, IdMap]:
    codes, ids = encode(columns.cells[role], role, columns.locate)
    if ids.ids.dtype == object and (blank := _blank_ids(ids.ids)).any():
        row = int(blank[codes].argmax())
        raise ValueError(
            f"{columns.locate(row)} has no {role}, only {ids.ids[codes[row]]!r}. {SKIP_ADVICE}"
        )
    return codes, ids


def _refuse_second_header(
    columns: Columns, maps: tuple[IdMap, IdMap], codes: tuple[np.ndarray, np.ndarray]
) -> None:
    """Joined files repeat their header, which could pass for an event."""
    names = [columns.names.get(role) for role in ("user", "item")]
    if not all(
        isinstance(n, str) and m.ids.dtype == object for n, m in zip(names, maps, strict=True)
    ):
        return
    users, items = (ids.ids == name for ids, name in zip(maps, names, strict=True))
    if users.any() and (rows := users[codes[0]] & items[codes[1]]).any():
        raise ValueError(f"{columns.locate(int(rows.argmax()))} repeats the header. Delete it.")


def _type_weights(column: Any, weights: Mapping[Hashable, float] | None, locate: Locate) -> Any:
    if weights is None:
        names = list(map(str, pd.Series(column).dropna().unique()))
        if any(map(_UNDOING.search, names)):
            raise ValueError(
                f"Some of the event types {names[:20]} undo others. Give each a weight, as in "
                "weights={'purchase': 1, 'return': -1}, or event=None to count every row alike."
            )
        return 1.0
    codes, types = encode(column, "event type", locate)
    places = IdMap(np.fromiter(weights, object)).codes_of(types)
    if (places < 0).any():
        raise ValueError(
            f"{locate(int((places < 0)[codes].argmax()))} has an event type with no weight. Add "
            f"{types.ids[places < 0].tolist()[:20]} to weights=; a weight of 0 only marks as seen."
        )
    return np.array(list(weights.values()), float)[places][codes]
