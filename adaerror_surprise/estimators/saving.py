"""What a model's file holds, and the checks that make a loaded model safe to use."""

import dataclasses
import importlib
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .. import persistence
from ..data import IdMap, Ratings
from ..data.ids import compact
from .recommender import Recommender

# By attribute: the dtype and the shape. A named size is the same wherever it appears.
Layout = dict[str, tuple[type, tuple[int | str, ...]]]

FACTORS: Layout = {"pu": (np.float32, ("users", "k")), "qi": (np.float32, ("items", "k"))}
_ROWS: Layout = {
    "user_codes": (np.int32, ("rows",)),
    "item_codes": (np.int32, ("rows",)),
    "values": (np.float64, ("rows",)),
}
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

        The file holds every training rating. With `serving_only` it holds neither ratings nor
        seen items, so the loaded model cannot leave those out, update itself or report noise.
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
        header = {
            "class": kind.__name__,
            "params": params,
            "users": data.users.ids.tolist(),
            "items": data.items.ids.tolist(),
            "mean": data.mean,
            "value_range": data.value_range,
            "rating_scale": data.rating_scale,
            "has_ratings": data.has_ratings,
            "history": self.history_.to_dict("list"),
        }
        arrays = {name.strip("_"): getattr(self, name) for name in self._LAYOUT}
        arrays |= {name: getattr(data, name) for name in _ROWS}
        arrays |= dict(zip(_CROWD, catalogue.crowd, strict=True))
        if serving_only:
            layout = _ROWS | {name.strip("_"): form for name, form in self._LAYOUT.items()}
            arrays |= {name: arrays[name][:0] for name in layout if layout[name][1] == ("rows",)}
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
    model = _CLASSES[header["class"]](**{k: _tupled(v) for k, v in header["params"].items()})
    users, items = (_id_map(header[side]) for side in ("users", "items"))
    sizes = {"users": len(users), "items": len(items)}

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

    lowest, highest = header["rating_scale"]
    rows = checked(_ROWS)
    data = Ratings(
        users, items, declared_scale=(lowest, highest), has_ratings=header["has_ratings"], **rows
    )
    for codes, count in zip((data.user_codes, data.item_codes), data.shape, strict=True):
        if codes.min(initial=0) < 0 or codes.max(initial=0) >= count:
            raise ValueError("a row names a user or item that is not there")
    data._assume(header["mean"], tuple(header["value_range"]))
    model.__dict__.update(bu=None, bi=None, trainset=data.to_trainset(), _data=data)
    model.__dict__.update(checked(model._LAYOUT), history_=pd.DataFrame(header["history"]))
    if len(data) == 0:
        model._crowd = tuple(checked(_CROWD).values())
    return model


def _tupled(value: Any) -> Any:
    """JSON turns tuples into lists."""
    return tuple(map(_tupled, value)) if isinstance(value, list) else value


def _id_map(ids: list[Any]) -> IdMap:
    plain = map(_tupled, ids) if list in set(map(type, ids)) else ids
    return IdMap(compact(np.fromiter(plain, object, len(ids))))
