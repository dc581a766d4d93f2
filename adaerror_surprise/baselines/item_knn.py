"""Item-based nearest neighbours."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from .. import kernels
from ..data import Ratings
from ..estimators.saving import Layout
from ..kernels.sparse import product, sparse_rows
from ..parameters import choice, count, number
from ..threads import Threads
from .item_items import item_matrix
from .rating_method import BASELINE, RatingMethod


@dataclass(eq=False, repr=False)
class ItemKNN(RatingMethod):
    """Item-based nearest neighbours. More than 30,000 items are refused.

    The estimate is a baseline plus the mean of the user's deviations from it, on the `k` items of
    theirs that are most similar to this one, weighted by similarity. Only positive similarities
    count. A similarity is a cosine over the users who rated both items.

    Parameters
    ----------
    k : int
    similarity : {"pearson_baseline", "cosine"}
        The first is of the deviations from a mean and two biases, as in Surprise's `KNNBaseline`.
        The second is of the raw ratings, with the user's mean as the baseline, as in Cornac and the
        LassoNet study.
    shrinkage : float
        For "pearson_baseline", n shared users scale a similarity by (n − 1) / (n − 1 + shrinkage).
    ties : {"first", "lowest"}
        Of equally similar items, take the first in the data or the lowest rated. With "cosine", any
        two items that share one user have a similarity of 1, so this matters for rare items.

    Attributes
    ----------
    sim : array
        The similarities, by inner id.
    """

    _LAYOUT: ClassVar[Layout] = {**BASELINE, "sim": (np.float32, ("items", "items"))}
    _NEEDS_ROWS = True

    k: int = count(30)
    _: KW_ONLY
    similarity: str = choice("pearson_baseline", "cosine")
    shrinkage: float = number(100)
    ties: str = choice("first", "lowest")

    def _learn(self, data: Ratings, rng: np.random.Generator, threads: Threads) -> None:
        is_raw = self.similarity == "cosine"
        if is_raw:
            means = np.bincount(data.user_codes, data.values) / np.bincount(data.user_codes)
            self.bu, self.bi = means - data.mean, np.zeros(data.n_items)
            self._level = data.mean
        values = self._matrix(data.values if is_raw else self._residuals())
        squares, ones = values.power(2), values.copy()
        ones.data[:] = 1
        pairs = [(values, values), (squares, ones), (ones, squares)] + [(ones, ones)] * (not is_raw)
        pairs = [(left.T.tocsr(), right) for left, right in pairs]

        def similarities(block: slice) -> np.ndarray:
            dots, own, other, *shared = (product(left[block], right) for left, right in pairs)
            dots /= np.maximum(np.sqrt(own) * np.sqrt(other), 1e-30)
            for n in shared:
                dots *= (n - 1) / np.maximum(n - 1 + self.shrinkage, 1e-30)
            return dots

        self.sim = item_matrix(self, similarities, threads)
        np.fill_diagonal(self.sim, 1)

    def _matrix(self, values: np.ndarray) -> csr_array:
        """A repeated pair gets its mean."""
        pairs, shape = (self._data.user_codes, self._data.item_codes), self._data.shape
        matrix = sparse_rows(values, pairs, shape)
        if matrix.nnz < len(values):
            matrix.data /= sparse_rows(1, pairs, shape).data
        return matrix

    @cached_property
    def _deviations(self) -> csr_array:
        matrix = self._matrix(self._residuals())
        if self.ties == "first":
            return matrix
        order = np.lexsort((matrix.data, matrix.tocoo().row))
        return csr_array((matrix.data[order], matrix.indices[order], matrix.indptr), matrix.shape)

    def _interactions(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        n_items, means = self._data.n_items, np.empty(len(users), np.float32)
        if self.sim.shape != (n_items, n_items):
            raise ValueError("The model's similarities do not match its training data.")
        k = max(min(self.k, n_items), 1)
        kernels.vectorised.neighbour_means(self.sim, self._deviations, users, items, k, means)
        return self._unit * means.astype(float)
