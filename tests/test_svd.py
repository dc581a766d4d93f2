import inspect
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import visiting_order
from surprise import SVD, BaselineOnly, Dataset, Reader, accuracy
from surprise.model_selection import GridSearchCV, KFold, RandomizedSearchCV

from adaerror_surprise import AdaErrorSVD, DivergenceError, Ratings, load, synthetic_ratings
from adaerror_surprise.baselines import RSVD
from adaerror_surprise.engine.schedule import build_schedule
from adaerror_surprise.learners.ratings.steps import OPTIMIZERS
from adaerror_surprise.threads import Threads


def rmse(model, train, test):
    return accuracy.rmse(model.fit(train.to_trainset()).test(test), verbose=False)


def with_values(data, values):
    return data.with_values(values)


def trainset_of(rows, scale=(1, 5)):
    return Dataset.load_from_df(
        pd.DataFrame(rows), Reader(rating_scale=scale)
    ).build_full_trainset()


def test_paper_is_algorithm_1_step_by_step():
    data = synthetic_ratings(600, 40, 40)
    states = []
    settings = {"n_factors": 10, "random_state": 0}
    start = AdaErrorSVD.paper(n_epochs=0, **settings).fit(data)
    AdaErrorSVD.paper(n_epochs=8, callback=lambda m, _: states.append(m), **settings).fit(data)
    rng = np.random.default_rng(0)
    schedule = build_schedule(data.user_codes, data.item_codes, data.shape, rng, Threads(1))

    U, V, E = start.pu.astype(float), start.qi.astype(float), np.zeros(data.shape)
    for state in states:
        for n in schedule.positions[list(visiting_order(schedule, range(schedule.n_groups)))]:
            i, j, rating = data.user_codes[n], data.item_codes[n], data.values[n]
            error = U[i] @ V[j] - rating
            E[i, j] += error**2
            rate = 0.01 / np.sqrt(E[i, j] + 1e-8) + 1e-4
            U[i], V[j] = (
                U[i] - 2 * rate * (error * V[j] + 0.02 * U[i]),
                V[j] - 2 * rate * (error * U[i] + 0.02 * V[j]),
            )
        assert_allclose(state.pu, U, atol=1e-5)
        assert_allclose(state.qi, V, atol=1e-5)
    assert len(states) == 8


def test_paper_stops_when_the_training_error_stalls(split):
    history = AdaErrorSVD.paper(n_factors=2, n_epochs=9999, random_state=0).fit(split[0]).history_
    falls = -np.diff(history["train_rmse"])
    assert falls[-1] <= 1e-5 < falls[:-1].min()


def test_a_perfectly_fitted_rating_does_not_flip_its_vectors():
    model = AdaErrorSVD.paper(n_factors=4, n_epochs=1, init_mean=0.5, init_std_dev=0)
    assert (model.fit(Ratings.from_arrays([1], [1], [1.0])).pu >= 0).all()


def test_defaults_beat_surprises(split):
    ours = rmse(AdaErrorSVD(random_state=0), *split)
    assert ours < rmse(SVD(random_state=0), *split) - 0.02
    assert ours < rmse(BaselineOnly(verbose=False), *split) - 0.02


@pytest.mark.parametrize(("factor", "shift"), [(5, -15), (25, -25), (1e-6, 0), (1e9, 0), (1, 1e9)])
def test_defaults_do_not_depend_on_the_scale(split, factor, shift):
    train, test = split
    users, items, _ = zip(*test, strict=True)
    plain = AdaErrorSVD(random_state=0).fit(train).predict_many(users, items)
    scaled = AdaErrorSVD(random_state=0).fit(with_values(train, train.values * factor + shift))
    assert_allclose((scaled.predict_many(users, items) - shift) / factor, plain, atol=0.01)


def test_the_penalty_follows_the_noise(ratings):
    rng = np.random.default_rng(0)
    p, q = (rng.normal(size=(n, 3)) for n in ratings.shape)
    signal = (p[ratings.user_codes] * q[ratings.item_codes]).sum(axis=1)

    def change(values):
        history = AdaErrorSVD(random_state=0).fit(with_values(ratings, values)).history_
        return history["penalty"].iloc[-1] / history["penalty"].iloc[0]

    assert change(signal) < 0.3
    assert change(rng.permutation(signal)) > 1.1


def test_adaerror_resists_false_ratings():
    data, rng = synthetic_ratings(60_000, 600, 400), np.random.default_rng(0)
    train, test = data.take(np.arange(54_000)), list(data.take(np.arange(54_000, 60_000)))
    false = rng.random(len(train)) < 0.2
    noisy = with_values(train, np.where(false, rng.choice([1, 5], len(train)), train.values))
    constant = rmse(RSVD.full(optimizer="sgd", random_state=0), noisy, test)
    assert rmse(AdaErrorSVD(random_state=0), noisy, test) < constant - 0.003


@pytest.mark.parametrize("biased", [True, False])
def test_defaults_survive_wild_values(ratings, biased):
    values = np.random.default_rng(0).pareto(0.8, len(ratings))
    model = AdaErrorSVD(biased=biased, random_state=0).fit(with_values(ratings, values))
    assert np.isfinite(model.pu).all()


