"""A fitted model as plain values and arrays: the contents of a model file, and of a pickle."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import persistence
from ..data import Ratings, stored
from ..models import Fallback, Model, Noise, Part
from ..models.gated import GatedBlend
from ..models.model import sizes_of
from ..models.part import Arrays
from .kept_scores import kept_scores
from .migration import ATTRIBUTES, parts_of_version_1


class State(NamedTuple):
    header: dict[str, Any]
    arrays: Arrays


def state_of(model: Model, serving_only: bool = False) -> State:
    parts = list(model.checked().parts.values())  # What is written must open again.
    if serving_only:
        if any(part.holds_rows for part in parts):
            raise ValueError(
                "This model scores from each user's rows, so it cannot be saved with serving_only."
            )
        shares = (model.item_counts / model.data.n_users).astype(np.float32)
        fallback = Fallback(shares, model.catalogue.is_cold)
        parts = [part for part in parts if not isinstance(part, Noise | Fallback)] + [fallback]
        if len(model.data) and isinstance(model.blend, GatedBlend):
            parts.append(kept_scores(model, model.blend))
    header, arrays = stored.packed(model.data, with_rows=not serving_only)
    header |= {"version": persistence.VERSION, "history": model.history.to_dict("list")}
    return State(
        header | {"parts": [type(part).__name__ for part in parts]}, arrays | _arrays(parts)
    )


def model_of(state: State) -> Model:
    """Raise one of `persistence.DAMAGE` if the contents are not safe to use."""
    header, arrays = state
    data = stored.unpacked(header, arrays)
    if header["version"] == 1:
        return _migrated(arrays, data, header["params"], pd.DataFrame(header["history"]))
    if unknown := [name for name in header["parts"] if name not in Part.KINDS]:
        raise persistence.LaterRelease(f"has a part {unknown[0]!r}")
    return _restored(header["parts"], arrays, data, pd.DataFrame(header["history"]))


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


def _restored(names: list[str], arrays: Arrays, data: Ratings, history: pd.DataFrame) -> Model:
    sizes = sizes_of(data)
    model = Model(data, [Part.KINDS[name].restored(arrays, name, sizes) for name in names], history)
    if not model.plain.signals or (len(data) == 0 and model.find(Fallback) is None):
        raise ValueError("a part is missing")
    return model


def _arrays(parts: list[Part]) -> Arrays:
    return {k: v for part in parts for k, v in part.arrays(type(part).__name__).items()}
