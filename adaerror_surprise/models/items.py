"""Signals that score an item by itself, or by the user's own items."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from .. import kernels
from ..data import Ratings
from ..kernels.sparse import SparseRows, column_at, csr_arrays, product, sparse_rows
from .part import History, Share, Signal, array, pairs_from_rows, sparse


@dataclass(eq=False)
class ItemScores(Signal):
    """The same score for everyone. Unknown users get it too, in place of the popular items."""

    is_personal = False
    NAME = "popularity"

    values: np.ndarray = array(np.float32, "items")

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.values

    def pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.values[items] * (items >= 0)


@dataclass(eq=False)
class Repeats(Signal):
    """A score for each item that the user already has."""

    NAME = "repeats"
    holds_rows = True

    habits: SparseRows = sparse("users", "items")

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.habits[users].toarray()

    def pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.habits[users, items] if len(users) else np.empty(0)

    def shares(self, user: int, item: int) -> list[Share]:
        return [Share(self.NAME, np.array([item]), np.array([self.pair_score(user, item)]))]

    def for_newcomer(self, history: History) -> Self:
        scores = (history.values > 0) + history.values
        return replace(self, habits=_one_row(history.items, scores, self.habits.shape[1]))


@dataclass(eq=False)
class _ItemWeights(Signal):
    """A user's scores are the sum of the rows of `weights` for their positives."""

    holds_rows = True

    liked: SparseRows = sparse("users", "items")

    @abstractmethod
    def scores(self, users: np.ndarray) -> np.ndarray: ...

    def pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return pairs_from_rows(self.scores, users, items, self.liked.shape[1])

    def shares(self, user: int, item: int) -> list[Share]:
        items = self.liked.indices[self.liked.indptr[user] : self.liked.indptr[user + 1]]
        return [Share("neighbours", items, self._weights_from(items, item))]

    @abstractmethod
    def _weights_from(self, items: np.ndarray, item: int) -> np.ndarray: ...

    def for_newcomer(self, history: History) -> Self:
        items = history.items[history.values > 0]
        return replace(self, liked=_one_row(items, 1, self.liked.shape[1]))


@dataclass(eq=False)
class DenseItemWeights(_ItemWeights):
    weights: np.ndarray = array(np.float32, "items", "items")

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.liked[users] @ self.weights

    def _weights_from(self, items: np.ndarray, item: int) -> np.ndarray:
        return self.weights[items, item]


@dataclass(eq=False)
class SparseItemWeights(_ItemWeights):
    weights: SparseRows = sparse("items", "items")

    def scores(self, users: np.ndarray) -> np.ndarray:
        return product(self.liked[users], self.weights)

    def _weights_from(self, items: np.ndarray, item: int) -> np.ndarray:
        return column_at(self.weights, items, item)


@dataclass(eq=False)
class ItemNeighbours(Signal):
    """The mean of the user's deviations on their `k` items most like this one, by similarity."""

    NAME = "neighbours"
    holds_rows = True

    similarities: np.ndarray = array(np.float32, "items", "items")
    deviations: SparseRows = sparse("users", "items")  # The first of ties wins.
    unit: float = array(np.float64)  # Of the deviations.
    k: int = array(np.int64)

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self._rows_from_pairs(users, len(self.similarities))

    def pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        k, means = max(min(self.k, len(self.similarities)), 1), np.empty(len(users), np.float32)
        deviations = csr_arrays(self.deviations)
        kernels.vectorised.neighbour_means(self.similarities, deviations, users, items, k, means)
        return self.unit * means.astype(float)


def _one_row(items: np.ndarray, values: np.ndarray | int, n_items: int) -> SparseRows:
    return sparse_rows(values, (0 * items, items), (1, n_items))


def liked_matrix(data: Ratings, likes: np.ndarray) -> SparseRows:
    """Return the 0/1 matrix of the marked rows."""
    liked = sparse_rows(1, (data.user_codes[likes], data.item_codes[likes]), data.shape)
    liked.data[:] = 1
    return liked


def mean_matrix(data: Ratings, values: np.ndarray) -> SparseRows:
    """A repeated pair gets its mean."""
    pairs = data.user_codes, data.item_codes
    matrix = sparse_rows(values, pairs, data.shape)
    if matrix.nnz < len(values):
        matrix.data /= sparse_rows(1, pairs, data.shape).data
    return matrix


def deviation_matrix(
    data: Ratings, baseline: Signal, unit: float, lowest_first: bool
) -> SparseRows:
    baselines = baseline.pair_scores(data.user_codes, data.item_codes)
    matrix = mean_matrix(data, (data.values - baselines) / unit)
    if not lowest_first:
        return matrix
    order = np.lexsort((matrix.data, matrix.tocoo().row))
    sorted_rows = matrix.data[order], matrix.indices[order], matrix.indptr
    return scipy.sparse.csr_array(sorted_rows, matrix.shape)
