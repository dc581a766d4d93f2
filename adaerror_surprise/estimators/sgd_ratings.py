"""The factor model of ratings that AdaErrorSVD and RSVD both train."""

import warnings

import numpy as np

from ..checks import generator_from
from ..data import Ratings
from ..kernels import pair_dots, vectorised
from ..scoring.catalogue import FactorScorer
from ..threads import Threads, thread_count
from ..training.rating_learner import Factors, RatingLearner
from ..training.settings import RatingSettings
from .recommender import Recommender

_SMALLEST_RANGE = 1e-12  # Squared errors below this would vanish in float32.


class SgdRatingModel(Recommender, RatingSettings):
    def _optimizer(self) -> tuple[str, float]:
        """Return the step rule's name and the decay of its rate."""
        raise NotImplementedError

    def _fit(self, data: Ratings) -> None:
        self._check_settings()
        optimizer = self._optimizer()
        rng = generator_from(self.random_state)
        _check_ratings(data)
        with Threads(thread_count(self.n_jobs)) as threads:
            self._train(RatingLearner(data, self, optimizer, rng, threads))

    def _scorer(self) -> FactorScorer:
        if not self._biased:
            return FactorScorer(self.pu, self.qi)
        return FactorScorer(self.pu, self.qi, self.bu, self.bi, self._data.mean)

    def _take(self, factors: Factors) -> None:
        self.pu, self.qi, self.bu, self.bi, self.new_user_bias_, self.new_item_bias_ = factors
        self._biased = self.biased

    def _can_estimate_unknown(self) -> bool:
        return self._biased

    def _clip_range(self) -> tuple[float, float]:
        lowest, highest = self._data.value_range
        return (lowest, highest) if lowest == highest else self._data.rating_scale

    def _estimates(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        new_users, new_items = users < 0, items < 0
        dots = pair_dots(self.pu, np.maximum(users, 0), self.qi, np.maximum(items, 0))
        estimates = np.where(new_users | new_items, 0, dots).astype(float)
        if self._biased:
            biases = np.where(new_users, self.new_user_bias_, self.bu[users])
            biases += np.where(new_items, self.new_item_bias_, self.bi[items])
            estimates += self._data.mean + np.where(new_users & new_items, 0, biases)
        return estimates

    def _estimate(self, user: int, item: int) -> float:
        if user < 0 or item < 0:
            return super()._estimate(user, item)
        # Arrays of one would triple the cost of `predict`.
        dot = vectorised.one_dot(self.pu, user, self.qi, item)
        if not self._biased:
            return dot
        return dot + (self._data.mean + (self.bu.item(user) + self.bi.item(item)))


def _check_ratings(data: Ratings) -> None:
    if not data.has_ratings:
        raise ValueError(
            "The data has no rating column. For clicks or purchases, use AdaErrorTopN."
        )
    lowest, highest = data.value_range
    if lowest == highest and len(data) > 1:
        warnings.warn(
            f"Every rating is {lowest:g}, so every prediction will be. For clicks or purchases, "
            "use AdaErrorTopN.",
            stacklevel=4,
        )
    elif 0 < highest - lowest < _SMALLEST_RANGE:
        raise ValueError(f"The ratings span less than {_SMALLEST_RANGE:g}. Scale them up.")
    if data.declared_scale not in (None, data.rating_scale):
        warnings.warn(
            f"The ratings run from {lowest:g} to {highest:g}, outside the rating scale "
            f"{data.declared_scale}. The scale was widened to {data.rating_scale}.",
            stacklevel=4,
        )
