"""Compiled kernels: arrays in, arrays out. They trust their callers to check indices."""

import importlib
import os
import sys
from typing import TYPE_CHECKING

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

# MSVC's one flag for AVX-512 allows all five of its common subsets.
_AVX512 = ("AVX512F", "AVX512CD", "AVX512BW", "AVX512DQ", "AVX512VL")
_NEEDS = {"avx512": (*_AVX512, "AVX2", "FMA3"), "avx2": ("AVX2", "FMA3"), "baseline": ()}
_ROW_FLOATS = 16  # One cache line, and one vector of the widest instruction set.

SUPPORTED = [name for name, needs in _NEEDS.items() if all(map(__cpu_features__.get, needs))]
# Tools that import every module must get an ImportError, not an illegal instruction.
sys.modules.update({f"{__name__}.{name}": None for name in _NEEDS if name not in SUPPORTED})  # type: ignore[misc]
INSTRUCTION_SET = os.environ.get("ADAERROR_INSTRUCTION_SET") or SUPPORTED[0]
if INSTRUCTION_SET not in SUPPORTED:
    raise ImportError(
        f"ADAERROR_INSTRUCTION_SET is {INSTRUCTION_SET!r}, but this processor runs {SUPPORTED}."
    )

if TYPE_CHECKING:
    from . import baseline as vectorised
else:
    vectorised = importlib.import_module(f"{__name__}.{INSTRUCTION_SET}")

__all__ = ["INSTRUCTION_SET", "SUPPORTED", "padded", "padded_zeros", "pair_dots", "vectorised"]


def padded_zeros(n_rows: int, width: int) -> np.ndarray:
    """Return float32 rows of at least `width` zeros, each starting on a cache line."""
    stride = max(-(-width // _ROW_FLOATS), 1) * _ROW_FLOATS
    flat = np.zeros(n_rows * stride + _ROW_FLOATS, np.float32)
    skip = -flat.ctypes.data // flat.itemsize % _ROW_FLOATS
    return flat[skip : skip + n_rows * stride].reshape(n_rows, stride)


def padded(rows: np.ndarray) -> np.ndarray:
    copy = padded_zeros(*rows.shape)
    copy[:, : rows.shape[1]] = rows
    return copy


def pair_dots(
    left: np.ndarray, left_rows: np.ndarray, right: np.ndarray, right_rows: np.ndarray
) -> np.ndarray:
    """Return left[left_rows[n]] · right[right_rows[n]] for each n."""
    dots = np.empty(len(left_rows), np.float32)
    vectorised.pair_dots(left, left_rows, right, right_rows, dots)
    return dots
