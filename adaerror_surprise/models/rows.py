"""A model's training rows, in the forms that its signals read."""

from functools import cached_property

import numpy as np

from ..data import Ratings
from ..kernels import ordering
from ..kernels.sparse import View
from .part import History
from .records import GradedPositives, Positives
from .timeline import Timeline


class Rows:
    """Each form is made on first use, and shared by the models that differ only in other parts."""

    def __init__(self, data: Ratings, positives: Positives | None) -> None:
        self.data, self.positives = data, positives
        self.is_graded = isinstance(positives, GradedPositives)

    @cached_property
    def likes(self) -> np.ndarray:
        """Which rows the model learns from: for a ranker the positives, and otherwise all."""
        return self._are_positive(self.data.values)

    @cached_property
    def liked(self) -> View:
        """Each user's positives, with their weights if those differ."""
        if not (self.has_counts or self.is_graded):
            return self.by_user(self.likes)
        return self._valued

    @cached_property
    def _valued(self) -> View:
        data, rows = self.data, np.flatnonzero(self.likes).astype(np.int32)
        indptr, rows = ordering.group_by(data.user_codes.take(rows), rows, data.n_users)
        values = data.values.take(rows)
        values = values if self.positives is None else self.positives.weights(values)
        return View.of(indptr, data.item_codes.take(rows), values)

    def history(self, user: int) -> History:
        view = self._valued if self.positives is None else self.liked
        return History(*view.take(slice(user, user + 1)).weighted())

    @cached_property
    def has_counts(self) -> bool:
        """Whether some positives weigh more than others."""
        if self.positives is None or not (self.positives.are_counts and len(self.data)):
            return False
        return bool(np.ptp(self._of(self.data.values, self.likes)) > 0)

    @cached_property
    def item_counts(self) -> np.ndarray:
        return ordering.count_by(self._of(self.data.item_codes, self.likes), self.data.n_items)

    @cached_property
    def is_positive_event(self) -> np.ndarray:
        """Judge each event alone, whatever its pair came to in the end."""
        return self._are_positive(self.data.log.values)

    @cached_property
    def timeline(self) -> Timeline:
        """The positive events of the pairs that are still positives."""
        is_taken = self.is_positive_event
        if not self.likes.all():
            is_taken = is_taken & self.likes.take(self.data.row_of_event)
        return Timeline.of(self.data, is_taken)

    def by_user(self, is_taken: np.ndarray) -> View:
        """Return each user's items among the marked rows."""
        users, items = self.codes(is_taken)
        return View.of(*ordering.group_by(users, items, self.data.n_users))

    def codes(self, is_taken: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._of(self.data.user_codes, is_taken), self._of(self.data.item_codes, is_taken)

    def _are_positive(self, values: np.ndarray) -> np.ndarray:
        if self.positives is None:
            return np.ones(len(values), bool)
        return self.positives.weights(values) > 0

    @staticmethod
    def _of(codes: np.ndarray, is_taken: np.ndarray) -> np.ndarray:
        return codes if is_taken.all() else codes[is_taken]
