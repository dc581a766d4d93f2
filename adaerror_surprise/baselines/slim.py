"""The sparse linear method."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array, vstack

from .. import kernels
from ..data import Ratings
from ..estimators.ranker import POSITIVES
from ..estimators.saving import Layout
from ..kernels.sparse import product, sparse_rows
from ..parameters import count, number
from ..threads import Threads
from ..training.spectral import noise_level
from .item_items import LinearRanker, by_item_blocks

_L2, _L1 = 0.5, 0.005  # Times the square of the noise level, and times l2.


@dataclass(eq=False, repr=False)
class SLIM(LinearRanker):
    """The sparse linear method (Ning and Karypis 2011), by coordinate descent.

    The weights W ≥ 0 minimise ½ ‖X − XW‖² + ½ l2 ‖W‖² + l1 ΣW with a zero diagonal, for the 0/1
    matrix X of positives. More than 30,000 items are refused.

    Parameters
    ----------
    l1, l2 : float, optional
        By default they follow the size of the data.
    max_iter : int
        The most sweeps for an item.
    tol : float
        An item is done when no weight would change by more.

    Attributes
    ----------
    weights_ : sparse array
        W, by inner id.
    """

    _LAYOUT: ClassVar[Layout] = {
        **POSITIVES,
        "_weights": (np.float32, ("weights",)),
        "_cells": (np.int32, (2, "weights")),
    }

    l1: float | None = number(None)
    l2: float | None = number(None, 1e-6)
    max_iter: int = count(100)
    tol: float = number(1e-4)

    def _learn(self, data: Ratings, rng: np.random.Generator, threads: Threads) -> None:
        gram, columns = self._gram(threads), {}
        l2 = self.l2 or _L2 * noise_level(self._liked.nnz, data.shape) ** 2
        l1 = _L1 * l2 if self.l1 is None else self.l1

        def solve(block: slice) -> None:
            out = np.zeros_like(gram[block])
            kernels.vectorised.solve_lasso(gram, block.start, l1, l2, self.max_iter, self.tol, out)
            columns[block.start] = csr_array(out)

        by_item_blocks(self, solve, threads)
        weights = vstack([columns[first] for first in sorted(columns)]).T.tocoo()
        self._weights, self._cells = weights.data, np.array(weights.coords, np.int32)

    @cached_property
    def weights_(self) -> csr_array:
        return sparse_rows(self._weights, self._cells, (self._data.n_items, self._data.n_items))

    def _spread(self, liked: csr_array) -> np.ndarray:
        return product(liked, self.weights_)
