"""What ranking models share: percentiles as their estimates."""

from typing import Any

import numpy as np
from surprise import Prediction

from ..kernels import pair_dots
from ..scoring.ranks import rank_block, rank_pairs
from ..scoring.scorers import FactorScorer
from ..threads import Threads, thread_count
from ..training.topn_settings import Positives
from .neighbours import Neighbours
from .recommender import Recommender
from .saving import Layout

POSITIVES: Layout = {"_positives": (np.float64, (len(Positives._fields),))}


class Ranker(Recommender):
    """A model whose scores only order items.

    Surprise can only measure errors, so an estimate is the share of the user's other unseen items
    that score lower, and the truth is 1. An unknown item has no score and stands at 0.
    """

    _positives: np.ndarray  # The fields of a Positives.

    def _pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return the score of each pair of known codes."""
        raise NotImplementedError

    def _entry_values(self, values: np.ndarray | None, count: int) -> np.ndarray:
        return np.ones(count) if values is None else Positives(*self._positives).weights(values)

    def _tells_anything(self, values: np.ndarray) -> bool:
        return bool(values.any())

    def _likes(self) -> np.ndarray:
        return self._entry_values(self._data.values, 0) > 0

    def _clip_range(self) -> tuple[float, float]:
        return 0.0, 1.0

    def _estimates(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        known = items >= 0
        distinct, rows = np.unique(users[known], return_inverse=True)
        with Threads(thread_count(self.n_jobs) if len(distinct) > 1 else 1) as threads:
            ranks, _ = rank_pairs(
                self._catalogue,
                self._scorer(),
                distinct,
                rows.astype(np.int32),
                items[known],
                threads,
            )
        percentiles = np.zeros(len(items))
        percentiles[known] = ranks.percentiles
        return percentiles

    def _estimate(self, user: int, item: int) -> float:
        if item < 0:
            return 0.0
        # Blocks and threads would double the cost of `predict`.
        catalogue, (users, rows, items) = self._catalogue, np.array([[user], [0], [item]], np.int32)
        scores = catalogue.score(self._scorer(), users)
        return rank_block(catalogue, scores, users, rows, items).percentiles.item()

    def _raw_scores(self, users: np.ndarray, items: np.ndarray) -> list[float | None]:
        own = self._pair_scores(np.maximum(users, 0), np.maximum(items, 0))
        scores = np.where(self._catalogue.is_cold(users), self._catalogue.popularity(items), own)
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
        codes = np.array([[self._data.users.code(uid)], [self._data.items.code(iid)]], np.int32)
        self._annotate([prediction], *codes)
        if verbose:
            print(prediction)
        return prediction


class FactorRanker(Ranker, Neighbours):
    def _scorer(self) -> FactorScorer:
        return FactorScorer(self.pu, self.qi)

    def _pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return pair_dots(self.pu, users, self.qi, items)
