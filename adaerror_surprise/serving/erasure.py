"""A model without some of its users."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data import IdMap, Ratings
from ..data.features.table import table_of
from ..data.frames import as_pandas
from ..data.ids import as_column
from ..learners.features.catalogue import drop_encoded_users
from ..models import Factors, Fallback, Model, UserFeatures
from ..models.features import UserGuesses


def ids_to_forget(given: Any, known: IdMap) -> np.ndarray:
    """A request that erases nobody must not pass for one that was carried out."""
    if as_pandas(given) is not None:
        raise TypeError("Give the users' ids, such as one column, and not a whole frame.")
    is_one = pd.api.types.is_scalar(given) or (isinstance(given, tuple) and known.code(given) >= 0)
    ids = np.asarray(as_column([given] if is_one else given))
    if pd.api.types.infer_dtype(ids) == "boolean" and type(known.ids.item(0)) is not bool:
        raise TypeError("Give the users' ids, not a mask.")
    if len(unknown := ids[known.codes(ids) < 0]):
        known.check_zeros("The list of users", unknown)
        warnings.warn(
            f"{len(unknown):,} of the {len(ids):,} users to forget are not in the model, such as "
            f"{unknown.item(0)!r}.",
            stacklevel=3,
        )
    return ids


def without_users(model: Model, ids: np.ndarray) -> Model:
    """Return a new model. The old one is left as it was."""
    old, is_kept = model.data, np.ones(model.data.n_users + 1, bool)
    is_kept[old.users.codes(ids)] = False
    is_kept[-1] = True  # The code UNKNOWN.
    if is_kept.all():
        return model
    users = np.flatnonzero(is_kept)
    kept = {
        "users": users[:-1],
        "users + 1": users,
        "rows": np.flatnonzero(is_kept[old.user_codes]),
    }
    if len(kept["rows"] if len(old) else kept["users"]) == 0:
        raise ValueError("That would leave no users with any data. Delete the model instead.")
    data = _rows_of(old, is_kept)

    def smaller(whole: Model) -> Model:
        less = Model(data, [part.only(kept) for part in whole.parts.values()], whole.history)
        if fallback := less.find(Fallback):  # It holds each item's count over the number of users.
            fallback.popularity = fallback.popularity * np.float32(old.n_users / data.n_users)
        if factors := less.find(Factors):
            factors.is_shared = whole[Factors].is_shared
        return _without_own_tags(less, whole) if less.find(UserGuesses) else less

    result = smaller(model)
    result.ranker.value = model.ranker.value and smaller(model.ranker.value)
    drop_encoded_users()
    return result


def table_without(table: Any, ids: np.ndarray) -> pd.DataFrame:
    """Return a copy of the users' features without these ones' rows."""
    own, frame = table_of(table, "user", "user_features")
    frame = frame.set_axis(pd.Index(own.ids, name=frame.index.name or "user"))
    frame = frame[~np.isin(np.arange(len(own)), own.codes(ids))].copy()
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.remove_unused_categories()
    return frame


def _rows_of(data: Ratings, is_kept: np.ndarray) -> Ratings:
    codes = np.cumsum(is_kept, dtype=np.int32) - 1
    log = rows = data.rows.take(is_kept[data.user_codes]).recoded(codes, None)
    if data.log is not data.rows:
        log = data.log.take(is_kept[data.log.user_codes]).recoded(codes, None)
    # The others' estimates are clipped, and centred, as they were.
    names = ("mean", "value_range", "rating_scale", *(() if len(data) else ("time_range",)))
    less = replace(data, users=IdMap(data.users.ids[is_kept[:-1]]), log=log, source=None)
    return less._knowing(rows=rows, **{name: getattr(data, name) for name in names})


def _without_own_tags(model: Model, whole: Model) -> Model:
    """A label that only those users had, such as an address, would still be there as its hash."""
    features, guesses = model[UserFeatures], model[UserGuesses]
    gone = np.setdiff1d(whole[UserFeatures].tags.indices, features.tags.indices)
    old, tags = features.encoding, np.delete(np.arange(features.tags.shape[1]), gone)
    encoding = replace(old, keys=old.keys[tags], rarities=old.rarities[tags])
    return model.having(
        replace(features, encoding=encoding, tags=features.tags[:, tags]),
        replace(guesses, coefficients=np.delete(guesses.coefficients, gone, axis=0)),
    )
