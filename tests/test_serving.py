"""New users, updates, neighbours and the noise report."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings, baselines, kernels
from adaerror_surprise.metrics import evaluate
from adaerror_surprise.models import FoldIn


@pytest.fixture(scope="module", params=[AdaErrorSVD, AdaErrorTopN])
def fitted(request, split):
    return request.param(random_state=0).fit(split[0])


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


def history_of(data, user):
    return {item: rating for who, item, rating in data if who == user}


def quality(model, test):
    if isinstance(model, AdaErrorSVD):
        return 1 / evaluate(model, test, "rmse")["rmse"]
    return evaluate(model, test, "ndcg")["ndcg"]


def test_the_row_solver_solves_the_normal_equations(instruction_set):
    rng = np.random.default_rng(0)
    indptr, indices = np.int32([0, 3, 3, 50]), rng.integers(20, size=50, dtype=np.int32)
    targets, weights = rng.standard_normal(50, np.float32), rng.random(50, np.float32)
    features, priors = (rng.standard_normal((n, 32), np.float32) for n in (20, 3))
    penalties, rows = 1 + rng.random((3, 32), np.float32), priors.copy()
    kernels.vectorised.solve_rows(
        indptr, indices, targets, weights, features, penalties, rows, rows
    )
    for n in range(3):
        own = slice(*indptr[n : n + 2])
        weighted = features[indices[own]].T * weights[own]
        matrix = weighted @ features[indices[own]] + np.diag(penalties[n])
        exact = np.linalg.solve(matrix, weighted @ targets[own] + penalties[n] * priors[n])
        assert_allclose(rows[n], exact, atol=5e-3)


def test_folding_in_a_trained_user_gives_about_their_scores(model, split):
    model.recommend(0)  # A pickle has a rating model's ranker once that is fitted.
    before = pickle.dumps(model)
    for user in range(10):
        folded = dict(model.recommend_for(history_of(split[0], user), 10**6))
        trained = dict(model.recommend(user, 10**6))
        assert folded.keys() == trained.keys()
        differences = [folded[item] - trained[item] for item in trained]
        assert np.abs(differences).mean() < 0.2 * np.std(list(trained.values()))
    assert pickle.dumps(model) == before


def test_recommend_for_takes_recommends_options(model):
    history = {3: 5, "7": "4", "new": 1}
    first, second, third = model.recommend_for(history, 3)
    chosen = [first[0], second[0], third[0], 3, 7]
    assert model.recommend_for(history, candidates=chosen, exclude=[second[0]]) == [first, third]
    assert len(model.recommend_for(history, candidates=chosen, include_seen=True)) == 5
    assert model.recommend_for({}) == model.recommend_for({"new": 5}) == model.recommend("new")
    with pytest.raises(ValueError, match="item 3 has no rating"):
        model.recommend_for({3: np.nan})
    with pytest.raises(TypeError, match="history"):
        model.recommend_for("37")


def test_a_history_may_be_pairs_or_a_series(model):
    history = {3: 5, 7: 1}
    series = pd.Series(history)
    for form in (
        list(history.items()),
        [[3, 5], [7, 1]],
        series,
        series.rename_axis("item"),
        series.rename("stars"),
    ):
        assert model.recommend_for(form) == model.recommend_for(history)
    with pytest.raises(ValueError, match="Both the index and the values"):
        model.recommend_for(series.rename("x"))


def test_repeated_events_in_a_history_are_counted(ratings):
    model = AdaErrorTopN(n_factors=8, random_state=0).fit(ratings.to_frame().iloc[:, :2])
    listed = model.recommend_for(pd.Series([3, 7, 3]))
    assert listed == model.recommend_for({3: 2, 7: 1}) != model.recommend_for([3, 7])


def test_only_top_n_takes_bare_items(model):
    if isinstance(model, AdaErrorTopN):
        assert model.recommend_for([3, 7, 3]) == model.recommend_for({3: 4, 7: 2})
    else:
        with pytest.raises(ValueError, match="item: rating"):
            model.recommend_for([3, 7])


def test_fold_in_does_not_depend_on_the_scale(split):
    def scores(scale):
        data = split[0].with_values(split[0].values * scale)
        model = AdaErrorSVD(random_state=0).fit(data)
        return [score / scale for _, score in model.recommend_for(history_of(data, 3), by="rating")]

    assert_allclose(scores(1e6), scores(1), atol=0.01)


@pytest.mark.parametrize("new_part", ["few rows", "half the rows", "users", "items"])
def test_partial_fit_comes_close_to_a_refit(fitted, split, new_part):
    train, test = split
    late = {
        "few rows": np.arange(len(train)) % 20 == 0,
        "half the rows": np.arange(len(train)) % 2 == 0,
        "users": train.user_codes % 5 == 0,
        "items": train.item_codes % 5 == 0,
    }[new_part]
    model = type(fitted)(random_state=0).fit(train.take(~late))
    before, users = quality(model, test), model.data_.users.ids
    assert model.partial_fit(train.take(late)) is model
    assert quality(model, test) > max(before, 0.96 * quality(fitted, test))
    assert_array_equal(model.data_.users.ids[: len(users)], users)
    assert sorted(model.trainset.build_testset()) == sorted(train)


def test_partial_fit_leaves_the_rest_alone(model, fitted):
    item = model.recommend(3)[0][0]
    model.partial_fit([("3", item, 5.0), ("newcomer", "novelty", 1.0), ("newcomer", 5, 1.0)])
    assert item not in dict(model.recommend(3, 10**6))
    assert "unknown" not in model.predict("newcomer", "novelty").details
    assert item in dict(fitted.recommend(3))
    untouched = [
        p.details.get("score", p.est) for m in (model, fitted) for p in m.test([(8, 9, 1)])
    ]
    assert untouched[0] == pytest.approx(untouched[1])
    assert len(
        fitted.noise_report().merge(
            model.noise_report().infer_objects().query("user != 'newcomer'").infer_objects()
        )
    ) == len(fitted.data_)


def test_a_changed_rating_replaces_the_old_one(split):
    model = AdaErrorSVD(random_state=0).fit(split[0])
    user, item, _ = next(row for row in split[0] if row[2] == 5)
    before = model.predict(user, item, clip=False).est
    model.partial_fit([(user, item, 1)])
    assert (len(model.data_), history_of(model.data_, user)[item]) == (len(split[0]), 1)
    assert model.predict(user, item, clip=False).est < before - 0.1


def test_events_add_up():
    clicks = pd.DataFrame({"user": [1, 1, 2], "item": ["a", "b", "a"]})
    model = AdaErrorTopN().partial_fit(clicks).partial_fit(clicks[:1]).partial_fit(clicks[:0])
    assert sorted(model.data_) == [(1, "a", 2), (1, "b", 1), (2, "a", 1)]


def test_a_failed_or_interrupted_update_changes_nothing(model, monkeypatch):
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="Row 1"):
        model.partial_fit([(3, 4, 5.0), (3, 5, np.nan)])
    with pytest.raises(ValueError, match="rating column"):
        model.partial_fit([(3, 4)])

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(type(model.model_.find(FoldIn)), "losses", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit([(3, 4, 5.0), ("new", 5, 1.0)])
    assert pickle.dumps(model) == before


def test_neighbours_are_by_cosine_with_rare_items_held_back(model):
    own, listed = model.item_factors("5"), model.similar_items(5, 10**6)
    others = np.array([model.item_factors(item) for item, _ in listed])
    lengths = np.linalg.norm(others, axis=1) * np.linalg.norm(own)
    counts = model.data_.to_frame()["item"].value_counts()[[item for item, _ in listed]]
    expected = others @ own / lengths * counts / (counts + 5)
    assert_allclose([cosine for _, cosine in listed], expected, atol=1e-5)
    assert (np.diff([cosine for _, cosine in listed]) <= 0).all()
    assert set(dict(listed)) == set(model.data_.items.ids) - {5}
    trainset = model.trainset
    users = model.get_neighbors(trainset.to_inner_uid(5), k=3)
    items = model.get_neighbors(trainset.to_inner_iid(5), k=3, user_based=False)
    assert list(map(trainset.to_raw_uid, users)) == list(dict(model.similar_users(5, 3)))
    assert list(map(trainset.to_raw_iid, items)) == list(dict(listed[:3]))
    with pytest.raises(ValueError, match="item 'new' is not"):
        model.similar_items("new")


def test_many_threads_may_read_at_once(model, fitted):
    def read(source, user):
        lists = source.recommend(user), source.recommend_for({user: 5}), source.similar_users(user)
        return lists, source.predict(user, 3)

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(read, [model] * 200, range(200)))
    for (lists, prediction), user in zip(results, range(200), strict=True):
        alone = read(fitted, user)  # BLAS rounds differently on one thread than on several.
        assert [dict(each) for each in lists] == [
            pytest.approx(dict(a), abs=1e-5) for a in alone[0]
        ]
        assert prediction == alone[1]


def test_the_noise_report_finds_false_ratings(ratings):
    false = np.random.default_rng(0).random(len(ratings)) < 0.05
    values = np.where(false, np.where(ratings.values > 3, 1.0, 5.0), ratings.values)
    frame = ratings.with_values(values).to_frame().assign(false=false)
    report = AdaErrorSVD(random_state=0).fit(frame).noise_report()
    assert list(report) == ["user", "item", "rating", "noise"]
    assert report["noise"].is_monotonic_decreasing
    assert roc_auc_score(*frame.merge(report)[["false", "noise"]].T.to_numpy(float)) > 0.9


@pytest.mark.parametrize("by", ["user", "item"])
def test_noise_is_summed(model, by):
    sums = model.noise_report(by).set_index(by)
    expected = model.noise_report().groupby(by)["noise"].agg(["count", "sum", "mean"])
    assert_allclose(sums, expected.loc[sums.index], rtol=1e-6)
    assert sums["noise"].is_monotonic_decreasing


def test_the_all_cells_model_serves_but_does_not_update(split):
    model = AdaErrorTopN(all_cells=True, n_factors=8, n_epochs=30, random_state=0).fit(split[0])
    folded = model.recommend_for(list(history_of(split[0], 3)), 20)
    assert len(dict(folded).keys() & dict(model.recommend(3, 20)).keys()) >= 10
    assert (model.noise_report()["noise"] > 0).all()
    with pytest.raises(ValueError, match="all_cells"):
        model.partial_fit(Ratings.from_arrays([1], [1], [1]))


def test_lists_go_to_parquet_in_parts(split, tmp_path, monkeypatch):
    monkeypatch.setattr("adaerror_surprise.serving.lists._ROWS_PER_FILE", 500)
    model = AdaErrorSVD(4).fit(split[0])
    for users, n_files in ((None, 3), ([3, 5], 1)):
        model.recommend_many(users, 5, to_parquet=(folder := tmp_path / str(n_files)))
        pd.testing.assert_frame_equal(
            pd.read_parquet(folder), model.recommend_many(users, 5), atol=1e-5
        )
        assert len(list(folder.iterdir())) == n_files + 1
    with pytest.raises(ValueError, match="not empty"):
        model.recommend_many(to_parquet=folder)


@pytest.mark.parametrize("kind", [AdaErrorSVD, AdaErrorTopN])
def test_a_long_row_moves_only_by_what_changed(kind, split, monkeypatch):
    monkeypatch.setattr("adaerror_surprise.serving.updates._SHORT_ROW", 0)
    model = kind(8, random_state=0).fit(split[0])
    top = split[0].to_frame()["item"].mode()[0]
    user, item, rating = next(row for row in split[0] if row[1] == top and row[2] > 3)
    before = model.predict(user, item, clip=False).est
    assert model.partial_fit([(user, item, rating)]).predict(
        user, item, clip=False
    ).est == pytest.approx(before, abs=1e-5)
    if kind is AdaErrorSVD:
        assert (
            model.partial_fit([(user, item, 1)]).predict(user, item, clip=False).est < before - 0.02
        )


def test_a_rating_off_the_scale_is_refused(split):
    model = AdaErrorSVD(4).fit(split[0])
    with pytest.raises(ValueError, match="rating 50, but the model's scale is from 1 to 5"):
        model.recommend_for({3: 4, 7: 50})
    with pytest.warns(UserWarning, match="widened"):
        model.partial_fit([(3, 7, 50)])


def test_an_infinite_bias_bars_only_its_own_item(split):
    model = AdaErrorSVD(4, random_state=0).fit(split[0])
    first, *rest = model.recommend_for({5: 4}, 4)
    model.bi[model.trainset.to_inner_iid(first[0])] = -np.inf
    assert dict(model.recommend_for({5: 4}, 3)) == pytest.approx(dict(rest), abs=1e-3)


@pytest.mark.parametrize("kind", [AdaErrorSVD, AdaErrorTopN, baselines.WRMF])
@pytest.mark.parametrize("way", ["in place", "through a view", "as float64"])
def test_written_factors_leave_nothing_stale(kind, way, split):
    def answers(model):
        lists = model.similar_items(5), model.recommend_for({5: 4, 7: 2}), model.recommend(3)
        return [*lists, model.predict(3, 5)]

    model = kind(8, random_state=0).fit(split[0])
    held, before = model.qi, answers(model)
    if way == "in place":
        model.qi *= 0.1
    elif way == "through a view":
        held[:] *= 0.1
    else:
        model.pu, model.qi = model.pu.astype(float), np.asfortranarray(held * 0.1, float)
    assert answers(model) == answers(pickle.loads(pickle.dumps(model))) != before
    assert dict(model.similar_items(5)) == pytest.approx(dict(before[0]), abs=1e-5)
    with pytest.raises(ValueError, match="qi must have the shape"):
        model.qi = model.qi[:-1]


def test_written_biases_count_at_once(split):
    model = AdaErrorSVD(4, random_state=0).fit(split[0])
    (item, score), newcomer = model.recommend(3, 1, by="rating")[0], model.recommend_for({5: 4})
    model.bu = model.bu + 1
    model.bi[model.trainset.to_inner_iid(item)] += 2
    model.bi[model.trainset.to_inner_iid(5)] -= 2
    assert model.recommend(3, 1, by="rating")[0][1] == pytest.approx(score + 3)
    assert model.predict(3, item, clip=False).est == pytest.approx(score + 3)
    assert model.recommend_for({5: 4}) == pickle.loads(pickle.dumps(model)).recommend_for({5: 4})
    assert model.recommend_for({5: 4}) != newcomer


def test_ids_of_mixed_types_go_to_parquet_as_text(tmp_path):
    model = baselines.Popular().fit([(1, 10), ("ann", "tea"), (2, 10)])
    model.recommend_many(n=1, to_parquet=tmp_path / "lists")
    written = pd.read_parquet(tmp_path / "lists")[["user", "item"]].to_numpy().tolist()
    assert written == [["1", "tea"], ["ann", "10"], ["2", "tea"]]
