"""The embarrassingly shallow autoencoder."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ..engine.spectral import noise_level
from ..estimators.attributes import Fitted
from ..learners.fit import Fit
from ..models import DenseItemWeights
from ..models.items import liked_matrix
from ..parameters import number
from .item_items import by_item_blocks, item_gram
from .method import RankingMethod


@dataclass(eq=False, repr=False)
class EASE(RankingMethod):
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

    _OFFERS = ("newcomers",)

    weights_ = Fitted(DenseItemWeights, "weights")

    l2: float | None = number(None, 1e-6)

    def _learn(self, fit: Fit) -> None:
        liked = liked_matrix(fit.data, self._positives(fit) > 0)
        gram = item_gram(fit, liked)
        l2 = self.l2 or noise_level(liked.nnz, liked.shape) ** 2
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

        by_item_blocks(fit, mirror)
        weights /= -diagonal
        np.fill_diagonal(weights, 0)
        fit.parts.append(DenseItemWeights(liked, weights))
