"""The GPU's kernels, which CuPy compiles on first use. They mirror those of the processor."""

import functools
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from ..chunks import chunks
from ..placement import beside
from . import vectorised
from .sparse import FAINTEST

Array = Any  # CuPy's.

_WARP, _BLOCK, _WARPS_IN_BLOCK = 32, 256, 4
_RUN = 128  # Entries that a thread adds up.
_VALUES_AT_ONCE = 1 << 26


@functools.cache
def _kernel(name: str) -> Any:
    files = (Path(__file__).with_name(file) for file in ("vector.h", "rules.h", "cuda.cu"))
    code = "\n".join(file.read_text("utf-8") for file in files).replace("#pragma once", "")
    options = (
        "--std=c++17",
        "--device-as-default-execution-space",
        "--prec-div=false",
        "--prec-sqrt=false",
    )
    return cupy.RawModule(code=code, options=options, name_expressions=[name]).get_function(name)


def _launch(name: str, n_blocks: int, block: int, *arguments: Any) -> None:
    """Python's numbers become C's int and float, None a null pointer, and host arrays copies."""

    def typed(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return cupy.asarray(np.ascontiguousarray(value))
        kinds: dict[type, Any] = {bool: np.int32, int: np.int32, float: np.float32}
        return np.uintp(0) if value is None else kinds.get(type(value), lambda same: same)(value)

    _kernel(name)((n_blocks,), (block,), tuple(map(typed, arguments)))


def run_epoch(
    entries: tuple[Array, ...], sides: list[Any], objective: Any, step: Any, n_warps: int
) -> float:
    """Visit each entry once, with so many lead rows under way at a time. Return the summed loss.

    The entries are the lead rows' indptr, the other rows, targets, weights and accumulators. Each
    side is its rows, which stay on the host, its factors and its priors. The lead side is first.
    """
    (loss, biased), (rule, *constants), (indptr, *columns) = objective, step, entries
    rows = [cupy.asarray(side[0].view(np.float32)) for side in sides]
    stride, total, in_block = sides[0][1].shape[1], cupy.zeros(1), min(n_warps, _WARPS_IN_BLOCK)
    _launch(
        f"run_epoch<{-(-stride // _WARP)}>",
        n_warps // in_block,
        in_block * _WARP,
        *(indptr, len(indptr) - 1, *columns, rows[0], *sides[0][1:3], rows[1], *sides[1][1:3]),
        *(stride, vectorised.LOSSES[loss], bool(biased), vectorised.RULES[rule]),
        *(*map(float, constants), cupy.zeros(1, np.int32), total),
    )
    for side, own in zip(sides, rows, strict=True) if biased else ():
        side[0]["bias"] = own.reshape(len(side[0]), -1)[:, 0].get()
    return total.item()


def sum_partners(rows: Array, partners: Array, source: Array, out: Array) -> None:
    """out[r] = the sum of source[partners[n]] where rows[n] is r. The rows are in order."""
    out.fill(0)
    n_threads = -(-len(rows) // _RUN) * out.shape[1]
    source = cupy.ascontiguousarray(cupy.asarray(source, np.float32))
    arguments = rows, partners, len(rows), _RUN, source, out.shape[1], out
    _launch("add_partners", -(-n_threads // _BLOCK), _BLOCK, *arguments)


def pair_dots(
    left: Array, left_rows: np.ndarray, right: Array, right_rows: np.ndarray
) -> np.ndarray:
    left, right, dots = (
        cupy.asarray(left),
        cupy.asarray(right),
        np.empty(len(left_rows), np.float32),
    )
    for part in chunks(len(dots), _VALUES_AT_ONCE // left.shape[1]):
        dots[part] = (left[left_rows[part]] * right[right_rows[part]]).sum(axis=1).get()
    return dots


def weigh_differences(left: Array, right: Array, weights: Array, out: Array) -> None:
    cupy.subtract(cupy.asarray(left), cupy.asarray(right), out=out)
    out *= weights


def scale_and_measure(
    rows: Array, scales: Array, last: Array, pulled: Array = None, pull: float = 0
) -> list[float]:
    if pulled is not None:
        rows -= pull * pulled
    rows *= scales
    products = cupy.stack([(rows * other).sum(axis=1) for other in (rows, last)]).astype(float)
    return cupy.concatenate([products.sum(axis=1), (products / scales.T).sum(axis=1)]).tolist()


def turn_and_advance(
    rows: Array, last: Array, share: float, total: Array, step: float, scales: Array = None
) -> None:
    rows -= share * last
    total += beside(rows * (step if scales is None else step * scales), total)


def add_term(view: Any, scales: np.ndarray, table: tuple[Array, ...], scores: Array) -> None:
    """Add a `Term`, whose table is given as its indptr, indices and data."""
    arguments = *view[:4], float(view.decay), FAINTEST, scales, *table, scores, scores.shape[1]
    _launch("add_term", len(scores), _BLOCK, *arguments)


def copy_members(sets: Any, source: Array, scores: Array) -> None:
    """Copy the scores of each row's set from the source, or with no source strike them out."""
    _launch("copy_members", len(scores), _BLOCK, *sets, source, scores, scores.shape[1])


def select_best(scores: Array, length: int, groups: Array, per_group: int) -> tuple[Any, Any]:
    """As on the processor, it spoils the scores."""
    best = cupy.full((len(scores), length), -1, np.int32)
    best_scores = cupy.full(best.shape, -np.inf, np.float32)
    arguments = scores, scores.shape[1], groups, int(per_group), int(length), best, best_scores
    _launch("select_best", len(scores), _BLOCK, *arguments)
    return best.get(), best_scores.get()
