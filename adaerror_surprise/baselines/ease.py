"""The embarrassingly shallow autoencoder."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from ..data import Ratings
from ..estimators.ranker import POSITIVES
from ..estimators.saving import Layout
from ..parameters import number
from ..threads import Threads
from ..training.spectral import noise_level
from .item_items import LinearRanker, by_item_blocks


@dataclass(eq=False, repr=False)
class EASE(LinearRanker):
    """The embarrassingly shallow autoencoder (Steck 2019).

    The weights W minimise ‖X − XW‖² + l2 ‖W‖² with a zero diagonal, for the 0/1 matrix X of
    positives. Time grows with the cube of the number of items, and more than 30,000 are refused.

    Parameters
    ----------
    l2 : float, optional
        By default it follows the size of the data.

    Attributes
    ----------
    weights_ : array
        W, by inner id.
    """

    _LAYOUT: ClassVar[Layout] = {**POSITIVES, "weights_": (np.float32, ("items", "items"))}

    l2: float | None = number(None, 1e-6)

    def _learn(self, data: Ratings, rng: np.random.Generator, threads: Threads) -> None:
        gram = self._gram(threads)
        l2 = self.l2 or noise_level(self._liked.nnz, data.shape) ** 2
        gram.flat[:: len(gram) + 1] += l2
        # LAPACK works in place on the transpose, and fills what is our lower triangle.
        factor, failed = lapack.spotrf(gram.T, overwrite_a=True)
        if failed:
            raise ValueError(f"l2={l2:g} is too small: the items' Gram matrix cannot be inverted.")
        weights = lapack.spotri(factor, overwrite_c=True)[0].T
        diagonal = weights.diagonal().copy()

        def mirror(block: slice) -> None:
            weights[block, block] += np.tril(weights[block, block], -1).T
            weights[block, block.stop :] = weights[block.stop :, block].T

        by_item_blocks(self, mirror, threads)
        weights /= -diagonal
        np.fill_diagonal(weights, 0)
        self.weights_ = weights

    def _spread(self, liked: csr_array) -> np.ndarray:
        return liked @ self.weights_
