import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import loss_and_pull, visiting_order
from surprise.model_selection import GridSearchCV, KFold

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, DivergenceError, Ratings, synthetic_ratings
from adaerror_surprise.engine.adjacency import Adjacency
from adaerror_surprise.engine.schedule import build_schedule
from adaerror_surprise.engine.spectral import truncated_svd
from adaerror_surprise.learners.top_n import constants, lone_rows
from adaerror_surprise.learners.top_n.settings import LOSSES
from adaerror_surprise.metrics import ndcg_at
from adaerror_surprise.models import Noise, Positives
from adaerror_surprise.threads import Threads


@pytest.fixture(scope="module")
def model(split):
    return AdaErrorTopN(random_state=0).fit(split[0])


def popularity_ndcg(model, test):
    popular = AdaErrorTopN(n_factors=1, n_epochs=0, signals="factors").fit(model.data_)
    popular.pu[:] = 1
    popular.qi[:, 0] = np.bincount(model.data_.item_codes)
    return ndcg_at(popular, test)


@pytest.mark.parametrize("loss", LOSSES)
def test_paper_is_algorithm_2_step_by_step(loss):
    data, states = synthetic_ratings(150, 25, 20), []
    settings = {"n_factors": 6, "loss": loss, "random_state": 0}
    start = AdaErrorTopN.paper(n_epochs=0, **settings).fit(data)
    AdaErrorTopN.paper(n_epochs=5, callback=lambda m, _: states.append(m), **settings).fit(data)
    cells = np.indices(data.shape, np.int32).reshape(2, -1)
    schedule = build_schedule(*cells, data.shape, np.random.default_rng(0), Threads(1))

    R = np.where(data.to_sparse().toarray() > 0, 1, -1)
    U, V, E = start.pu.astype(float), start.qi.astype(float), np.zeros(data.shape)
    for state in states:
        for i, j in cells.T[schedule.positions[list(visiting_order(schedule, [0]))]]:
            weight = 1 if R[i, j] == 1 else 0.04
            value, pull = loss_and_pull(loss, R[i, j], U[i] @ V[j])
            downhill = weight * pull * (2 if loss == "squared" else 1)
            E[i, j] += weight * value
            rate = 0.01 / np.sqrt(E[i, j] + 1e-8) + 1e-4
            U[i], V[j] = (
                U[i] + rate * (downhill * V[j] - 2 * 0.001 * U[i]),
                V[j] + rate * (downhill * U[i] - 2 * 0.001 * V[j]),
            )
        assert_allclose(state.pu, U, atol=1e-5)
        assert_allclose(state.qi, V, atol=1e-5)
    assert len(states) == 5


def test_too_many_cells_are_refused_at_once():
    diagonal = Ratings.from_arrays(range(100_000), range(100_000))
    with pytest.raises(ValueError, match=r"450\.0 GB.*AdaErrorTopN\(\)"):
        AdaErrorTopN.paper().fit(diagonal)


def test_the_default_fit_minimises_its_stated_objective():
    data = synthetic_ratings(1500, 80, 60)
    settings = {"n_factors": 8, "reg_all": 4, "negative_weight": 0.5, "optimizer": "sgd"}
    model = AdaErrorTopN(n_epochs=300, lr_all=0.05, random_state=0, **settings).fit(data)
    positive, p, q = data.to_sparse().toarray() > 0, model.pu, model.qi
    users, items = positive.sum(axis=1, keepdims=True), positive.sum(axis=0)[:, None]
    a, b = (
        n**-power / np.average(n**-power, weights=n) for n, power in ((users, 0.6), (items, 0.5))
    )
    pull = a * b.T * (2 * positive * (1 - p @ q.T) - p @ q.T)
    for factors, data_term in ((a * p, pull @ q), (b * q, pull.T @ p)):
        assert np.linalg.norm(data_term - 8 * factors) < 0.03 * np.linalg.norm(8 * factors)


def test_the_default_takes_adaerror_steps(split):
    def factors(**params):
        return AdaErrorTopN(n_epochs=6, reg_all=5, random_state=0, **params).fit(split[0]).pu

    constant = factors(optimizer="sgd")
    assert_allclose(factors(ada_epsilon=1e12), constant, atol=1e-4)
    assert np.abs(factors() - constant).max() > 1e-3


