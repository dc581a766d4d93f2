"""A rating model's lists, which go by the chance of taking an item and liking it."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import logs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, load
from adaerror_surprise.baselines import Popular
from adaerror_surprise.metrics import evaluate, ndcg_at
from adaerror_surprise.model_selection import cross_validate
from adaerror_surprise.models import Liking
from adaerror_surprise.serving import listing, updates


@pytest.fixture(scope="module")
def model(split):
    return AdaErrorSVD(random_state=0).fit(split[0])


@pytest.fixture
def rankers_fitted(monkeypatch):
    calls, fit = [], listing.fit_ranker
    for module in (listing, updates):
        monkeypatch.setattr(module, "fit_ranker", lambda *given: calls.append(1) or fit(*given))
    return calls


def test_lists_beat_popularity_and_the_estimate_alone(model, split):
    train, test = split
    rivals = ndcg_at(Popular(threshold=4).fit(train), test, threshold=4)
    rivals = max(rivals, ndcg_at(model, test, threshold=4, by="rating"))
    assert ndcg_at(model, test, threshold=4) > 1.2 * rivals


def test_the_score_is_the_rankers_times_the_chance_of_liking(model):
    items, scores = map(np.array, zip(*model.recommend(3, 20), strict=True))
    data, fitted = model.data_, model.model_
    codes = data.users.codes([3] * 20), data.items.codes(items)
    above = (model.predict_many([3] * 20, items, clip=False) - data.mean) / fitted[Liking].noise
    taking = fitted.ranker.value.blend.pair_scores(*codes)
    assert_allclose(scores, taking / (1 + np.exp(-0.8 * above)), rtol=1e-4)


def test_only_a_list_pays_for_the_ranker_and_only_once(split, rankers_fitted):
    cross_validate(AdaErrorSVD(8), split[0], cv=2)
    model = AdaErrorSVD(8, random_state=0).fit(split[0])
    before, twin = model.test(split[1]), pickle.loads(pickle.dumps(model))
    model.recommend(3, by="rating"), model.predict_std([3], [7]), model.similar_items(7)
    copy.copy(model).partial_fit(split[1])
    assert not rankers_fitted
    with ThreadPoolExecutor(6) as pool:
        lists = list(pool.map(model.recommend, [3] * 6))
    assert len(rankers_fitted) == 1
    assert lists == [twin.set_params(n_jobs=1).recommend(3)] * 6
    assert model.test(split[1]) == before


@pytest.mark.parametrize("serving_only", [False, True])
def test_a_saved_model_lists_at_once(serving_only, split, rankers_fitted, tmp_path):
    model = AdaErrorSVD(8, random_state=0).fit(split[0])
    model.save(tmp_path / "model", serving_only)
    loaded = pickle.loads(pickle.dumps(load(tmp_path / "model")))
    for user in (*range(20), "new"):
        seen = [item for who, item, _ in split[0] if who == user]
        own, theirs = (dict(m.recommend(user, 50, exclude=seen)) for m in (model, loaded))
        assert theirs == pytest.approx(own, abs=1e-5)
    assert loaded.recommend_for({3: 5, 9: 1}) == model.recommend_for({3: 5, 9: 1})
    assert len(rankers_fitted) == 1


def test_a_model_can_be_saved_without_its_lists(split, rankers_fitted, tmp_path):
    model = AdaErrorSVD(8, random_state=0).fit(split[0])
    model.save(tmp_path / "whole", with_lists=False)
    model.save(tmp_path / "small", serving_only=True, with_lists=False)
    assert not rankers_fitted
    assert load(tmp_path / "whole").recommend(3) == model.recommend(3)
    by_rating = model.recommend(3, include_seen=True, by="rating")
    assert load(tmp_path / "small").recommend(3, include_seen=True) == by_rating


def test_a_newcomers_list_follows_what_they_liked():
    frame = logs.pairs(n_pairs=40)
    stars = np.random.default_rng(0).integers(1, 6, len(frame))
    model = AdaErrorSVD(random_state=0).fit(frame.assign(rating=stars))
    assert model.recommend_for({10: 5, 20: 1}, 1)[0][0] == 11
    assert model.recommend_for({10: 1, 20: 5}, 1)[0][0] == 21


def test_unknown_users_get_what_is_popular_and_good():
    rows = [(u, "hated", 1) for u in range(60)] + [(u, "loved", 5) for u in range(10, 60)]
    rows += [(u, f"other {u % 7}", 3) for u in range(60)] + [(0, "rare", 5)]
    model = AdaErrorSVD(random_state=0).fit(rows)
    assert model.recommend("new", 1)[0][0] == model.recommend_for({}, 1)[0][0] == "loved"
    assert model.recommend("new", 1, by="rating")[0][0] == "hated"


def test_lists_follow_trends_and_new_rows():
    frame = logs.fashions()
    frame["rating"] = np.random.default_rng(0).integers(1, 6, len(frame))
    past, late = frame[: -len(frame) // 10], frame[-len(frame) // 10 :]
    model = AdaErrorSVD(random_state=0).fit(past)
    assert min(item for item, _ in model.recommend("new", 5)) > past["item"].max() - 20
    assert max(item for item, _ in model.recommend("new", 5, time="2024-01-30")) <= 60
    best = model.partial_fit(late).recommend("new", 5)
    assert min(item for item, _ in best) > frame["item"].max() - 20


def test_an_item_with_a_bias_of_minus_infinity_is_never_listed(model):
    model = copy.deepcopy(model)
    item = model.recommend(3, 1)[0][0]
    model.bi[model.trainset.to_inner_iid(item)] = -np.inf
    assert item not in dict(model.recommend(3, 10**6))


def test_many_lists_and_measures_agree_with_single_lists(model, split):
    table, test = model.recommend_many(n=1), pd.DataFrame(split[1], columns=["user", "item", "y"])
    assert table["item"].tolist() == [model.recommend(user, 1)[0][0] for user in table["user"]]
    hits = len(table.merge(test)) / test["user"].nunique()
    assert evaluate(model, split[1], "hit_rate@1")["hit_rate@1"] == pytest.approx(hits)


def test_a_wrong_order_is_refused(model, split):
    with pytest.raises(ValueError, match="by must be"):
        model.recommend(3, by="stars")
    with pytest.raises(ValueError, match="only ranks"):
        AdaErrorTopN(4).fit(split[0]).recommend(3, by="rating")


def test_a_rating_that_cannot_be_meant_is_refused(split):
    model = AdaErrorSVD(4, 2).fit(split[0].to_frame())
    with pytest.raises(ValueError, match="7 has the rating 50"):
        model.partial_fit([(3, 8, 4), (3, 7, 50)])
    with pytest.raises(ValueError, match="not True or False"):
        model.recommend_for({7: True})
