"""What a model's file holds, and the checks that make a loaded model safe to use."""

import dataclasses
import importlib
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .. import persistence
from ..data import stored
from .recommender import Recommender

# By attribute: the dtype and the shape. A named size is the same wherever it appears.
Layout = dict[str, tuple[type, tuple[int | str, ...]]]

FACTORS: Layout = {"pu": (np.float32, ("users", "k")), "qi": (np.float32, ("items", "k"))}
_CROWD: Layout = {"popularity": (np.float32, ("items",)), "is_cold": (np.bool_, ("users + 1",))}
_CLASSES: dict[str, type["Saveable"]] = {}


class Saveable(Recommender):
    _LAYOUT: ClassVar[Layout]  # The fitted attributes. In the file they have no underscores.
    _NEEDS_ROWS: ClassVar[bool] = False  # Whether scores are worked out from the training rows.

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("adaerror_surprise."):
            _CLASSES[cls.__name__] = cls

    def save(self, path: persistence.FilePath, serving_only: bool = False) -> None:
        """Write the model to one file, which `load` reads. An existing file is replaced whole.

        The file holds every training event and its time. With `serving_only` it holds neither
        those nor seen items, so the loaded model cannot leave seen items out, update itself or
        report noise.
        """
        data, catalogue = self.data_, self._catalogue
        if serving_only and self._NEEDS_ROWS:
            raise ValueError(
                f"{type(self).__name__} scores from each user's rows, so it cannot be saved with "
                "serving_only."
            )
        kind = next(kind for kind in type(self).__mro__ if kind in _CLASSES.values())
        params = {field.name: getattr(self, field.name) for field in dataclasses.fields(kind)}
        if "callback" in params:
            params["callback"] = None
        if not isinstance(params["random_state"], int | np.integer):
            params["random_state"] = None
        header, arrays = stored.packed(data, with_rows=not serving_only)
        header |= {
            "class": kind.__name__,
            "params": params,
            "history": self.history_.to_dict("list"),
        }
        for name, (_, shape) in self._LAYOUT.items():
            array = getattr(self, name)
            arrays[name.strip("_")] = array[:0] if serving_only and shape == ("rows",) else array
        arrays |= dict(zip(_CROWD, catalogue.crowd, strict=True))
        persistence.write(path, header, arrays)


def load(path: persistence.FilePath) -> Any:
    """Return the model that `save` wrote. Loading runs no code from the file."""
    header, arrays = persistence.read(path)
    if str(header.get("class")) not in _CLASSES:
        importlib.import_module("..baselines", __package__)
    if str(header.get("class")) not in _CLASSES:
        raise ValueError(
            f"{path} holds a {header.get('class')!r}, which this release does not have. "
            "Upgrade adaerror_surprise."
        )
    try:
        return _rebuild(header, arrays)
    except persistence.DAMAGE as error:
        raise ValueError(f"{path} is damaged: {error!r}.") from None


def _rebuild(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Saveable:
    model = _CLASSES[header["class"]](**{k: stored.tupled(v) for k, v in header["params"].items()})
    data = stored.unpacked(header, arrays)
    sizes = {"users": data.n_users, "items": data.n_items, "rows": len(data)}

    def fits(size: int | str, length: int) -> bool:
        if isinstance(size, int):
            return size == length
        name, plus_one, _ = size.partition(" + 1")
        length -= bool(plus_one)
        return sizes.setdefault(name, length) == length

    def checked(layout: Layout) -> dict[str, Any]:
        found = {name: arrays[name.strip("_")] for name in layout}
        for name, (dtype, shape) in layout.items():
            if found[name].ndim != len(shape) or not all(map(fits, shape, found[name].shape)):
                raise ValueError(f"{name} has the wrong shape")
            found[name] = found[name].astype(dtype, "C", "same_kind", copy=False)
        return {name: array if array.ndim else array.item() for name, array in found.items()}

    model.__dict__.update(bu=None, bi=None, trainset=data.to_trainset(), _data=data)
    model.__dict__.update(checked(model._LAYOUT), history_=pd.DataFrame(header["history"]))
    if len(data) == 0:
        model._crowd = tuple(checked(_CROWD).values())
    return model
