"""Data in any of the forms that `fit` and `evaluate` take, as a Ratings."""

from typing import Any

import scipy
from surprise import Dataset, Trainset

from . import frames, surprise_objects
from .columns import AUTO, SAMPLE_ROWS, holds_times
from .feedback import Feedback
from .ratings import Ratings
from .reading import Options


def as_ratings(data: Any, duplicates: str | None = None) -> Ratings:
    """Take a Ratings, Trainset, Dataset, frame, sparse matrix or Surprise test set."""
    if isinstance(data, Ratings | Trainset):
        ratings = data if isinstance(data, Ratings) else Ratings.from_trainset(data)
        ratings.log.check(ratings.users, ratings.items)
        return ratings
    options = Options(duplicates=duplicates)
    if isinstance(data, Dataset):
        return Ratings._read_dataset(data, options)
    if isinstance(data, list):
        return Ratings._read(surprise_objects.row_columns(data), options)
    if (frame := frames.as_pandas(data)) is not None:
        return Ratings._read(frames.frame_columns(frame, options.wanted()), options)
    if scipy.sparse.issparse(data):
        return Ratings._read_sparse(data, options)
    raise TypeError(
        "Expected a Ratings, a Surprise Trainset or Dataset, a frame in memory, a sparse matrix or "
        f"a list of (user, item, rating), not {type(data).__name__}. For a file, use "
        "Ratings.from_file."
    )


def as_ratings_like(data: Any, known: Feedback, needs_values: bool = False) -> Ratings:
    """Read more rows, unmerged, as the known ones were read: by the same columns and weights."""
    if known.kind != "ratings" and isinstance(data, list):
        columns = surprise_objects.row_columns(data)
        if len(columns.cells) == 3 and holds_times(columns.cells.get("rating", ())[:SAMPLE_ROWS]):
            columns.cells["timestamp"] = columns.cells.pop("rating")  # It is no count.
        return Ratings._read(columns, Options(duplicates="keep")).like(known)
    frame = frames.as_pandas(data)
    present = set() if frame is None else {*frame.columns, *frame.index.names}
    if (options := options_like(known, present, needs_values)) is None:
        return as_ratings(data if frame is None else frame, "keep").like(known)
    return Ratings.from_frame(frame, **options).like(known)


def options_like(
    known: Feedback, present: set[Any], needs_values: bool = False
) -> dict[str, Any] | None:
    """Return how to load a table with these columns, or None if they are not those of before."""
    if (recipe := known.recipe) is None:
        return None
    names: dict[str, Any] = {role: n if n in present else None for role, n in recipe.names.items()}
    if any(name is None for role, name in names.items() if role != "timestamp"):
        return None
    drops_values = recipe.drops_values and not needs_values
    return names | {
        "timestamp": names.get("timestamp") or AUTO,
        "weights": None if recipe.weights is None else dict(recipe.weights),
        "kind": known.kind if "rating" in names or drops_values else None,
        "duplicates": "keep",
        "date_format": recipe.date_format,
        "decimal": recipe.decimal,
    }