def test_truncated_svd_finds_the_leading_triplets(ratings):
    rows = ratings.user_codes, ratings.item_codes
    partners = [Adjacency(rows[n], rows[1 - n], ratings.shape[n]) for n in (0, 1)]
    rng = np.random.default_rng(0)
    scales = [0.5 + rng.random(n, np.float32) for n in ratings.shape]
    left, values, right = truncated_svd(partners, scales, 40, rng, Threads(2))
    matrix = scales[0][:, None] * (ratings.to_sparse().toarray() > 0) * scales[1]
    assert_allclose(values[:5], np.linalg.svd(matrix).S[:5], rtol=0.01)
    assert_allclose(matrix @ right, left * values, atol=1e-3)


@pytest.mark.parametrize("params", [{}, {"all_cells": True, "loss": "logistic", "n_factors": 16}])
def test_it_beats_popularity(split, params):
    model = AdaErrorTopN(random_state=0, **params).fit(split[0])
    assert ndcg_at(model, split[1]) > 1.15 * popularity_ndcg(model, split[1])
    assert model.history_["valid_ndcg"].notna().any()


def test_estimates_are_percentiles_among_unseen_items(model):
    items, scores = zip(*model.recommend(3, 10**6), strict=True)
    predictions = model.test([(3, item, 4.0) for item in items])
    assert_allclose([p.est for p in predictions], np.linspace(1, 0, len(items)))
    assert {p.r_ui for p in predictions} == {1}
    assert min(scores) < 0
    assert model.predict(3, "new")[3:] == (
        0,
        {"was_impossible": False, "unknown": "item", "score": None},
    )


def test_surprises_search_picks_the_better_ranker(ratings, split):
    grid = {"n_factors": [1, 12], "reg_all": [0.0, 7.0, 1000.0], "random_state": [0]}
    grid["signals"] = ["factors"]  # The other signals would make up for poor factors.
    search = GridSearchCV(AdaErrorTopN, grid, cv=KFold(3, 0))
    search.fit(ratings.to_dataset())
    truth = [
        ndcg_at(AdaErrorTopN(**p).fit(split[0]), split[1]) for p in search.cv_results["params"]
    ]
    for measure in ("rmse", "mae"):
        assert search.best_params[measure]["n_factors"] == 12
        assert truth[search.best_index[measure]] > 0.95 * max(truth)


def test_two_columns_equal_ratings_with_every_row_positive(ratings):
    frame = ratings.to_frame()
    models = [AdaErrorTopN(n_factors=8, random_state=0).fit(x) for x in (frame, frame.iloc[:, :2])]
    assert_allclose(models[0].pu, models[1].pu)


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ([0, 3, 5], {}, [1, 1, 1]),
        ([0, 3, 5], {"threshold": 3}, [0, 1, 1]),
        ([0, 1, -1], {}, [0, 1, 0]),
        ([0, 1, 3], {"counts": True}, [0, 1, 2]),
        ([1, 3, 1023], {}, [1, 1, 1]),
        ([1, 3, 1023], {"kind": "counts"}, [1, 2, 10]),
        ([0, 3, 1023], {"kind": "counts", "counts": False}, [0, 1, 1]),
    ],
)
def test_how_values_become_positives(values, options, expected):
    data = Ratings.from_arrays([1, 2, 3], [1, 1, 1], values, kind=options.get("kind"))
    weights = Positives.of(data, options.get("threshold"), options.get("counts")).weights(
        data.values
    )
    assert_allclose(weights / weights.max(), np.divide(expected, max(expected)), rtol=1e-6)


def test_rows_below_the_threshold_are_seen_but_not_liked():
    rows = [
        ("a", "x", 5),
        ("a", "y", 1),
        ("b", "y", 1),
        ("c", "y", 2),
        ("c", "z", 4),
        ("d", "z", 5),
    ]
    model = AdaErrorTopN(threshold=4, random_state=0).fit(rows)
    assert [item for item, _ in model.recommend("a")] == ["z"]
    assert [item for item, _ in model.recommend("new")] == ["z", "x", "y"]
    assert [item for item, _ in model.recommend("b")] == ["z", "x"]
    with pytest.raises(ValueError, match="no positives"):
        AdaErrorTopN(threshold=6).fit(rows)


