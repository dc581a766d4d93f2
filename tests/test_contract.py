"""What every estimator must do."""

import _thread
import copy
import pickle
import threading
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn.exceptions
import surprise
from numpy.testing import assert_allclose, assert_array_equal
from quick import quick
from sklearn.base import clone
from surprise import model_selection

import adaerror_surprise
from adaerror_surprise import (
    AdaErrorSVD,
    AdaErrorTopN,
    NotFittedError,
    Ratings,
    baselines,
    load,
)
from adaerror_surprise.baselines import RSVD
from adaerror_surprise.scoring import catalogue

MAKERS = {
    "AdaErrorSVD": AdaErrorSVD,
    "AdaErrorSVD.paper": partial(AdaErrorSVD.paper, n_factors=20, n_epochs=15),
    "AdaErrorTopN": partial(AdaErrorTopN, n_factors=16),
    "AdaErrorTopN.paper": partial(AdaErrorTopN.paper, n_factors=8, n_epochs=5),
    "RSVD": partial(RSVD, n_epochs=10),
    "RSVD.full": partial(RSVD.full, optimizer="adam", n_epochs=6),
}
MAKERS |= {name: partial(quick, name) for name in baselines.__all__ if name not in MAKERS}


def timed(data):
    """Trending needs times. With equal ones, its list is the popular one."""
    return Ratings.from_frame(data.to_frame().assign(timestamp=1), rating_scale=data.declared_scale)


def synthetic_ratings(*shape):
    return timed(adaerror_surprise.synthetic_ratings(*shape))


@pytest.fixture(scope="module")
def split(split):
    return timed(split[0]), split[1]


def needs_no_times(make):
    if isinstance(make(), baselines.Trending):
        pytest.skip("Surprise's Trainset has no times.")


@pytest.fixture(params=MAKERS, scope="module")
def make(request):
    return partial(MAKERS[request.param], random_state=0)


@pytest.fixture(scope="module")
def model(make, split):
    return make().fit(split[0])


def by_estimate(model):
    return "rating" if isinstance(model, AdaErrorSVD) else None


def needs(make, *names):
    if missing := set(names) - make().get_params().keys():
        pytest.skip(f"It has no {missing.pop()}.")


def estimates(model, testset):
    return [prediction.est for prediction in model.test(testset)]


def test_test_and_predict_many_agree_with_predict(model, split):
    rows = [*split[1][:200], ("new", 3, 2.0), (3, "new", 2.0), ("new", "new", 2.0)]
    predictions = model.test(iter(rows))
    assert predictions == [model.predict(*row) for row in rows]
    assert all(type(prediction) is surprise.Prediction for prediction in predictions)
    assert len({id(prediction.details) for prediction in predictions}) == len(rows)
    users, items, _ = zip(*rows, strict=True)
    assert_array_equal(model.predict_many(users, items), [p.est for p in predictions])
    assert model.test([]) == []
    assert model.predict_many([], []).shape == (0,)


def test_details_name_the_unknown_side(model):
    pairs = [(3, 3), ("new", 3), (3, None), ("new", "new")]
    sides = [model.predict(*pair).details.get("unknown") for pair in pairs]
    assert sides == [None, "user", "item", "user and item"]


def test_ids_are_found_as_int_or_text(model):
    assert (
        model.predict("3", np.int32(5))[3:] == model.predict(3, "5")[3:] == model.predict(3, 5)[3:]
    )
    assert model.predict("03", 5).details["unknown"] == "user"


def test_every_form_of_data_gives_the_same_model(make, model, split):
    train, test = split
    frame = train.to_frame()
    expected = estimates(make().fit(frame), test)
    assert estimates(make().fit(train.to_dataset()), test) == expected
    assert estimates(make().fit(train.to_trainset()), test) == estimates(model, test)


def test_a_seed_gives_the_same_bits_for_any_n_jobs(make):
    data = synthetic_ratings(110_000, 1500, 400)
    rows = list(data)[:500]
    is_random = hasattr(make(), "n_epochs")
    make = partial(make, n_epochs=14) if hasattr(make(), "early_stopping") else make
    one, two = (estimates(make(n_jobs=n).fit(data), rows) for n in (1, 2))
    assert one == two
    assert (estimates(make(random_state=1).fit(data), rows) != one) == is_random


def test_fit_indptr_afresh_and_leaves_the_trainset_alone(make, split):
    needs_no_times(make)
    trainset = split[0].to_dataset().build_full_trainset()
    before = copy.deepcopy((trainset.ur, trainset.ir))
    reused = make().fit(synthetic_ratings(900, 50, 60))
    assert reused.fit(trainset) is reused
    assert reused.trainset is trainset
    assert estimates(reused, split[1]) == estimates(make().fit(trainset), split[1])
    assert reused.predict("new", "new").details["unknown"] == "user and item"
    assert (trainset.ur, trainset.ir) == before