def test_held_out_rows_rejoin(ratings):
    def training_errors(**params):
        model = AdaErrorSVD(validation_fraction=0.5, reg_all=0, random_state=0, **params)
        predictions = model.fit(ratings).test(list(ratings))
        return np.abs([p.est - p.r_ui for p in predictions])

    rejoined = training_errors(n_epochs=60, final_epochs=50, early_stopping=False)
    left_out = training_errors(n_epochs=60, final_epochs=0, lr_all=0.05)
    assert np.quantile(rejoined, 0.9) < 0.5 * np.quantile(left_out, 0.9)


def test_early_stopping_restores_the_best_epoch(split):
    states = []
    model = AdaErrorSVD(reg_all=0.01, lr_all=0.05, final_epochs=0, random_state=0)
    model.set_params(callback=lambda state, _: states.append(state)).fit(split[0])
    best = model.history_["valid_rmse"].argmin()
    assert best < len(states) - 1
    assert_allclose(model.pu, states[best].pu, rtol=0)


def test_svds_arguments_are_accepted_in_its_order():
    theirs = list(inspect.signature(SVD).parameters)
    assert list(inspect.signature(AdaErrorSVD).parameters)[: len(theirs)] == theirs


def test_the_attributes_mean_what_svds_do(split):
    model = AdaErrorSVD(n_factors=7, random_state=0).fit(split[0])
    trainset = model.trainset
    u, i = trainset.to_inner_uid(3), trainset.to_inner_iid(5)
    assert model.pu.shape == (trainset.n_users, 7)
    expected = trainset.global_mean + model.bu[u] + model.bi[i] + model.pu[u] @ model.qi[i]
    assert model.predict(3, 5, clip=False).est == pytest.approx(expected)
    assert model.predict("new", "new").est == trainset.global_mean


def test_without_biases_unknown_ids_are_impossible(split):
    model = AdaErrorSVD(biased=False, random_state=0).fit(split[0])
    assert not model.bu.any()
    assert model.predict("new", 3).details["was_impossible"]
    assert model.predict("new", 3).est == split[0].mean


def test_lr_all_is_the_first_step():
    pair = Ratings.from_arrays([1, 2], [1, 2], [1.0, 3.0])
    settings = {"n_epochs": 1, "init_mean": 0.1, "init_std_dev": 0, "lr_all": 0.03, "reg_all": 0.2}
    ours = AdaErrorSVD(n_factors=3, baseline_start=False, **settings).fit(pair)
    theirs = SVD(n_factors=3, **settings).fit(pair.to_trainset())
    assert_allclose(ours.pu - 0.1, theirs.pu - 0.1, rtol=0.01)
    assert_allclose(ours.bi, theirs.bi, rtol=0.01)


@pytest.mark.parametrize("part", ["bu", "bi", "pu", "qi"])
def test_each_part_has_its_own_rate_and_penalty(split, part):
    def fitted(**params):
        settings = {"n_epochs": 5, "init_std_dev": 0.1, "priors": False, "random_state": 0}
        return getattr(AdaErrorSVD(**settings | params).fit(split[0]), part)

    frozen = {f"lr_{part}": 0}
    assert_allclose(fitted(**frozen), fitted(n_epochs=0, **frozen), atol=1e-7)
    assert np.abs(fitted(**{f"reg_{part}": 100})).mean() < 0.3 * np.abs(fitted()).mean()


def test_given_values_are_used_as_given(split):
    history = AdaErrorSVD(n_epochs=33, reg_all=0.07, random_state=0).fit(split[0]).history_
    assert_allclose(history["penalty"], np.full(33, 0.07), rtol=1e-6)


@pytest.mark.parametrize("biased", [True, False])
def test_no_less_accurate_than_svd_at_its_arguments(split, biased):
    for lr_all, reg_all, n_epochs in itertools.product((0.002, 0.02), (0.02, 0.1), (5, 40)):
        params = {"lr_all": lr_all, "reg_all": reg_all, "n_epochs": n_epochs, "n_factors": 30}
        params |= {"biased": biased, "random_state": 0}
        assert rmse(AdaErrorSVD(**params), *split) <= rmse(SVD(**params), *split), params


def test_conflicting_rates_are_refused(split):
    with pytest.raises(ValueError, match="give only one"):
        AdaErrorSVD(lr_all=0.1, ada_lambda=0.1).fit(split[0])
    with pytest.raises(ValueError, match="ada_beta must be at most"):
        AdaErrorSVD(lr_all=0.001, ada_beta=0.1).fit(split[0])


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("make", [RSVD, RSVD.full], ids=["plain", "full"])
def test_every_optimizer_learns(split, make, optimizer):
    spread = np.std([rating for *_, rating in split[1]])
    assert rmse(make(optimizer=optimizer, random_state=0), *split) < 0.9 * spread


