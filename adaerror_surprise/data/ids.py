"""The map between raw ids and the codes 0, 1, 2, … that index arrays."""

import itertools
import re
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .columns import Locate, places_and_values

UNKNOWN = -1
_NUMBER = (int, float, np.integer, np.floating)
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")


class IdMap:
    """Raw ids in order of their codes.

    196 and "196" find the same code unless the map holds both; "007" is never 7.
    """

    def __init__(self, ids: np.ndarray) -> None:
        self.ids = ids

    def __len__(self) -> int:
        return len(self.ids)

    def __getstate__(self) -> dict[str, np.ndarray]:
        return {"ids": self.ids}

    @cached_property
    def code_by_id(self) -> dict[Hashable, int]:
        return dict(zip(self.ids.tolist(), itertools.count()))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.ids)

    def code(self, raw_id: Hashable) -> int:
        """Return the id's code, or UNKNOWN."""
        code = self.code_by_id.get(raw_id)
        if code is not None:
            return code
        if isinstance(raw_id, str) and _PLAIN_INTEGER.fullmatch(raw_id):
            return self.code_by_id.get(int(raw_id), UNKNOWN)
        if isinstance(raw_id, _NUMBER) and -1e100 < raw_id < 1e100 and raw_id % 1 == 0:
            return self.code_by_id.get(str(int(raw_id)), UNKNOWN)
        return UNKNOWN

    def codes(self, raw_ids: Iterable[Hashable]) -> np.ndarray:
        """Return the code of each id, or UNKNOWN."""
        column = as_column(raw_ids)
        if column.dtype == self.ids.dtype == np.int64:
            return self._index.get_indexer(column).astype(np.int32)
        places, distinct = places_and_values(column)
        # Missing values have the place -1, which picks the last code.
        return np.append(self._distinct_codes(distinct.tolist()), np.int32(UNKNOWN))[places]

    def codes_of(self, other: "IdMap") -> np.ndarray:
        """Return the code of each of the other's ids, or UNKNOWN."""
        if other is self:
            return np.arange(len(self), dtype=np.int32)
        if other.ids.dtype == np.int64:
            return self.codes(other.ids)
        return self._distinct_codes(other.ids.tolist())

    def _distinct_codes(self, raw_ids: list[Hashable]) -> np.ndarray:
        found = map(self.code_by_id.get, raw_ids, itertools.repeat(UNKNOWN))
        codes = np.fromiter(found, np.int32, len(raw_ids))
        missed = np.flatnonzero(codes == UNKNOWN).tolist()
        codes[missed] = [self.code(raw_ids[n]) for n in missed]
        return codes

    def extended(self, other: "IdMap") -> tuple["IdMap", np.ndarray]:
        """Return this map with the other's new ids appended, and the codes of all its ids."""
        codes = self.codes_of(other)
        if not (new := codes == UNKNOWN).any():
            return self, codes
        codes[new] = len(self) + np.arange(new.sum())
        return IdMap(np.concatenate([self.ids, other.ids[new]])), codes


def as_column(values: Any) -> Any:
    """Return a one-dimensional array or Series, without coercing ids to a common type."""
    if isinstance(values, np.ndarray | pd.Series | pd.Index | pd.Categorical):
        if values.ndim != 1:
            raise ValueError(f"Ids must be one-dimensional, not of shape {values.shape}.")
        return values
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"Expected a list or array of ids, not {values!r}.")
    return np.fromiter(values, object)


def encode(raw_ids: Any, role: str, locate: Locate) -> tuple[np.ndarray, IdMap]:
    """Number the ids in order of first appearance."""
    codes, distinct = pd.factorize(as_column(raw_ids))
    if len(codes) and codes.min() < 0:
        raise ValueError(f"{locate(int(codes.argmin()))} has no {role}.")
    return codes.astype(np.int32), IdMap(compact(np.asarray(distinct)))


def compact(ids: np.ndarray) -> np.ndarray:
    """Return int64 where that is exact, and Python objects otherwise."""
    if ids.dtype.kind == "i":
        return ids.astype(np.int64)
    objects = pd.Index(ids).to_numpy(object) if ids.dtype.kind in "mM" else ids.astype(object)
    if pd.api.types.infer_dtype(objects) == "integer" and max(map(abs, objects)) < 2**63:
        return objects.astype(np.int64)
    return objects