def test_pickle_and_dump(make, model, split, tmp_path):
    assert pickle.loads(pickle.dumps(make())).get_params() == make().get_params()
    surprise.dump.dump(tmp_path / "model", algo=model)
    loaded = surprise.dump.load(tmp_path / "model")[1]
    assert loaded.test(split[1]) == model.test(split[1])
    assert loaded.trainset.to_raw_uid(loaded.trainset.to_inner_uid(3)) == 3


def test_parameters_follow_scikit_learn(make, model):
    assert clone(model).get_params() == make().get_params()
    assert make().set_params(n_jobs=3).n_jobs == 3
    assert "n_jobs=3" in repr(make(n_jobs=3))
    with pytest.raises(TypeError, match="n_fatcors"):
        make(n_fatcors=3)
    with pytest.raises(ValueError, match="n_fatcors"):
        make().set_params(n_fatcors=3)


def test_use_before_fit(make):
    with pytest.raises(NotFittedError, match="call fit"):
        make().predict(1, 1)


@pytest.mark.parametrize(
    "bad",
    [
        {"n_factors": -1},
        {"n_factors": 10**9},
        {"n_factors": 2.5},
        {"n_epochs": "many"},
        {"reg_all": float("nan")},
        {"lr_all": -0.1},
        {"n_jobs": 0},
        {"random_state": "seed"},
        {"validation_fraction": 1},
        {"callback": 3},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(make, split, bad):
    (name,) = bad
    needs(make, name)
    with pytest.raises(ValueError, match=f"^{name} must be"):
        make(**bad).fit(split[0])


def test_every_parameter_is_checked(make, split):
    for name in make().get_params().keys() - {"verbose"}:
        with pytest.raises(ValueError, match=name):
            make(**{name: "nonsense"}).fit(split[0])


def test_a_saved_model_is_the_same(model, split, tmp_path):
    model.save(tmp_path / "model")
    loaded, test = load(tmp_path / "model"), [*split[1], ("new", 3, 1), (3, "new", 1)]
    assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
    assert loaded.test(test) == model.test(test)
    pd.testing.assert_frame_equal(loaded.recommend_many(), model.recommend_many())


def test_repeated_pairs_fit(make, split):
    frame = pd.concat([split[0].to_frame()[:900]] * 2)
    model = make().fit(Ratings.from_frame(frame, duplicates="keep"))
    assert np.isfinite(estimates(model, split[1])).all()


def test_an_empty_set_is_refused(make):
    with pytest.raises(ValueError, match="empty"):
        make().fit(pd.DataFrame(columns=["user", "item", "rating"]))


@pytest.mark.parametrize("shape", [(1, 1), (1, 700), (700, 1), (2, 2)])
def test_the_smallest_shapes_fit(make, shape):
    users, items = np.indices(shape).reshape(2, -1)
    model = make().fit(Ratings.from_arrays(users, items, 1 + np.arange(len(users)) % 5, users))
    assert np.isfinite(model.predict_many(users, items, clip=False)).all()


def test_history_callback_and_progress(make, split, capsys):
    needs(make, "callback")
    seen = []

    def watch(model, record):
        seen.append((record["epoch"], model.predict(3, 5, clip=False)))

    model = make(n_epochs=4, callback=watch, verbose=True)
    if "signals" in model.get_params():  # A blend is made after the epochs.
        model.set_params(signals="factors")
    model.fit(split[0])
    assert model.history_["epoch"].tolist() == [epoch for epoch, _ in seen] == [1, 2, 3, 4]
    assert seen[0][1] != seen[-1][1] == model.predict(3, 5, clip=False)
    assert "4/4" in capsys.readouterr().err


def test_ctrl_c_stops_a_fit_and_keeps_the_old_model(make, split):
    needs(make, "n_epochs")
    model = make().fit(split[0])
    before, n_threads = estimates(model, split[1]), threading.active_count()
    model.n_epochs, model.tol, model.callback = 10**9, None, lambda *_: time.sleep(0)
    timer = threading.Timer(0.2, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        timer.start()
        model.fit(synthetic_ratings(40_000, 900, 400))
    timer.join()
    assert estimates(model, split[1]) == before
    assert threading.active_count() <= n_threads + 1  # tqdm may keep a monitor.


def test_recommend_lists_the_best_unseen_items(model, split):
    seen = {item for user, item, _ in split[0] if user == 3}
    by = by_estimate(model)
    everything = model.recommend(3, n=10**9, by=by)
    items, scores = zip(*everything, strict=True)
    assert sorted(items) == sorted(set(split[0].items.ids) - seen)
    assert list(scores) == sorted(scores, reverse=True)
    predictions = [model.predict(3, item, clip=False) for item in items]
    assert_allclose(scores, [p.details.get("score", p.est) for p in predictions], atol=1e-5)
    assert model.recommend("3", by=by) == everything[:10]
    assert model.recommend(3, 0) == []
    assert len(model.recommend(3, 10**9, include_seen=True)) == split[0].n_items


def test_candidates_and_exclusions(model, split):
    seen = next(item for user, item, _ in split[0] if user == 3)
    first, second, third = model.recommend(3, 3)
    candidates = {third[0], str(first[0]), second[0], seen, "new"}
    assert model.recommend(3, candidates=candidates, exclude=[second[0], "new"]) == [first, third]
    assert model.recommend(3, candidates=[]) == []
    with pytest.raises(TypeError, match="list"):
        model.recommend(3, exclude="12")
    with pytest.raises(ValueError, match="n must be"):
        model.recommend(3, -1)


def test_an_unknown_user_gets_popular_items(model, split):
    counts = split[0].to_frame()["item"].value_counts()
    items = [item for item, _ in model.recommend("new", 5, by=by_estimate(model))]
    assert counts[items].tolist() == counts.iloc[:5].tolist()


def test_recommend_many_matches_recommend(model, split, monkeypatch):
    monkeypatch.setattr(catalogue, "_MOST_BLOCK_SCORES", 2 * split[0].n_items)
    users = [5, "new", "3", 5, 8]
    table = model.recommend_many(users, 4, exclude=[7])
    expected = [(user, *entry) for user in users for entry in model.recommend(user, 4, exclude=[7])]
    assert list(table) == ["user", "item", "rank", "score", "fallback"]
    assert table["fallback"].tolist() == [user == "new" for user, *_ in expected]
    assert table[["user", "item"]].to_numpy().tolist() == [[u, i] for u, i, _ in expected]
    assert table["rank"].tolist() == [1, 2, 3, 4] * 5
    assert_allclose(table["score"], [score for *_, score in expected], atol=1e-5)
    assert len(model.recommend_many()) == 10 * split[0].n_users
    assert model.recommend_many([]).empty


def test_a_refit_forgets_the_old_lists(make, split):
    model, other = make().fit(split[0]), synthetic_ratings(900, 50, 60)
    model.recommend(3)
    assert model.fit(other).recommend(3) == make().fit(other).recommend(3)


def test_surprises_cross_validate(make, ratings):
    needs_no_times(make)
    scores = model_selection.cross_validate(make(), ratings.to_dataset(), cv=2)
    assert np.isfinite(scores["test_rmse"]).all()
    assert len(set(scores["test_rmse"])) == 2


def test_a_subclass_may_override_estimate(model, split):
    class Flat(type(model)):
        def estimate(self, u, i):
            return 1.0, {"inner": (u, i)}

    flat = Flat(**model.get_params()).fit(split[0])
    prediction = flat.test([("new", 3, 1.0)])[0]
    assert prediction.est == 1
    assert prediction.details["inner"] == ("UKN__new", flat.trainset.to_inner_iid(3))


def test_exclusions_of_another_shape_are_honoured_or_refused(model):
    first, rest = model.recommend(3, 2), model.recommend(3, 12)[2:]
    ids, every = list(dict(first)), model.data_.items.ids
    column, mask = pd.Series(ids, [7, 9]), pd.Series(np.isin(every, ids), every)
    for given in (first, dict(first), pd.Series(0.5, ids), column, column.rename("id"), mask):
        assert model.recommend(3, exclude=given) == rest
        assert model.recommend(3, candidates=given) == first
    for given in ({3: ids}, {"3": set(ids), 4: [97]}, model.recommend_many([3], 2)):
        assert model.recommend(3, exclude=given) == rest
        assert model.recommend(3, candidates=given) == first
    for given in ({3: 97}, mask.to_numpy(), [(3, 97)], [[3, 97]]):
        for name in ("exclude", "candidates"):
            with pytest.raises((TypeError, ValueError), match=r"list|items"):
                model.recommend_many([3], **{name: given})


@pytest.mark.parametrize("user", [3, "new"])
def test_an_explanation_adds_up_to_the_score(model, user):
    history = {item for owner, item, _ in model.data_ if owner == user}
    for item, score in model.recommend(user, 200, include_seen=True)[::25]:
        table = model.explain(user, item)
        assert table["contribution"].sum() == pytest.approx(score, rel=1e-3, abs=1e-4)
        assert set(table["item"]) <= {*history, None}


def test_forgetting_some_users_leaves_the_others_scores(model, tmp_path):
    smaller = copy.copy(model).forget([0, 4])
    smaller.save(tmp_path / "m")
    for each in (smaller, load(tmp_path / "m"), pickle.loads(pickle.dumps(smaller))):
        assert each.data_.n_users == model.data_.n_users - 2
        assert each.recommend_many([0, 4], 1)["fallback"].all()
        for user in (3, 250):
            assert dict(each.recommend(user)) == pytest.approx(dict(model.recommend(user)), 1e-4)
    assert not model.recommend_many([0, 4], 1)["fallback"].any()


def test_a_model_has_just_the_methods_that_work(model):
    jobs = {"similar_items": [5], "recommend_for": [{5: 4}], "noise_report": []}
    for name in filter(partial(hasattr, model), jobs):
        assert len(getattr(model, name)(*jobs[name])) > 0
    assert hasattr(model, "similar_items") == hasattr(model, "qi")


def test_scikit_learn_catches_an_unfitted_model(make):
    with pytest.raises(sklearn.exceptions.NotFittedError):
        make().recommend(1)
