"""Item-based nearest neighbours."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from ..estimators.attributes import Fitted
from ..kernels.sparse import product
from ..learners.fit import Fit
from ..models import ItemNeighbours
from ..models.items import deviation_matrix, mean_matrix
from ..parameters import choice, count, number
from .item_items import item_matrix
from .method import RatingMethod, fit_biases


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

    sim = Fitted(ItemNeighbours, "similarities")

    k: int = count(30)
    _: KW_ONLY
    similarity: str = choice("pearson_baseline", "cosine")
    shrinkage: float = number(100)
    ties: str = choice("first", "lowest")

    def _learn(self, fit: Fit) -> None:
        data, (biases, unit, residuals) = fit.data, fit_biases(fit)
        if is_raw := self.similarity == "cosine":
            means = np.bincount(data.user_codes, data.values) / np.bincount(data.user_codes)
            biases.level, biases.bu = data.mean, means - data.mean
            biases.bi = np.zeros(data.n_items)
        values = mean_matrix(data, data.values if is_raw else residuals)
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

        matrix = item_matrix(fit, similarities)
        np.fill_diagonal(matrix, 1)
        is_reusable = not is_raw and self.ties == "first"
        deviations = (
            values if is_reusable else deviation_matrix(data, biases, unit, self.ties == "lowest")
        )
        fit.parts.append(ItemNeighbours(matrix, deviations, unit, self.k))
