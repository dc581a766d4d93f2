import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.metrics import ndcg_score

from adaerror_surprise import AdaErrorSVD, NotFittedError, Ratings, synthetic_ratings
from adaerror_surprise.baselines import BPR
from adaerror_surprise.cold_start import (
    ItemSelector,
    LassoNet,
    evaluation,
    matrices,
    question_curve,
)
from adaerror_surprise.cold_start.answers import RIDGE


@pytest.fixture(scope="module")
def selector(ratings):
    return ItemSelector(6).fit(ratings)


def test_each_greedy_question_explains_the_most(ratings):
    selector = ItemSelector(3, candidates=12).fit(ratings)
    answers, chosen = selector._answers, []
    targets = answers.targets(np.arange(ratings.n_items)).toarray()

    def unexplained(items, excluded):
        y = np.delete(targets, excluded, axis=1)
        if not items:
            return len(y) * y.var(axis=0).sum()
        ridge = Ridge(RIDGE).fit(x := answers.features(np.array(items)).toarray().astype(float), y)
        return np.sum((y - ridge.predict(x)) ** 2) + RIDGE * np.sum(ridge.coef_**2)

    for _ in range(3):
        options = [
            [*chosen, c] for c in ratings.items.codes(selector.candidates_) if c not in chosen
        ]
        chosen = max(
            options, key=lambda items: unexplained(chosen, items) - unexplained(items, items)
        )
    assert selector.items_ == ratings.items.ids[chosen].tolist()


def test_recommend_is_a_ridge_regression_on_the_answers(selector, ratings):
    features = selector._answers.features(selector._asked).toarray()
    user = int(features[:, :6].sum(axis=1).argmax())
    liked = ratings.to_sparse().toarray() >= ratings.mean
    expected = Ridge(RIDGE).fit(features, liked).predict(features[[user]])[0]
    raw = ratings.users.ids[user]
    answers = {item: value for u, item, value in ratings if u == raw and item in selector.items_}
    items, scores = zip(*selector.recommend(answers, 10**6), strict=True)
    assert set(items) == set(ratings.items.ids) - set(selector.items_)
    assert_allclose(scores, expected[ratings.items.codes(items)], atol=1e-4)


def test_the_ways_to_answer(selector, ratings):
    first, second, third = selector.items_[:3]
    listed = selector.recommend({first: 5})
    assert selector.recommend({str(first): "5", second: None, third: np.nan, "new": 1}) == listed
    assert selector.recommend(pd.Series({first: 5, second: None})) == listed
    assert pickle.loads(pickle.dumps(selector)).recommend([(first, 5)]) == listed
    assert listed not in (selector.recommend({first: 1}), selector.recommend({}))
    assert selector.recommend({first: 5}, 9, exclude=[listed[0][0], "new"]) == listed[1:]
    liking, hating = (dict(selector.recommend({listed[0][0]: value})) for value in (5, 1))
    assert listed[0][0] not in liking
    assert liking != hating
    with pytest.raises(ValueError, match="great"):
        selector.recommend({first: "great"})


def test_events_are_answered_by_a_list(ratings):
    selector = ItemSelector(4).fit(ratings.to_frame()[["user", "item"]])
    first, second = selector.items_[:2]
    assert selector.recommend([first]) == selector.recommend({first: 1, second: 0})
    assert selector.recommend([first]) != selector.recommend([])


def test_popularity_and_candidates(ratings):
    ranked = ratings.to_frame()["item"].value_counts().index.tolist()
    assert ItemSelector(3, "popular").fit(ratings).items_ == ranked[:3]
    assert set(ItemSelector(3, candidates=[*ranked[-5:], "new"]).fit(ratings).items_) < {
        *ranked[-5:]
    }


@pytest.mark.parametrize(
    "bad",
    [
        {"n_items": 0},
        {"n_items": 400},
        {"method": "best"},
        {"candidates": [3]},
        {"threshold": 9},
        {"estimator": 3},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(bad, ratings):
    with pytest.raises(ValueError, match=next(iter(bad))):
        ItemSelector(**bad).fit(ratings)


def test_use_before_fit_and_the_smallest_data():
    with pytest.raises(NotFittedError):
        ItemSelector().recommend({})
    assert ItemSelector(1).fit([(1, "a", 4), (1, "b", 4)]).recommend({"a": 5}) == [("b", 1)]


@pytest.mark.parametrize("method", ["lassonet", "completed", "imputed"])
def test_lassonet_ranks_the_candidates(method, ratings):
    pytest.importorskip("torch")
    network = LassoNet(hidden_layer_sizes=(8,), path_multiplier=1.5, max_iter=(30, 10))
    settings = {"candidates": 20, "lassonet": network, "random_state": 0}
    one, two = (ItemSelector(4, method, **settings).fit(ratings) for _ in range(2))
    importances = pd.Series(one.lassonet_.feature_importances_, one.candidates_)
    assert importances[one.items_].tolist() == importances.nlargest(4).tolist()
    assert one.items_ == two.items_


@pytest.mark.parametrize("model", [BPR(8, 5), AdaErrorSVD(8, 5)], ids=repr)
def test_the_completed_matrix_has_raw_scores(model, ratings):
    scores = matrices.completed_scores(
        model.fit(ratings).model_, np.int32([4]), np.arange(ratings.n_items)
    )
    by = "rating" if isinstance(model, AdaErrorSVD) else None
    listed = dict(model.recommend(ratings.users.ids[4], 10**6, include_seen=True, by=by))
    assert_allclose(scores[0], [listed[item] for item in ratings.items.ids], atol=1e-5)


def test_the_curve_measures_what_recommend_lists(ratings):
    train, test = ratings.take(ratings.user_codes >= 30), ratings.take(ratings.user_codes < 30)
    selectors = [ItemSelector(4, method).fit(train) for method in ("greedy", "popular")]
    excluded, qualities = {*selectors[0].items_, *selectors[1].items_}, []
    for _, rows in test.to_frame().groupby("user"):
        rated = rows.set_index("item")["rating"]
        answers = {item: rated.get(item) for item in selectors[0].items_}
        scores = dict(selectors[0].recommend(answers, 10**6, exclude=excluded))
        scores |= dict.fromkeys(set(rated.index) - set(train.items.ids), -9)
        if any(gains := [rated.get(item, 0) >= train.mean for item in scores]):
            qualities.append(ndcg_score([gains], [list(scores.values())], k=10))
    assert evaluation._measure(selectors, test, [4], 10)[0, 0] == pytest.approx(np.mean(qualities))


def test_questions_help_and_greedy_ones_most():
    curve = question_curve(synthetic_ratings(40_000, 1500, 300), n_questions=[0, 8], random_state=0)
    assert curve["greedy"][8] > curve["popular"][8] > curve["popular"][0] == curve["greedy"][0]


def test_greedy_beats_popular_on_movielens(real_file):
    data = Ratings.from_file(real_file("ml-1m/ml-1m/ratings.dat"))
    curve = question_curve(data, n_questions=[20], n_draws=2, random_state=0)
    assert curve["greedy"][20] > 1.07 * curve["popular"][20]
