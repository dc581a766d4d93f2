"""What ranking models share: percentiles as their estimates."""

from typing import Any

import numpy as np
from surprise import Prediction

from ..kernels import pair_dots
from ..scoring.catalogue import FactorScorer
from ..threads import Threads, thread_count
from .factor_model import FactorModel


class Ranker(FactorModel):
    """A factor model whose scores only order items.

    Surprise can only measure errors, so an estimate is the share of the user's other unseen items
    that score lower, and the truth is 1. An unknown item has no score and stands at 0.
    """

    def _scorer(self) -> FactorScorer:
        return FactorScorer(self.pu, self.qi)

    def _clip_range(self) -> tuple[float, float]:
        return 0.0, 1.0

    def _estimates(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        known = items >= 0
        distinct, rows = np.unique(users[known], return_inverse=True)
        with Threads(thread_count(self.n_jobs) if len(distinct) > 1 else 1) as threads:
            ranks, _ = self._catalogue.rank_pairs(
                self._scorer(), distinct, rows.astype(np.int32), items[known], threads
            )
        percentiles = np.zeros(len(items))
        percentiles[known] = 1 - ranks.above / np.maximum(ranks.total, 1)
        return percentiles

    def _raw_scores(self, users: np.ndarray, items: np.ndarray) -> list[float | None]:
        dots = pair_dots(self.pu, np.maximum(users, 0), self.qi, np.maximum(items, 0))
        scores = np.where(self._catalogue.is_cold(users), self._catalogue.popularity(items), dots)
        return np.where(items < 0, np.array(None), scores.astype(object)).tolist()

    def _truths(self, given: np.ndarray) -> Any:
        return [1.0] * len(given)

    def _annotate(
        self, predictions: list[Prediction], users: np.ndarray, items: np.ndarray
    ) -> None:
        for prediction, score in zip(predictions, self._raw_scores(users, items), strict=True):
            prediction.details["score"] = score

    def predict(
        self, uid: Any, iid: Any, r_ui: Any = None, clip: bool = True, verbose: bool = False
    ) -> Prediction:
        """Return the item's percentile for the user, with the raw score in `details`."""
        prediction = super().predict(uid, iid, None if r_ui is None else 1.0, clip)
        self._annotate([prediction], *self._codes([uid], [iid]))
        if verbose:
            print(prediction)
        return prediction
