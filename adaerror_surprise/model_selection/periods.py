"""Which test period each event falls in: from 0, with -1 for the time before the first."""

from typing import Any

import numpy as np

from ..data import Ratings
from ..data.times import as_date

_FURTHEST = 0.5  # Ties may make a test set this much smaller or larger than was asked.


def times_of(data: Ratings) -> np.ndarray:
    times = data.log.timestamps
    if times is None:
        raise ValueError(
            "Splitting by time needs timestamps, and the data has none. If a column holds them, "
            "name it with timestamp= when you load the data."
        )
    if times.min() == times.max():
        raise ValueError(f"Every timestamp is {times[0]}, so nothing is later.")
    return times


def of_one_length(times: np.ndarray, n_periods: int, length: Any, start: Any) -> np.ndarray:
    """With no `start`, the periods end with the log."""
    steps = np.arange(n_periods + 1) * length
    if start is None:  # The last period holds the last event, and so not its own first moment.
        return np.searchsorted(times.max() - steps[::-1], times, "left") - 1
    return np.searchsorted(start + steps, times, "right") - 1


def of_one_size(times: np.ndarray, n_periods: int, n_before: int) -> np.ndarray:
    """Divide the events after the earliest `n_before`, as evenly as ties allow."""
    return np.searchsorted(_starts(np.sort(times), n_periods, n_before), times, "right") - 1


def _starts(ordered: np.ndarray, n_periods: int, first: int) -> np.ndarray:
    """Return the first time of each period."""
    total = len(ordered)
    if first == total:
        return ordered[:0]
    wanted = np.linspace(first, total, n_periods, endpoint=False, dtype=int)
    before, after = (np.searchsorted(ordered, ordered[wanted], s) for s in ("left", "right"))
    cuts = np.where((wanted - before <= after - wanted) | (after == total), before, after)
    if abs(cuts[0] - first) > max(_FURTHEST * (total - first), 1):
        raise ValueError(
            f"So many events share the time {as_date(ordered[first])} that the nearest cut would "
            f"test on {1 - cuts[0] / total:.0%} of them, not {1 - first / total:.0%}. Give that "
            "test_size or at=, or use LeaveLastOut."
        )
    return ordered[cuts]