def test_rsvd_steps_as_svd_does_and_decay_slows_it():
    pair = Ratings.from_arrays([1, 2], [1, 2], [1.0, 3.0])
    settings = {"n_factors": 3, "init_mean": 0.1, "init_std_dev": 0, "lr_all": 0.03}
    settings |= {"n_epochs": 20, "reg_all": 0.05, "biased": False}
    theirs = SVD(**settings).fit(pair.to_trainset()).pu
    assert_allclose(RSVD(**settings).fit(pair).pu, theirs, rtol=1e-5)
    assert (RSVD(optimizer="decay", **settings).fit(pair).pu < 0.95 * theirs).all()


def test_full_rsvd_with_adaerror_is_adaerror_svd(split):
    full = RSVD.full(optimizer="adaerror", random_state=0)
    assert rmse(full, *split) == rmse(AdaErrorSVD(random_state=0), *split)


@pytest.mark.parametrize("search", [GridSearchCV, RandomizedSearchCV])
def test_surprises_searches(ratings, search):
    grid = {"n_factors": [0, 32], "random_state": [0]}
    options = {"n_iter": 2} if search is RandomizedSearchCV else {}
    searcher = search(AdaErrorSVD, grid, cv=KFold(2, 0), refit=True, n_jobs=2, **options)
    searcher.fit(ratings.to_dataset())
    assert searcher.best_params["rmse"]["n_factors"] == 32
    assert searcher.predict(3, 5).details == {"was_impossible": False}


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_a_bad_rating_is_named(value):
    with pytest.raises(ValueError, match="User 'b', item 'y'"):
        AdaErrorSVD().fit(trainset_of([("a", "x", 1), ("b", "y", value)]))


def test_divergence_raises(split):
    with pytest.raises(DivergenceError, match=r"epoch \d"):
        AdaErrorSVD(lr_all=50).fit(split[0])


def test_a_wrong_scale_is_widened(ratings):
    doubled = [(user, item, 2 * rating) for user, item, rating in ratings]
    with pytest.warns(UserWarning, match=r"widened to \(1.0, 10.0\)"):
        model = AdaErrorSVD(random_state=0).fit(trainset_of(doubled))
    assert 8 < max(p.est for p in model.test(doubled)) <= 10


@pytest.mark.parametrize("value", [0, 1, 3.3])
@pytest.mark.parametrize("make", [AdaErrorSVD, AdaErrorSVD.paper])
def test_constant_ratings_point_to_top_n(ratings, make, value):
    with pytest.warns(UserWarning, match="AdaErrorTopN"):
        model = make(n_factors=4).fit(trainset_of([(u, i, value) for u, i, _ in ratings], (0, 5)))
    assert model.predict(3, 5).est == model.predict("new", 5).est == value


def test_events_point_to_top_n():
    with pytest.raises(ValueError, match="AdaErrorTopN"):
        AdaErrorSVD().fit(pd.DataFrame({"user": [1, 2], "item": [1, 2]}))


def test_one_rating():
    assert AdaErrorSVD().fit(trainset_of([("a", "x", 4)])).predict("a", "x").est == pytest.approx(4)


def test_a_trainset_with_stray_keys_still_fits():
    trainset = trainset_of([("a", "x", 1), ("b", "y", 5)])
    assert trainset.ur[99] == trainset.ur["UKN__c"] == []
    assert AdaErrorSVD().fit(trainset).pu.shape[0] == 2
    trainset.ur[0].append((7, 3.0))
    with pytest.raises(ValueError, match="inner item ids"):
        AdaErrorSVD().fit(trainset)


def test_a_pickle_leaves_surprises_lists_out(ratings):
    trainset = ratings.to_dataset().build_full_trainset()
    model = AdaErrorSVD(n_factors=1, n_epochs=1).fit(trainset)
    assert len(pickle.dumps(model)) < len(pickle.dumps(trainset))
    assert "ur" not in vars(pickle.loads(pickle.dumps(model)).trainset)


def test_sparse_ratings_train_fewer_factors_and_lose_nothing(tmp_path):
    data = synthetic_ratings(12_000, 9_000, 6_000)
    train, test = data.take(np.arange(2_000, len(data))), list(data.take(np.arange(2_000)))
    model, whole = (AdaErrorSVD(k, random_state=0).fit(train) for k in (64, 65))
    assert model.pu.shape[1] == 64
    assert (model.pu.any(axis=0).sum(), whole.pu.any(axis=0).sum()) == (16, 65)
    ours, theirs = (accuracy.rmse(each.test(test), False) for each in (model, whole))
    assert ours < 1.005 * theirs
    model.save(tmp_path / "m")
    item, later = train.items.ids[0], load(tmp_path / "m")
    assert later.recommend_for({item: 5}) == model.recommend_for({item: 5})
    later.partial_fit([("zoe", item, 5), ("max", item, 1)])
    assert later.predict("zoe", item).est > later.predict("max", item).est


def test_short_histories_on_a_small_catalogue_keep_all_factors():
    assert (
        AdaErrorSVD(random_state=0).fit(synthetic_ratings(12_000, 1_000, 60)).pu.any(axis=0).all()
    )
