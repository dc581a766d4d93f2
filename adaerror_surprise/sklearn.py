"""scikit-learn adapters. X holds user and item ids, as an array or a DataFrame."""

import dataclasses
from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from .checks import check_choice
from .data import Ratings
from .data.frames import as_pandas
from .data.roles import kind_of, role_of
from .estimators.svd import AdaErrorSVD
from .estimators.topn import AdaErrorTopN
from .learners.ratings.settings import RatingSettings
from .learners.top_n.settings import TopNSettings
from .metrics import evaluate

__all__ = ["AdaErrorRanker", "AdaErrorRegressor"]


class _Adapter(BaseEstimator):
    user_col: Hashable
    item_col: Hashable
    time_col: Hashable

    def predict(self, X: Any) -> np.ndarray:
        """Return the model's `predict_many` for each row's user and item."""
        check_is_fitted(self)
        users, items, times = self._columns(X, reset=False)
        is_timed = isinstance(self.model_, AdaErrorSVD)
        return self.model_.predict_many(users, items, times=times if is_timed else None)

    def recommend(
        self, user: Hashable, n: int = 10, **options: Any
    ) -> list[tuple[Hashable, float]]:
        """Return the model's `recommend`."""
        check_is_fitted(self)
        return self.model_.recommend(user, n, **options)

    def _fit(self, model_class: type, data: Ratings) -> Self:
        params = {
            field.name: getattr(self, field.name) for field in dataclasses.fields(model_class)
        }
        self.model_ = model_class(**params).fit(data)
        return self

    def _ratings(self, X: Any, y: Any, reset: bool, kind: str | None = None) -> Ratings:
        users, items, times = self._columns(X, reset)
        if y is not None:
            kind = kind or kind_of(getattr(y, "name", None))
            y = column_or_1d(check_array(y, ensure_2d=False, input_name="y"), warn=True)
        return Ratings.from_arrays(users, items, y, times, kind=kind, duplicates="keep")

    def _columns(self, X: Any, reset: bool) -> list[Any]:
        """Read column by column: one common type would turn ids into text, or round them."""
        if (converted := as_pandas(X)) is not None:
            X = converted
        else:
            given = np.array(X, object) if isinstance(X, list | tuple) else X
            X = check_array(
                given, dtype=None, ensure_min_features=2 if reset else 1, estimator=self
            )
        validate_data(self, X, reset=reset, skip_check_array=True)
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, dtype=X.dtype, copy=False)
        named = [name for name in frame.columns if role_of(name) == "user"]
        if (self.user_col, self.item_col) == (0, 1) and named and frame.columns[0] not in named:
            raise ValueError(
                f"X's first column, {frame.columns[0]!r}, is taken for the user. Give "
                f"user_col={named[0]!r} or that name, and item_col."
            )
        ids = (_column(frame, name, getattr(self, name)) for name in ("user_col", "item_col"))
        return [*ids, None if self.time_col is None else _column(frame, "time_col", self.time_col)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags


def _column(frame: pd.DataFrame, name: str, column: Any) -> pd.Series:
    if isinstance(column, int | np.integer) and -frame.shape[1] <= column < frame.shape[1]:
        return frame.iloc[:, column]
    if column not in frame.columns:
        raise ValueError(f"{name}={column!r} is not among X's columns {list(frame.columns)}.")
    return frame[column]


@dataclass(eq=False, repr=False)
class AdaErrorRegressor(RegressorMixin, _Adapter, RatingSettings):
    """`AdaErrorSVD` as a regressor, with all its parameters; the fitted one is `model_`.

    `user_col`, `item_col` and the optional `time_col` are positions, or a DataFrame's column names.

    >>> X, y = [["ann", 1], ["ann", 2], ["bob", 1]], [5, 1, 4]
    >>> AdaErrorRegressor(random_state=0).fit(X, y).predict([["bob", 2]]).shape
    (1,)
    """

    _: KW_ONLY
    user_col: Hashable = 0
    item_col: Hashable = 1
    time_col: Hashable = None
    item_features: Any = None
    user_features: Any = None
    device: str = "cpu"

    def fit(self, X: Any, y: Any) -> Self:
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        return self._fit(AdaErrorSVD, self._ratings(X, y, True, "ratings"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # Ids mean nothing on ordinary regression data.
        return tags


@dataclass(eq=False, repr=False)
class AdaErrorRanker(_Adapter, TopNSettings):
    """`AdaErrorTopN` with all its parameters; the fitted one is `model_`.

    y is optional, and holds ratings or counts. `predict` gives percentiles. `score` gives the
    ranking `measure`, with the rows of X (at or above `threshold`, if any) as the relevant items.

    `include_seen` says whether `score` ranks a user's training items too, and counts a repeat as a
    hit. By default it does if most training rows repeat a pair, or if X holds no new pair at all.
    """

    _: KW_ONLY
    user_col: Hashable = 0
    item_col: Hashable = 1
    time_col: Hashable = None
    item_features: Any = None
    user_features: Any = None
    device: str = "cpu"
    measure: str = "ndcg@10"
    include_seen: bool | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        data = self._ratings(X, y, True, "counts" if self.counts else None)
        return self._fit(AdaErrorTopN, data.merged(data.feedback.rule))

    def score(self, X: Any, y: Any = None, sample_weight: None = None) -> float:
        check_is_fitted(self)
        if sample_weight is not None:  # A Pipeline passes it when it routes metadata.
            raise ValueError("A ranking measure weighs every user alike: give no sample_weight.")
        check_choice("include_seen", self.include_seen, (None, True, False))
        test, train, repeats = self._ratings(X, y, False), self.model_.data_, self.include_seen
        # Among so many repeats, the few new pairs would give a score by chance.
        if repeats is None:
            repeats = train.n_merged > len(train) or bool(test.is_among(train).all())
        threshold = None if y is None else self.threshold
        options: dict[str, Any] = {"threshold": threshold, "include_seen": repeats}
        return evaluate(self.model_, test, self.measure, **options).popitem()[1]
