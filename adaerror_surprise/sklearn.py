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

from .data import Ratings
from .estimators.svd import AdaErrorSVD
from .estimators.topn import AdaErrorTopN
from .metrics import evaluate
from .training.settings import RatingSettings
from .training.topn_settings import TopNSettings

__all__ = ["AdaErrorRanker", "AdaErrorRegressor"]


class _Adapter(BaseEstimator):
    user_col: Hashable
    item_col: Hashable

    def predict(self, X: Any) -> np.ndarray:
        """Return the model's `predict_many` for each row's user and item."""
        check_is_fitted(self)
        return self.model_.predict_many(*self._ids(X, reset=False))

    def recommend(
        self, user: Hashable, n: int = 10, **options: Any
    ) -> list[tuple[Hashable, float]]:
        """Return the model's `recommend`."""
        check_is_fitted(self)
        return self.model_.recommend(user, n, **options)

    def _fit(self, model_class: type, X: Any, y: Any, duplicates: str) -> Self:
        params = {
            field.name: getattr(self, field.name) for field in dataclasses.fields(model_class)
        }
        self.model_ = model_class(**params).fit(self._ratings(X, y, True, duplicates))
        return self

    def _ratings(self, X: Any, y: Any, reset: bool, duplicates: str) -> Ratings:
        users, items = self._ids(X, reset)
        if y is not None:
            y = column_or_1d(check_array(y, ensure_2d=False, input_name="y"), warn=True)
        return Ratings.from_arrays(users, items, y, duplicates=duplicates)

    def _ids(self, X: Any, reset: bool) -> list[Any]:
        """Read column by column: one common type would turn ids into text, or round them."""
        if not isinstance(X, pd.DataFrame):
            given = np.array(X, object) if isinstance(X, list | tuple) else X
            X = check_array(
                given, dtype=None, ensure_min_features=2 if reset else 1, estimator=self
            )
        validate_data(self, X, reset=reset, skip_check_array=True)
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, dtype=X.dtype, copy=False)
        return [_column(frame, name, getattr(self, name)) for name in ("user_col", "item_col")]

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

    `user_col` and `item_col` are positions, or a DataFrame's column names.

    >>> X, y = [["ann", 1], ["ann", 2], ["bob", 1]], [5, 1, 4]
    >>> AdaErrorRegressor(random_state=0).fit(X, y).predict([["bob", 2]]).shape
    (1,)
    """

    _: KW_ONLY
    user_col: Hashable = 0
    item_col: Hashable = 1

    def fit(self, X: Any, y: Any) -> Self:
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        return self._fit(AdaErrorSVD, X, y, "keep")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # Ids mean nothing on ordinary regression data.
        return tags


@dataclass(eq=False, repr=False)
class AdaErrorRanker(_Adapter, TopNSettings):
    """`AdaErrorTopN` with all its parameters; the fitted one is `model_`.

    y is optional, and holds ratings or counts. `predict` gives percentiles. `score` gives the
    ranking `measure`, with the rows of X (at or above `threshold`, if any) as the relevant items.
    """

    _: KW_ONLY
    user_col: Hashable = 0
    item_col: Hashable = 1
    measure: str = "ndcg@10"

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._fit(AdaErrorTopN, X, y, "sum" if y is None else "last")

    def score(self, X: Any, y: Any = None) -> float:
        check_is_fitted(self)
        test = self._ratings(X, y, False, "keep")
        threshold = None if y is None else self.threshold
        # On its own training rows, the model can only be asked how well it ranks them.
        train = self.model_.data_
        users, items = test.codes_in(train)
        known = min(users.min(), items.min()) >= 0
        seen = known and np.isin(train.pair_keys(users, items), train.pair_keys()).all()
        options: dict[str, Any] = {"threshold": threshold, "include_seen": bool(seen)}
        return evaluate(self.model_, test, self.measure, **options).popitem()[1]
