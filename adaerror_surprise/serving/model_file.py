"""A fitted model as plain values and arrays: the contents of a model file, and of a pickle."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import persistence
from ..data import Ratings, stored
from ..models import Drift, Fallback, GradedPositives, Liking, Model, Noise, Part, UserFeatures
from ..models.model import sizes_of
from ..models.part import Arrays
from .kept_scores import kept_scores
from .migration import ATTRIBUTES, parts_of_version_1

_RANKER = "ranker."  # Before the names of the parts behind a rating model's lists.


class State(NamedTuple):
    header: dict[str, Any]
    arrays: Arrays


def state_of(model: Model, serving_only: bool = False, with_ranker: bool = True) -> State:
    header, arrays = stored.packed(model.data, with_rows=not serving_only)
    header |= {"version": persistence.VERSION, "history": model.history.to_dict("list")}
    models = {"": model} | ({_RANKER: model.listing} if with_ranker and model.ranker.value else {})
    if serving_only and _RANKER not in models:
        models[""] = model.without(Liking)
    for prefix, each in models.items():
        parts = list(each.checked().parts.values())  # What is written must open again.
        parts = _for_serving(each, parts) if serving_only else parts
        header[f"{prefix}parts"] = [type(part).__name__ for part in parts]
        for part in parts:
            arrays |= part.arrays(prefix + type(part).__name__)
    return State(header, arrays)


def _for_serving(model: Model, parts: list[Part]) -> list[Part]:
    if any(part.holds_rows for part in parts):
        raise ValueError(
            "This model scores from each user's rows, so it cannot be saved with serving_only."
        )
    shares = (model.item_counts / model.data.n_users).astype(np.float32)
    parts = [part for part in parts if not isinstance(part, Noise | Drift | Fallback)]
    if users := model.find(UserFeatures):  # Only a refit reads their rows.
        blank = users.rows.take(nobody := np.empty(0, int)).placed(nobody, model.data.n_users)
        parts = [users.having(blank) if isinstance(part, UserFeatures) else part for part in parts]
    parts.append(Fallback(shares, model.catalogue.is_cold))
    return [*parts, kept_scores(model)] if len(model.data) and model.mixture else parts


def model_of(state: State) -> Model:
    """Raise one of `persistence.DAMAGE` if the contents are not safe to use."""
    header, arrays = state
    data = stored.unpacked(header, arrays)
    if header["version"] == 1:
        return _migrated(arrays, data, header["params"], pd.DataFrame(header["history"]))
    model = _restored(state, "", data)
    if f"{_RANKER}parts" in header:
        model.ranker.value = ranker = _restored(state, _RANKER, data)
        if not (ranker.find(GradedPositives) and ranker.mixture):
            raise ValueError("a part of the ranker is missing")
    return model


def take_from_pickle(attributes: dict[str, Any]) -> Model | None:
    """Remove the fitted model from an estimator's pickled attributes, and return it."""
    if "model_" in attributes:
        header, arrays = attributes.pop("model_")
        if header["version"] > persistence.VERSION:
            raise ValueError(
                "This model was pickled by a later release. Upgrade adaerror_surprise."
            )
        return model_of(State(header, arrays))
    if "_data" not in attributes:
        return None
    found = {name.strip("_"): attributes.pop(name) for name in ATTRIBUTES if name in attributes}
    found |= zip(("popularity", "is_cold"), attributes.pop("_crowd", None) or (), strict=False)
    arrays = {name: np.asarray(value) for name, value in found.items() if value is not None}
    return _migrated(arrays, attributes.pop("_data"), attributes, attributes.pop("history_"))


def _migrated(
    arrays: Arrays, data: Ratings, params: dict[str, Any], history: pd.DataFrame
) -> Model:
    return Model(data, parts_of_version_1(arrays, data, params), history).checked()


def _restored(state: State, prefix: str, data: Ratings) -> Model:
    names, sizes = state.header[f"{prefix}parts"], sizes_of(data)
    if unknown := [name for name in names if name not in Part.KINDS]:
        raise persistence.LaterRelease(f"has a part {unknown[0]!r}")
    parts = [Part.KINDS[name].restored(state.arrays, prefix + name, sizes) for name in names]
    model = Model(data, parts, pd.DataFrame(state.header["history"]))
    if not model.plain.signals or (len(data) == 0 and model.find(Fallback) is None):
        raise ValueError("a part is missing")
    return model
