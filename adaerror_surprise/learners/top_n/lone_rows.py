"""Users or items with one positive each, trained as one row where that positive is the same.

Visitors who clicked once, on the same item, all have the same best factors. One row with their
joint weight gives the same objective, and spares the k × k products that each row costs an epoch.
AdaError sees its joint loss in the current epoch, and so steps a little less than for each alone.
"""

import numpy as np

from ...kernels import ordering
from . import constants


class MergedRows:
    """The positives after merging. Side 0 is the users, and side 1 the items."""

    def __init__(
        self, users: np.ndarray, items: np.ndarray, confidences: np.ndarray, shape: tuple[int, int]
    ) -> None:
        self.codes, self.confidences = [users, items], confidences
        self.counts = [ordering.count_by(self.codes[side], shape[side]) for side in (0, 1)]
        # For each given row, and each given positive, the one that stands for it.
        self.rows = [np.arange(n_rows, dtype=np.int32) for n_rows in shape]
        self.entries: np.ndarray | slice = slice(None)
        if sum(np.count_nonzero(count == 1) for count in self.counts) >= constants.FEWEST_LONE:
            self._merge()
        self.shape = int(self.rows[0].max()) + 1, int(self.rows[1].max()) + 1

    def _merge(self) -> None:
        leaders = np.arange(len(self.confidences), dtype=np.int32)
        for side, own in enumerate(self.codes):
            lone, first = self._alike(side)
            leaders[lone] = first
            self.rows[side][own[lone]] = own[first]
            self.rows[side] = _renumbered(self.rows[side])[1]
        kept, self.entries = _renumbered(leaders)
        self.codes = [rows[own[kept]] for rows, own in zip(self.rows, self.codes, strict=True)]
        self.confidences = self.confidences[kept]

    def _alike(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the positives of this side's lone rows, and for each the first of its group."""
        lone = np.flatnonzero((self.counts[side] == 1).take(self.codes[side]))
        keys = self.codes[1 - side][lone].astype(np.int64) << 32
        keys |= self.confidences[lone].view(np.uint32)
        order, places = np.argsort(keys, kind="stable"), np.arange(len(lone))
        run_starts = np.maximum.accumulate(places * (np.diff(keys[order], prepend=-1) != 0))
        return lone[order], lone[order[places - (places - run_starts) % constants.MOST_IN_ROW]]


def _renumbered(leaders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which lead themselves, and each one's leader by its number among those."""
    leads = leaders == np.arange(len(leaders), dtype=np.int32)
    return leads, (np.cumsum(leads, dtype=np.int32) - 1)[leaders]
