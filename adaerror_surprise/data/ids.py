"""The map between raw ids and the codes 0, 1, 2, … that index arrays."""

import itertools
import re
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..kernels import ordering
from .columns import Locate, places_and_values
from .values import SKIP_ADVICE

UNKNOWN = -1
_NUMBER = (int, float, np.integer, np.floating)
# After a NaN, pandas writes 196 as 196.0, or 196,0.
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,99})([.,]0)?")


class IdMap:
    """Raw ids in order of their codes.

    196, "196" and "196.0" find the same code; "007" is never 7.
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
        if isinstance(raw_id, str) and (whole := _WHOLE.fullmatch(raw_id)):
            number = int(whole[1])
        elif isinstance(raw_id, _NUMBER) and -1e100 < raw_id < 1e100 and raw_id % 1 == 0:
            number = int(raw_id)
        elif isinstance(raw_id, str):  # Files are read without the spaces around an id.
            return UNKNOWN if (bare := raw_id.strip()) == raw_id else self.code(bare)
        else:
            return self.code(_unwrapped(raw_id)) if _is_wrapped(raw_id) else UNKNOWN
        for spelling in (number, str(number), f"{number}.0"):
            if (code := self.code_by_id.get(spelling)) is not None:
                return code
        return UNKNOWN

    def codes(self, raw_ids: Iterable[Hashable]) -> np.ndarray:
        """Return the code of each id, or UNKNOWN."""
        column = as_column(raw_ids)
        if column.dtype == self.ids.dtype == np.int64:
            return self._index.get_indexer(column).astype(np.int32)
        places, distinct = places_and_values(column)
        # Missing values have the place -1, which picks the last code.
        return np.append(self._distinct_codes(distinct.tolist()), np.int32(UNKNOWN))[places]

    @cached_property
    def _padded(self) -> "IdMap":
        """The ids with leading zeros, without them."""
        texts = (
            (raw for raw in self.ids.tolist() if isinstance(raw, str))
            if self.ids.dtype == object
            else ()
        )
        bare = dict.fromkeys(
            text.lstrip("0") for text in texts if text[:1] == "0" and text.isdecimal()
        )
        return IdMap(np.array([text for text in bare if self.code(text) < 0], object))

    def check_zeros(self, name: str, raw_ids: Any) -> None:
        """Refuse ids that lost their leading zeros, since the others would match as if all did."""
        if len(self._padded) and (lost := np.flatnonzero(self._padded.codes(raw_ids) >= 0)).size:
            raise ValueError(
                f"{name} has the id {list(raw_ids)[lost[0]]}, which the model knows only with "
                "leading zeros. Read both ids as text, with dtype=str."
            )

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
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"Expected a list or array of ids, not {values!r}.")
    if isinstance(values, pd.Series | pd.Index | pd.Categorical):
        return values
    if hasattr(values, "__array__"):  # Also Arrow, Polars and tensors.
        array = np.asarray(values)
        if array.ndim != 1:
            raise ValueError(f"Ids must be one-dimensional, not of shape {array.shape}.")
        # Integers with a gap come out as floats, which would round the large ones.
        if array is values or array.dtype.kind != "f" or not np.isnan(array).any():
            return array
    column = np.fromiter(values, object)
    if len(column) and _is_wrapped(column[0]):
        return np.fromiter(map(_unwrapped, column), object)
    return column


def _is_wrapped(value: Any) -> bool:
    """Whether it is an Arrow scalar or a tensor of one number, which equal no plain id."""
    is_tensor = getattr(value, "ndim", None) == 0 and not isinstance(value, np.generic)
    return is_tensor or hasattr(value, "as_py")


def _unwrapped(value: Any) -> Any:
    if not _is_wrapped(value):
        return value
    return value.as_py() if hasattr(value, "as_py") else value.item()


def encode(raw_ids: Any, role: str, locate: Locate) -> tuple[np.ndarray, IdMap]:
    """Number the ids in order of first appearance."""
    places, distinct = places_and_values(raw_ids)
    if len(places) and places.min() < 0:
        raise ValueError(f"{locate(int(places.argmin()))} has no {role}. {SKIP_ADVICE}")
    codes, ids = places.astype(np.int32, copy=False), np.asarray(distinct)
    if raw_ids.dtype.name == "category":
        codes, used = ordering.number_by_appearance(np.ascontiguousarray(codes), len(ids))
        ids = ids[used]
    ids = _whole_numbers(ids, role)
    if ids.dtype == object and _are_whole_with_points(ids):
        same, ids = pd.factorize(
            np.array([text.removesuffix(".0").removesuffix(",0") for text in ids], object)
        )
        codes = same.astype(np.int32).take(codes)
    return codes, checked_map(ids, role)


def _whole_numbers(ids: np.ndarray, role: str) -> np.ndarray:
    """Undo what a NaN does to a column of integers."""
    if ids.dtype.kind != "f" or not np.isfinite(ids).all() or (ids % 1).any():
        return ids
    if np.abs(ids).max(initial=0) >= 2.0 ** (np.finfo(ids.dtype).nmant + 1):
        raise ValueError(
            f"The {role} ids are {ids.dtype} numbers too large to be exact, so some may have "
            "become one. Read that column as text or as integers."
        )
    return ids.astype(np.int64)


def _are_whole_with_points(ids: np.ndarray) -> bool:
    if pd.api.types.infer_dtype(ids) != "string":
        return False
    lines = "\n".join(ids.tolist()) + "\n"
    return (".0\n" in lines or ",0\n" in lines) and all(map(_WHOLE.fullmatch, ids))


def is_mixed(ids: Any) -> bool:
    return pd.api.types.infer_dtype(ids).startswith("mixed")


def checked_map(ids: np.ndarray, role: str) -> IdMap:
    """Refuse distinct ids among which one stands both as a number and as text."""
    found = IdMap(compact(ids))
    if found.ids.dtype == object and is_mixed(found.ids):
        for text in found.ids:
            whole = isinstance(text, str) and _WHOLE.fullmatch(text)
            if whole and int(whole[1]) in found.code_by_id:
                raise ValueError(
                    f"The {role} ids hold both the number {whole[1]} and the text {text!r}. Give "
                    "that column one type, as astype(str) does."
                )
    return found


def compact(ids: np.ndarray) -> np.ndarray:
    """Return int64 where that is exact, and Python objects otherwise."""
    if ids.dtype.kind == "i":
        return ids.astype(np.int64)
    objects = pd.Index(ids).to_numpy(object) if ids.dtype.kind in "mM" else ids.astype(object)
    if pd.api.types.infer_dtype(objects) == "integer" and max(map(abs, objects)) < 2**63:
        return objects.astype(np.int64)
    return objects
