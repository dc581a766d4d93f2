"""What the methods with a number for each pair of items share."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from tqdm.auto import tqdm

from ..estimators.newcomers import Newcomers
from ..kernels.sparse import product, sparse_rows
from ..scoring.ranks import pair_scores
from ..scoring.scorers import RowScorer
from ..threads import Threads
from .method import RankingMethod

MOST_ITEMS = 30_000
_BLOCK = 64


def by_item_blocks(model: Any, work: Callable[[slice], object], threads: Threads) -> None:
    n_items = model.data_.n_items
    with tqdm(total=n_items, unit="item", disable=not model.verbose) as bar:

        def run(first: int) -> None:
            work(slice(first, stop := min(first + _BLOCK, n_items)))
            bar.update(stop - first)

        threads.each(run, range(0, n_items, _BLOCK))


def item_matrix(model: Any, rows: Callable[[slice], np.ndarray], threads: Threads) -> np.ndarray:
    """Return the items × items matrix whose rows are given a block at a time."""
    n_items = model.data_.n_items
    if n_items > MOST_ITEMS:
        raise ValueError(
            f"{type(model).__name__} needs {4 * n_items**2 / 1e9:,.0f} GB for the pairs of "
            f"{n_items:,} items; the limit is {MOST_ITEMS:,} items. Use a factor model."
        )
    matrix = np.empty((n_items, n_items), np.float32)
    by_item_blocks(model, lambda block: matrix.__setitem__(block, rows(block)), threads)
    return matrix


class LinearRanker(RankingMethod, Newcomers):
    """A user's scores are the sum of the rows of `weights_` for their positives."""

    _NEEDS_ROWS = True

    def _spread(self, liked: csr_array) -> np.ndarray:
        """Return liked @ weights_."""
        raise NotImplementedError

    @cached_property
    def _liked(self) -> csr_array:
        liked = sparse_rows(1, self._positive_pairs(), self._data.shape)
        liked.data[:] = 1
        return liked

    def _gram(self, threads: Threads) -> np.ndarray:
        liked = self._liked
        by_item = liked.T.tocsr()
        return item_matrix(self, lambda block: product(by_item[block], liked), threads)

    def _scorer(self) -> RowScorer:
        return RowScorer(lambda users: self._spread(self._liked[users]))

    def _pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return pair_scores(self._catalogue, self._scorer(), users, items)

    def _scores_for(self, items: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
        items = np.unique(items[values > 0])
        return self._spread(sparse_rows(1, (0 * items, items), (1, self._data.n_items))), 0.0