def test_ties_keep_the_training_order():
    model = AdaErrorTopN(n_epochs=1).fit(pd.DataFrame({"u": range(5), "i": list("dbeac")}))
    assert_array_equal(model.recommend_many(["new"])["item"], list("dbeac"))


def test_bad_choices_are_explained(split):
    with pytest.raises(ValueError, match="all_cells=True"):
        AdaErrorTopN(loss="hinge").fit(split[0])
    with pytest.raises(DivergenceError):
        AdaErrorTopN(lr_all=1e4).fit(split[0])


def with_long_tails(rng):
    """Clicks, of which 600 are by a user with no other, and 600 of an item with no other."""
    core = synthetic_ratings(6_000, 200, 100)
    lone = 1000 + np.arange(600)
    users = np.concatenate([core.user_codes, lone, rng.integers(30, size=600)])
    items = np.concatenate([core.item_codes, rng.integers(10, size=600), lone])
    return Ratings.from_arrays(users, items, rng.choice([1, 50], len(users), p=[0.9, 0.1]))


def test_merged_rows_stand_for_the_same_positives(monkeypatch):
    monkeypatch.setattr(constants, "FEWEST_LONE", 0)
    data = with_long_tails(np.random.default_rng(0))
    codes, values = (data.user_codes, data.item_codes), data.values.astype(np.float32)
    merged = lone_rows.MergedRows(*codes, values, data.shape)
    assert merged.shape[0] < data.n_users - 500
    assert merged.shape[1] < data.n_items - 500
    assert np.array_equal(merged.confidences[merged.entries], values)
    for own, rows, given in zip(merged.codes, merged.rows, codes, strict=True):
        assert np.array_equal(own[merged.entries], rows[given])
        sizes = np.bincount(rows)
        assert sizes.max() == 16
        assert (np.bincount(given)[sizes[rows] > 1] == 1).all()


def test_merging_lone_rows_gives_the_same_model(monkeypatch):
    data = with_long_tails(np.random.default_rng(0))
    settings = {"n_factors": 48, "n_epochs": 60, "reg_all": 3, "counts": True, "random_state": 0}
    settings |= {"optimizer": "sgd", "lr_all": 0.3}
    apart = AdaErrorTopN(**settings).fit(data)
    monkeypatch.setattr(constants, "FEWEST_LONE", 0)
    merged = AdaErrorTopN(**settings).fit(data)
    assert not np.array_equal(merged.pu, apart.pu)
    scores = [model.pu @ model.qi.T for model in (apart, merged)]
    # Another seed alone moves the scores by a tenth.
    assert np.linalg.norm(scores[0] - scores[1]) < 0.13 * np.linalg.norm(scores[0])
    assert merged.model_[Noise].losses[-1200:].mean() == pytest.approx(
        apart.model_[Noise].losses[-1200:].mean(), rel=0.02
    )
    losses = [model.history_["train_loss"].iloc[-1] for model in (apart, merged)]
    assert losses[1] == pytest.approx(losses[0], rel=0.005)


@pytest.mark.parametrize("items", [np.zeros(900, int), np.arange(900), np.arange(900) % 3])
def test_data_with_only_lone_users_fits(monkeypatch, items):
    monkeypatch.setattr(constants, "FEWEST_LONE", 0)
    model = AdaErrorTopN(random_state=0).fit(Ratings.from_arrays(np.arange(900), items))
    assert model.pu.shape == (900, 128)
    assert np.isfinite(model.pu).all()
    assert len(model.recommend(0, 999)) == len(set(items)) - 1
    if len(set(items)) <= 128:  # With more, some of the items can have no factor of their own.
        assert [model.recommend(u, 1, include_seen=True)[0][0] for u in range(3)] == list(items[:3])


@pytest.mark.parametrize("kind", [AdaErrorSVD, AdaErrorTopN])
def test_paper_keeps_its_step_unless_another_is_given(kind):
    assert kind.paper(lr_all=None).get_params() == kind.paper().get_params()
    assert kind.paper(lr_all=0.1).ada_lambda is None


@pytest.mark.parametrize("weight", [150, 10_000])
def test_the_automatic_step_is_stable_under_heavy_positives(weight):
    model = AdaErrorTopN(negative_weight=1 / weight, n_epochs=8, random_state=0)
    losses = model.fit(synthetic_ratings(30_000, 3000, 4000)).history_["train_loss"]
    assert losses.iloc[-1] < losses.iloc[0] < 1
