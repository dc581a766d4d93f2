"""The sparse linear method."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from .. import kernels
from ..engine.spectral import noise_level
from ..estimators.attributes import Fitted
from ..kernels.sparse import sparse_rows
from ..learners.fit import Fit
from ..models import SparseItemWeights
from ..models.items import liked_matrix
from ..parameters import count, number
from .item_items import by_item_blocks, item_gram
from .method import RankingMethod

_L2, _L1 = 0.5, 0.005  # Times the square of the noise level, and times l2.


@dataclass(eq=False, repr=False)
class SLIM(RankingMethod):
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

    _OFFERS = ("newcomers",)

    weights_ = Fitted(SparseItemWeights, "weights")

    l1: float | None = number(None)
    l2: float | None = number(None, 1e-6)
    max_iter: int = count(100)
    tol: float = number(1e-4)

    def _learn(self, fit: Fit) -> None:
        liked = liked_matrix(fit.data, self._positives(fit) > 0)
        gram, columns = item_gram(fit, liked), {}
        l2 = self.l2 or _L2 * noise_level(liked.nnz, liked.shape) ** 2
        l1 = _L1 * l2 if self.l1 is None else self.l1

        def solve(block: slice) -> None:
            out = np.zeros_like(gram[block])
            kernels.vectorised.solve_lasso(gram, block.start, l1, l2, self.max_iter, self.tol, out)
            columns[block.start] = csr_array(out)

        by_item_blocks(fit, solve)
        weights = vstack([columns[first] for first in sorted(columns)]).T.tocoo()
        cells = np.array(weights.coords, np.int32)
        fit.parts.append(SparseItemWeights(liked, sparse_rows(weights.data, cells, gram.shape)))
