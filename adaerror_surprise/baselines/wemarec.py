"""A weighted ensemble of co-clustered factor models."""

import itertools
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.sparse import csr_array

from ..learners.fit import Fit
from ..models import ClusteredFactors
from ..parameters import number
from .coclustering import cocluster
from .ensemble import Ensemble, Subset
from .method import fit_biases

_MOST_CLUSTERS = (3, 2)
# The numbers of clusters, whether by I-divergence, and whether with each row's own mean.
_CLUSTERINGS = list(itertools.product([(2, 2), _MOST_CLUSTERS], (False, True), (False, True)))
_MOST_LEVELS = 20


@dataclass(eq=False, repr=False)
class WEMAREC(Ensemble):
    """Weighted and ensemble matrix approximation (Chen, Li, Zhao, Lv and Shang 2015).

    The ratings are co-clustered in eight ways: 2 × 2 or 3 × 2, by squared distance or I-divergence,
    on basis C2 or C5. Each block gets a factor model of the residuals of a baseline, in which a
    rating weighs 1 + `block_weight` × the share of its value in the block. The eight estimates are
    averaged with the weights 1 + `user_weight` × Pr(user) + `item_weight` × Pr(item), the shares of
    the nearest rating level among the user's and the item's ratings. More than 20 distinct values
    are put into 20 levels.

    Parameters
    ----------
    n_factors, n_epochs, reg_all, lr_all, biased
        Of each block's model.
    block_weight, user_weight, item_weight : float
        The paper's β₀, β₁ and β₂.
    """

    _: KW_ONLY
    block_weight: float = number(0.4, 0, 10)
    user_weight: float = number(0.6)
    item_weight: float = number(0.7)

    def _learn(self, fit: Fit) -> None:
        data, residuals = fit.data, fit_biases(fit)
        codes, distinct = (data.user_codes, data.item_codes), np.unique(data.values)
        if len(distinct) > _MOST_LEVELS:
            distinct = np.linspace(*data.value_range, _MOST_LEVELS)
        cuts = (distinct[1:] + distinct[:-1]) / 2
        levels = np.searchsorted(cuts, data.values)

        def shares(groups: np.ndarray, n_groups: int) -> np.ndarray:
            cells = groups * np.int64(len(distinct)) + levels
            counts = np.bincount(cells, minlength=n_groups * len(distinct)).reshape(n_groups, -1)
            return (counts + 1) / (counts + 1).sum(axis=1, keepdims=True)

        user_trust = self.user_weight * shares(codes[0], data.n_users)
        item_trust = self.item_weight * shares(codes[1], data.n_items)
        shift = 0 if distinct[0] > 0 else residuals.unit - distinct[0]
        positive = csr_array((data.values + shift, codes), data.shape)
        labels = [cocluster(positive, *clustering, fit.rng) for clustering in _CLUSTERINGS]
        user_clusters, item_clusters = (
            np.array(side, np.int32) for side in zip(*labels, strict=True)
        )
        blocks = [(n, *b) for n, (shape, *_) in enumerate(_CLUSTERINGS) for b in np.ndindex(shape)]

        def subsets() -> Iterator[Subset]:
            for n, row, column in blocks:
                inside = (labels[n][0] == row)[codes[0]] & (labels[n][1] == column)[codes[1]]
                rows = np.flatnonzero(inside)
                yield rows, 1 + self.block_weight * shares(inside, 2)[1].take(levels[rows])

        user_vectors, item_vectors = (
            np.zeros((len(_CLUSTERINGS), n_rows, n_clusters, self._width), np.float32)
            for n_rows, n_clusters in zip(data.shape, _MOST_CLUSTERS[::-1], strict=True)
        )
        members = self._members(fit, residuals, subsets(), len(blocks))
        for (pu, qi), (n, row, column) in zip(members, blocks, strict=True):
            user_vectors[n, :, column] += pu
            item_vectors[n, :, row] += qi
        clusters, trust = (user_clusters, item_clusters), (user_trust, item_trust)
        vectors = user_vectors, item_vectors
        fit.parts.append(ClusteredFactors(residuals.biases, *clusters, *vectors, cuts, *trust))
