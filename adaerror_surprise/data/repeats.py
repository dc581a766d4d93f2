"""Merging the rows that repeat a (user, item) pair."""

import numpy as np

from .columns import Locate

RULES = ("last", "first", "mean", "sum", "max", "keep", "error")


def merge_repeats(
    pairs: np.ndarray, values: np.ndarray, times: np.ndarray | None, rule: str, locate: Locate
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to keep, in order, and their values. Some pair must repeat.

    The latest row of a pair stands for it (the earliest under "first"), by time and then by place.
    """
    order = stable_order(pairs)
    ordered = pairs[order]
    same = ordered[1:] == ordered[:-1]
    if rule == "error":
        at = np.flatnonzero(same)[order[1:][same].argmin()]
        raise ValueError(
            f"{locate(order[at + 1])} repeats the user and item of "
            f"{locate(order[at])[0].lower()}{locate(order[at])[1:]}."
        )

    rows = order[np.append(same, False) | np.append(False, same)]
    if times is not None:
        rows = rows[np.lexsort((times[rows], pairs[rows]))]
    starts = np.flatnonzero(np.diff(pairs[rows], prepend=-1))
    sizes = np.diff(starts, append=len(rows))
    chosen = rows[starts if rule == "first" else starts + sizes - 1]
    merged = values.copy()
    if rule in ("mean", "sum", "max"):
        totals = (np.maximum if rule == "max" else np.add).reduceat(values[rows], starts)
        merged[chosen] = totals / sizes if rule == "mean" else totals
    kept = np.ones(len(pairs), bool)
    kept[rows] = False
    kept[chosen] = True
    return np.flatnonzero(kept), merged[kept]


def stable_order(pairs: np.ndarray) -> np.ndarray:
    """Sorting values is several times faster than argsort, so pack the row in where it fits."""
    bits = len(pairs).bit_length()
    if int(pairs.max()).bit_length() + bits > 63:
        return np.argsort(pairs, kind="stable")
    packed = pairs << bits
    packed |= np.arange(len(pairs))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed
