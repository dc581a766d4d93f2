"""The factor model of ratings that AdaErrorSVD and RSVD both train."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ..data import Ratings
from ..kernels import pair_dots, vectorised
from ..scoring.fold_in import RatingFoldIn, RowRule
from ..scoring.scorers import FactorScorer
from ..threads import Threads, thread_count
from ..training.checkpoint import Checkpoint
from ..training.rating_learner import RatingLearner, Weigh
from ..training.settings import RatingSettings
from ..training.shards import ALONE, Shards
from .factor_model import FACTOR_LAYOUT, FactorModel
from .rating_checks import check_ratings
from .saving import Layout
from .updates import grown


class SgdRatingModel(FactorModel, RatingSettings):
    _LAYOUT: ClassVar[Layout] = {
        **FACTOR_LAYOUT,
        "bu": (np.float64, ("users",)),
        "bi": (np.float64, ("items",)),
        "new_user_bias_": (np.float64, ()),
        "new_item_bias_": (np.float64, ()),
        "_biased": (np.bool_, ()),
        "_rules": (np.float64, (2, len(RowRule._fields))),
        "_user_priors": (np.float32, ("items", "k + 1")),
        "_item_priors": (np.float32, ("users", "k + 1")),
    }
    _rules: np.ndarray
    new_user_bias_: float

    def _optimizer(self) -> tuple[str, float]:
        """Return the step rule's name and the decay of its rate."""
        raise NotImplementedError

    def _fit(
        self, data: Ratings, checkpoint: Checkpoint | None = None, shards: Shards = ALONE
    ) -> None:
        self._check_settings()
        optimizer = self._optimizer()
        check_ratings(data)
        rng = self._generator(checkpoint)
        with Threads(thread_count(self.n_jobs)) as threads:
            weigh = self._weigher(data, rng)
            self._train(
                RatingLearner(data, self, optimizer, rng, threads, weigh, shards), checkpoint
            )

    def _weigher(self, data: Ratings, rng: np.random.Generator) -> Weigh | None:
        return None

    def _scorer(self) -> FactorScorer:
        if not self._biased:
            return FactorScorer(self.pu, self.qi)
        return FactorScorer(self.pu, self.qi, self.bu, self.bi, self._data.mean)

    def _scorer_for(self, rows: np.ndarray) -> FactorScorer:
        return replace(self._scorer(), pu=rows[:, :-1], bu=rows[:, -1].astype(float))

    def _fold_in(self, side: int, partners: Any, threads: Threads) -> RatingFoldIn:
        rule, priors = RowRule(*self._rules[side]), (self._user_priors, self._item_priors)[side]
        mean = self._data.mean if self._biased else 0.0
        rows, typical_bias = self._rows(1 - side, partners), np.abs((self.bi, self.bu)[side]).mean()
        return RatingFoldIn(rule, rows, priors[partners], mean, typical_bias)

    def _rows(self, side: int, which: Any) -> np.ndarray:
        return np.column_stack([(self.pu, self.qi)[side][which], (self.bu, self.bi)[side][which]])

    def _set_rows(self, side: int, which: np.ndarray, rows: np.ndarray) -> None:
        (self.pu, self.qi)[side][which], (self.bu, self.bi)[side][which] = rows[:, :-1], rows[:, -1]

    def _adopt(self, data: Ratings) -> None:
        check_ratings(data)
        for name in ("pu", "bu", "_item_priors"):
            setattr(self, name, grown(getattr(self, name), data.n_users))
        for name in ("qi", "bi", "_user_priors"):
            setattr(self, name, grown(getattr(self, name), data.n_items))
        if self._biased:  # The users' biases make up for the move of the mean.
            shift = self._data.mean - data.mean
            self.bu += shift
            self.new_user_bias_ += shift
            users, items = (RowRule(*rule) for rule in self._rules)
            self._rules = np.array([users._replace(bias_level=users.bias_level + shift), items])
        self._data = data

    def _changes(self, rows: np.ndarray, old_values: np.ndarray) -> np.ndarray:
        data = self._data
        estimates = self._estimates(data.user_codes[rows], data.item_codes[rows])
        return estimates + data.values[rows] - old_values

    def _losses(self, data: Ratings, rows: slice) -> np.ndarray:
        return (
            data.values[rows] - self._estimates(data.user_codes[rows], data.item_codes[rows])
        ) ** 2

    def _can_estimate_unknown(self) -> bool:
        return self._biased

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
