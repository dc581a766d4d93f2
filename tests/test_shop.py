"""Explanations, erasure and vectors. The contract suite has what all models share of them."""

import copy
import pickle

import logs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings, baselines, load

pytestmark = pytest.mark.filterwarnings("ignore:.*rows repeat a")


@pytest.mark.parametrize("log", [logs.walks, logs.habits, logs.fashions, logs.pairs])
def test_a_blends_explanation_adds_up(log, tmp_path):
    model, user = AdaErrorTopN(8, random_state=0).fit(log()), 3
    model.save(tmp_path / "m", serving_only=log is not logs.habits)
    moments = [{}] if log is logs.pairs else [{}, {"time": "2024-03-20"}, {"time": "2024-06-01"}]
    for each, options in [(model, m) for m in moments] + [(load(tmp_path / "m"), {})]:
        for item, score in each.recommend(user, 60, include_seen=True, **options)[::7]:
            table = each.explain(user, item, **options)
            assert table["contribution"].sum() == pytest.approx(score, rel=1e-3, abs=1e-5)
            assert each is not model or set(table["signal"]) <= set(model.signals_)


@pytest.mark.parametrize(
    "model",
    [AdaErrorTopN(8), AdaErrorTopN(signals="factors"), baselines.EASE(), baselines.WRMF()],
    ids=repr,
)
def test_the_item_that_is_named_first_is_the_reason(model):
    log = logs.pairs(n_pairs=60)
    asked = log[log["user"] < 20].groupby("user").tail(1)
    model.set_params(random_state=0).fit(log.drop(asked.index))
    named = [model.explain(user, item)["item"].dropna().iloc[0] for user, item in asked.to_numpy()]
    assert named == (asked["item"] ^ 1).tolist()


def test_a_ratings_explanation_says_what_each_rating_is_worth(ratings):
    model = AdaErrorSVD(random_state=0).fit(ratings)
    history = {item: value for user, item, value in ratings if user == 3}
    item = model.recommend(3, 1, by="rating")[0][0]
    table = model.explain(3, item, by="rating")
    assert set(table["signal"]) == {"mean", "user bias", "item bias", "factors"}
    named = table.dropna().set_index("item")["contribution"]

    def estimate(without):
        rest = {key: value for key, value in history.items() if key != without}
        return model.recommend_for(rest, candidates=[item], by="rating")[0][1]

    assert np.corrcoef(named, [-estimate(each) for each in named.index])[0, 1] > 0.5


@pytest.mark.parametrize("kind", [AdaErrorSVD, AdaErrorTopN])
def test_nothing_of_a_forgotten_user_is_in_a_later_file(kind, tmp_path):
    log, secret = logs.habits(), "someone@example.org"
    log = log.assign(user=log["user"].astype(str).replace("3", secret), rating=log["item"] % 5)
    users = pd.DataFrame({"town": "Leeds"}, log["user"].unique())
    users.loc[secret, "town"] = "Nowhere"
    model = kind(8, user_features=users, random_state=0).fit(log)
    model.recommend(secret)
    traces = [secret.encode(), b"Nowhere", model.user_factors(secret).tobytes()]
    assert all(trace in pickle.dumps(model) for trace in traces)

    model.forget(secret).save(tmp_path / "m")
    for contents in (pickle.dumps(model), (tmp_path / "m").read_bytes()):
        assert not any(trace in contents for trace in traces)
    assert len(model.data_.log) == (log["user"] != secret).sum()
    assert not model.trainset.knows_user(len(users) - 1)
    assert secret in users.index
    assert model.recommend(secret) == model.recommend("a stranger")
    assert not model.partial_fit([(secret, 5, 4)]).recommend_many([secret])["fallback"].any()


def test_a_serving_only_model_forgets_too(tmp_path):
    AdaErrorTopN(8, random_state=0).fit(logs.walks()).save(tmp_path / "m", serving_only=True)
    whole, less = load(tmp_path / "m"), load(tmp_path / "m").forget([2])
    assert less.recommend(5, exclude=[]) == whole.recommend(5, exclude=[])
    assert less.recommend(2) == whole.recommend("a stranger")


def test_a_request_that_erases_nobody_or_everyone_does_not_pass(ratings):
    model = AdaErrorSVD(4).fit(ratings)
    with pytest.warns(UserWarning, match="1 of the 2 users to forget are not in the model"):
        assert copy.copy(model).forget([3, "03"]).data_.n_users == 299
    for given in (ratings.users.ids, ratings.users.ids > 5, ratings.to_frame()):
        with pytest.raises((TypeError, ValueError), match=r"no users|users' ids"):
            model.forget(given)
    assert model.data_.n_users == 300


@pytest.mark.parametrize(
    ("model", "by"),
    [
        (AdaErrorSVD(), "rating"),
        (AdaErrorTopN(signals="factors"), None),
        (AdaErrorTopN(signals=["factors", "popularity"]), None),
        (baselines.BPR(n_epochs=3), None),
        (baselines.BPMF(n_factors=4, n_epochs=4), None),
    ],
    ids=repr,
)
def test_the_vectors_product_is_the_score(model, by, ratings):
    users, items = model.fit(ratings).vectors()
    listed = pd.Series(dict(model.recommend(3, 200, include_seen=True, by=by)))
    assert_allclose(items.loc[listed.index] @ users.loc[3], listed, atol=1e-4)
    items.iloc[:] = 0
    assert model.vectors()[1].to_numpy().any()


@pytest.mark.parametrize("kind", [AdaErrorSVD, AdaErrorTopN])
def test_retrieving_with_faiss_keeps_the_lists_of_movielens(kind, real_file):
    faiss = pytest.importorskip("faiss")
    model = kind(random_state=0).fit(Ratings.from_file(real_file("ml-1m/ml-1m/ratings.dat")))
    users, items = model.vectors(for_lists=True)
    users = users[::8]
    index = faiss.IndexHNSWFlat(items.shape[1], 32, faiss.METRIC_INNER_PRODUCT)
    index.add(items.to_numpy())
    index.hnsw.efSearch = 500
    found = items.index.to_numpy()[index.search(users.to_numpy(), 500)[1]]
    lists = model.recommend_many(candidates=dict(zip(users.index, found, strict=True)))
    assert len(
        lists.merge(model.recommend_many(users.index), on=["user", "item"])
    ) > 0.95 * 10 * len(users)
