"""The sequence part: how often each item closely follows each other one."""

import numpy as np

from ...engine.tables import Head, largest_sums, scaled
from ...kernels import ordering
from ...kernels.sparse import SparseRows, View
from ...models import Sequence
from ...threads import Threads
from . import constants


def fit_sequence(histories: View, n_items: int, threads: Threads) -> Sequence:
    """Take each user's items, oldest first."""
    users, items = histories.cells()
    n_events = len(items)
    head = Head(ordering.count_by(items, n_items), constants.MOST_TABLE_ITEMS)
    items = head.places.take(items)
    users, items = users[items >= 0], items[items >= 0]
    backwards = users[-1] - users[::-1], np.ascontiguousarray(items[::-1])
    near, far = _preceding(*backwards, head, constants.FOLLOWING_DECAYS, threads)
    (before,) = _preceding(users, items, head, constants.FOLLOWING_DECAYS[-1:], threads)
    return Sequence(near, far, before, n_events)


def _preceding(
    users: np.ndarray, items: np.ndarray, head: Head, decays: tuple[float, ...], threads: Threads
) -> list[SparseRows]:
    """For each decay, the share of an item's events that had each other item shortly before."""
    lengths = ordering.count_by(users, users[-1] + 1)
    firsts = (np.cumsum(lengths) - lengths).astype(np.int32)
    indptr, places = ordering.group_by(items, np.arange(len(items), dtype="i4"), len(head.items))
    earlier = View(firsts.take(users.take(places)), places, items)
    rarities, shares = head.counts**-constants.FOLLOWING_POWER, 1 / (head.counts + constants.DOUBT)

    def table(decay: float) -> SparseRows:
        def of_events(run: slice) -> tuple[View, np.ndarray]:
            return earlier.take(run)._replace(decay=decay), np.ones(run.stop - run.start, "f4")

        sums = largest_sums(indptr, of_events, rarities, constants.FOLLOWING_ENTRIES, threads)
        return head.by_code(scaled(sums, shares, 1 / rarities))

    return [table(decay) for decay in decays]
