"""The same list for everyone."""

from dataclasses import dataclass

import numpy as np

from ..kernels import ordering
from ..learners.fit import Fit
from ..models import ItemScores
from .method import RankingMethod


@dataclass(eq=False, repr=False)
class Popular(RankingMethod):
    """Score each item by the share of users for whom it is a positive."""

    _OFFERS = ("newcomers",)

    def _learn(self, fit: Fit) -> None:
        data = fit.data
        counts = ordering.count_by(data.item_codes[self._positives(fit) > 0], data.n_items)
        fit.parts.append(ItemScores((counts / data.n_users).astype(np.float32)))
