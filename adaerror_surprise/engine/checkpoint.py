"""A file from which a fit that was killed carries on to the same result."""

import hashlib
import importlib.metadata
import json
import time
from numbers import Integral
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from .. import persistence
from ..checks import check_number, generator_from

_FORMAT = "adaerror_surprise checkpoint"
_HARMLESS = ("callback", "n_jobs", "verbose")  # Parameters that change no result.


@runtime_checkable
class Changing(Protocol):
    @property
    def CHANGING(self) -> tuple[str, ...]:
        """The attributes that epochs change: arrays, numbers, generators, such objects or lists."""


class Checkpoint:
    """A fit's set-up follows from its seed, so only what the epochs change is kept."""

    def __init__(self, path: persistence.FilePath, seconds: float) -> None:
        check_number("checkpoint_seconds", seconds)
        self._path, self._seconds = Path(path).expanduser(), seconds
        self._saved: tuple[dict[str, Any], dict[str, np.ndarray]] | None = None

    def begin(
        self, name: str, params: dict[str, Any], inputs: list[np.ndarray]
    ) -> np.random.Generator:
        """Read the file, if there is one, and return the fit's generator."""
        params = {k: v for k, v in params.items() if k not in _HARMLESS}
        seed = params["random_state"]
        if not isinstance(seed, Integral):
            seed, params["random_state"] = generator_from(seed).integers(2**63), None
        release = importlib.metadata.version("adaerror_surprise")
        digest = hashlib.sha256(repr((release, name, params)).encode())
        for array in inputs:
            digest.update(np.ascontiguousarray(array).view(np.uint8).data)
        self._header = {"format": _FORMAT, "fit": digest.hexdigest(), "seed": seed}
        if self._path.exists():
            self._saved = header, arrays = persistence.read(self._path, _FORMAT, "a checkpoint")
            if header.pop("seal", None) != _seal(header, arrays):
                raise ValueError(f"{self._path} is a damaged checkpoint. Delete it to start again.")
            if header["fit"] != self._header["fit"]:
                raise ValueError(
                    f"{self._path} is the checkpoint of a fit with other data, parameters or "
                    "release. Delete it, or give another path."
                )
            self._header["seed"] = header["seed"]
        else:  # A path that cannot be written should fail now, not after the first minute.
            persistence.write(self._path, self._header, {})
            self.remove()
        self._last_write = time.monotonic()
        return generator_from(self._header["seed"])

    def restore(self, name: str, thing: object) -> None:
        if self._saved is not None and name in self._saved[0]:
            try:
                _restore(thing, self._saved[0].pop(name), self._saved[1])
            except persistence.DAMAGE as error:
                raise ValueError(f"{self._path} is a damaged checkpoint: {error!r}.") from None

    def write_if_due(self, **things: object) -> None:
        if time.monotonic() - self._last_write >= self._seconds:
            arrays: dict[str, np.ndarray] = {}
            trees = {name: _snapshot(thing, arrays) for name, thing in things.items()}
            header = self._header | trees | {"version": persistence.VERSION}
            persistence.write(self._path, header | {"seal": _seal(header, arrays)}, arrays)
            self._last_write = time.monotonic()

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)


def _seal(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    """Return a digest of all but the arrays' contents, which the archive's own checksums cover.

    Some arrays are first made in a later epoch, and so have nothing to be compared with.
    """
    forms = {name: (array.shape, array.dtype.descr) for name, array in arrays.items()}
    text = json.dumps([header, forms], sort_keys=True, default=persistence.plain)
    return hashlib.sha256(text.encode()).hexdigest()


def _snapshot(thing: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(thing, np.ndarray):
        arrays[name := str(len(arrays))] = thing
        return {"array": name}
    if isinstance(thing, np.random.Generator):
        return thing.bit_generator.state
    if isinstance(thing, Changing):
        return [_snapshot(getattr(thing, name), arrays) for name in thing.CHANGING]
    return [_snapshot(part, arrays) for part in thing] if isinstance(thing, list) else thing


def _restore(thing: Any, saved: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Return the saved value. Arrays are filled in place, since others may hold views of them."""
    if isinstance(saved, dict) and "array" in saved:
        array = arrays.pop(saved["array"])
        if not (isinstance(thing, np.ndarray) and thing.size):
            return array
        if (array.shape, array.dtype) != (thing.shape, thing.dtype):
            raise ValueError(f"an array has the shape {array.shape}, not {thing.shape}")
        thing[...] = array
    elif isinstance(thing, np.random.Generator):
        thing.bit_generator.state = saved
    elif isinstance(thing, Changing):
        for name, part in zip(thing.CHANGING, saved, strict=True):
            setattr(thing, name, _restore(getattr(thing, name), part, arrays))
    elif isinstance(saved, list):
        parts = thing if thing and len(thing) == len(saved) else [None] * len(saved)
        return [_restore(*pair, arrays) for pair in zip(parts, saved, strict=True)]
    else:
        return saved
    return thing
