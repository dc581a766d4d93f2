import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from adaerror_surprise import AdaErrorSVD
from adaerror_surprise.sklearn import AdaErrorRanker, AdaErrorRegressor


@pytest.mark.filterwarnings("ignore:Every rating is")
@parametrize_with_checks([AdaErrorRegressor(), AdaErrorRanker()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_regressor_is_adaerror_svd(ratings):
    frame = ratings.to_frame()
    expected = AdaErrorSVD(random_state=0).fit(frame).predict_many(frame["user"], frame["item"])
    by_name = AdaErrorRegressor(random_state=0, user_col="user", item_col="item")
    swapped = frame[["item", "user"]]
    assert_array_equal(by_name.fit(swapped, frame["rating"]).predict(swapped), expected)
    X = frame[["user", "item"]].to_numpy()
    assert_array_equal(
        AdaErrorRegressor(random_state=0).fit(X, frame["rating"]).predict(X), expected
    )


@pytest.mark.parametrize("wrap", [list, pd.DataFrame])
def test_ids_stay_exact(wrap):
    X = wrap([[2**60, "007", 0.5], [2**60 + 1, "7", 0.5]])
    data = AdaErrorRegressor().fit(X, [1, 5]).model_.data_
    assert list(data) == [(2**60, "007", 1), (2**60 + 1, "7", 5)]


@pytest.mark.parametrize("make", [AdaErrorRegressor, AdaErrorRanker])
def test_pipelines_and_searches(ratings, make):
    frame = ratings.to_frame()
    X, y = frame[["user", "item"]], frame["rating"] if make is AdaErrorRegressor else None
    pipeline = make_pipeline(FunctionTransformer(lambda X: X.astype(str)), make(random_state=0))
    assert np.min(cross_val_score(pipeline, X, y, cv=2)) > 0.1
    search = GridSearchCV(make(random_state=0), {"n_factors": [1, 16]}, cv=2).fit(X, y)
    assert search.best_params_ == {"n_factors": 16}
    assert len(search.best_estimator_.recommend(3, 4)) == 4
