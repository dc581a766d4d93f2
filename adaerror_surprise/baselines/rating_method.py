"""Rating methods that fit what a mean and two biases leave over."""

from typing import ClassVar

import numpy as np

from ..data import Ratings
from ..estimators.neighbours import Neighbours
from ..estimators.rating_checks import check_ratings
from ..estimators.saving import FACTORS, Layout
from ..kernels import pair_dots
from ..scoring.scorers import FactorScorer, RowScorer, Scorer
from ..training.baseline import Pattern, fit_baseline
from .method import Method

BASELINE: Layout = {
    "bu": (np.float64, ("users",)),
    "bi": (np.float64, ("items",)),
    "_level": (np.float64, ()),
    "_unit": (np.float64, ()),
}


class RatingMethod(Method):
    """The estimate is a baseline plus an interaction, which is zero for an unknown user or item.

    Residuals are learned in units of their deviation, so that no setting depends on the scale.
    """

    bu: np.ndarray
    bi: np.ndarray

    def _interactions(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return what is added to the baseline, for each pair of known codes."""
        raise NotImplementedError

    def _prepare(self, data: Ratings) -> None:
        check_ratings(data)
        pattern = Pattern((data.user_codes, data.item_codes), data.shape)
        baseline = fit_baseline(pattern, data.values - data.mean)
        self.bu, self.bi = baseline.biases
        self._level, self._unit = data.mean + baseline.offset, baseline.noise or 1.0

    def _residuals(self) -> np.ndarray:
        data = self._data
        return (data.values - self._baselines(data.user_codes, data.item_codes)) / self._unit

    def _baselines(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self._level + self.bu[users] * (users >= 0) + self.bi[items] * (items >= 0)

    def _estimates(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        estimates, known = self._baselines(users, items), (users >= 0) & (items >= 0)
        estimates[known] += self._interactions(users[known], items[known])
        return estimates

    def _scorer(self) -> Scorer:
        return RowScorer(self._row_scores)

    def _row_scores(self, users: np.ndarray) -> np.ndarray:
        items = np.arange(self._data.n_items, dtype=np.int32)
        estimates = self._estimates(np.repeat(users, len(items)), np.tile(items, len(users)))
        return estimates.astype(np.float32).reshape(len(users), -1)


class RatingFactors(RatingMethod, Neighbours):
    _LAYOUT: ClassVar[Layout] = BASELINE | FACTORS

    def _interactions(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return pair_dots(self.pu, users, self.qi, items)

    def _scorer(self) -> FactorScorer:
        return FactorScorer(self.pu, self.qi, self.bu, self.bi, self._level)
