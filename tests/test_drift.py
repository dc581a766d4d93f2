"""Estimates at a given time."""

import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings, load
from adaerror_surprise.cli import main
from adaerror_surprise.kernels import ordering
from adaerror_surprise.metrics import evaluate
from adaerror_surprise.model_selection import LeaveLastOut
from adaerror_surprise.models import Drift
from adaerror_surprise.sklearn import AdaErrorRegressor


@pytest.fixture(scope="module")
def frame(ratings):
    """Each user rates in five sittings, and is in another mood in each."""
    rng, frame = np.random.default_rng(0), ratings.to_frame()
    sittings = frame["user"], rng.integers(5, size=len(frame))
    starts, moods = rng.integers(10**7, size=(300, 5)), rng.normal(0, 0.8, (300, 5))
    frame["timestamp"] = 16 * 10**8 + starts[sittings] + rng.integers(600, size=len(frame))
    return frame.assign(rating=frame["rating"] + moods[sittings])


@pytest.fixture(scope="module")
def model(frame):
    return AdaErrorSVD(random_state=0).fit(frame[1500:])


def rmse(model, test):
    return evaluate(model, test, "rmse")["rmse"]


def at_times(model, rows, times=None):
    times = rows["timestamp"] if times is None else times
    return model.predict_many(rows["user"], rows["item"], times=times)


@given(st.lists(st.lists(st.integers(0, 9)), min_size=1), st.integers(-2, 11), st.integers(0, 4))
def test_windows_agree_with_numpy(lists, moment, span):
    times, keys = np.concatenate([*map(sorted, lists), []]), np.arange(-1, len(lists), dtype="i4")
    indptr = np.cumsum([0, *map(len, lists)], dtype=np.int32)
    bounds = ordering.windows(
        indptr, times, keys, np.full(len(keys), 1.0 * moment), np.r_[span * 1.0]
    )
    found = [times[first:stop].tolist() for first, stop in np.vstack(bounds).T]
    assert found == [[], *(sorted(t for t in own if abs(t - moment) <= span) for own in lists)]


def test_a_mood_is_found_amid_the_ratings_and_after_them(model, frame):
    test = frame[:1500]
    assert rmse(model, test) < 0.9 * rmse(model, test.drop(columns="timestamp"))
    past, late = next(LeaveLastOut(2).split_ratings(frame))
    forecaster = AdaErrorSVD(random_state=0).fit(past)
    assert rmse(forecaster, late) < 0.93 * rmse(forecaster, list(late))


def test_with_no_time_the_estimate_is_the_timeless_one(model, frame):
    timeless = AdaErrorSVD(random_state=0).fit(frame[1500:].drop(columns="timestamp"))
    test = Ratings.from_frame(frame[:1500])
    assert model.test(test) == timeless.test(test)


def test_times_that_say_nothing_change_nothing(ratings):
    frame = ratings.to_frame()
    for times in (np.random.default_rng(0).integers(10**6, size=len(frame)), 5):
        rows = frame.assign(timestamp=times)
        model = AdaErrorSVD(random_state=0).fit(rows[1500:])
        assert rmse(model, rows[:1500]) < 1.002 * rmse(model, frame[:1500])


def test_every_interface_gives_the_same_estimates(model, frame, tmp_path):
    test = frame[:40].copy()
    test.loc[[0, 1], "user"], test.loc[[1, 2], "item"] = 10**6, 10**6
    wanted = at_times(model, test)
    assert np.abs(wanted - model.predict_many(test["user"], test["item"])).mean() > 0.1
    rows = test[["user", "item", "timestamp"]].itertuples(index=False)
    assert_allclose([model.predict(u, i, time=t).est for u, i, t in rows], wanted, atol=1e-5)
    dates = pd.to_datetime(test["timestamp"], unit="s")
    for times in (
        dates,
        dates.astype(str),
        dates.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    ):
        assert_allclose(at_times(model, test, times), wanted)
    assert rmse(model, test) == pytest.approx(np.mean((wanted - test["rating"]) ** 2) ** 0.5)

    adapter, train = AdaErrorRegressor(random_state=0, time_col="timestamp"), frame[1500:]
    adapter.fit(train.drop(columns="rating"), train["rating"])
    assert_allclose(adapter.predict(test.drop(columns="rating")), wanted)

    model.save(path := tmp_path / "model", with_lists=False)
    assert_array_equal(at_times(load(path), test), wanted)
    test.to_csv(pairs := tmp_path / "pairs.csv", index=False)
    main(["predict", str(path), str(pairs), "--std", "-o", str(tmp_path / "out.csv")])
    written = pd.read_csv(tmp_path / "out.csv")
    assert_allclose(written["estimate"], wanted, atol=1e-4)
    assert_allclose(written["std"], model.predict_std(test["user"], test["item"]), atol=1e-4)


def test_the_unit_of_time_does_not_matter(model, frame):
    scaled = frame.assign(timestamp=(frame["timestamp"] - 16 * 10**8) / 1024)
    twin = AdaErrorSVD(random_state=0).fit(scaled[1500:])
    assert np.abs(at_times(twin, scaled[:1500]) - at_times(model, frame[:1500])).mean() < 1e-3


def test_new_ratings_set_the_mood(model, frame):
    now, items = frame["timestamp"].max() + 10**6, model.data_.items.ids
    model = copy.copy(model).partial_fit([(3, item, -1, now) for item in items[:6]])
    assert model.predict(3, items[9], time=now + 5).est < model.predict(3, items[9]).est - 1


def test_a_serving_only_file_keeps_no_errors(model, frame, tmp_path):
    model.save(tmp_path / "model", serving_only=True, with_lists=False)
    loaded, test = load(tmp_path / "model"), frame[:50]
    assert loaded.model_.find(Drift) is None
    for times in (test["timestamp"], pd.to_datetime(test["timestamp"], unit="s")):
        timeless = model.predict_many(test["user"], test["item"])
        assert_array_equal(at_times(loaded, test, times), timeless)
    assert loaded.recommend("new", time="2031-01-01") == loaded.recommend("new")


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([16 * 10**8] * 2, "1 pairs but 2 times"),
        ([None], "Entry 1 of times= has no time"),
        (["soon"], "'soon'"),
        ([16 * 10**11], "in s, but times is in ms"),
        ([20210101], "in another unit"),
        ("2021-01-01", "a time for each pair"),
    ],
)
def test_bad_times_are_refused(model, times, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.predict_many([3], [7], times=times)


def test_a_time_needs_a_rating_model_with_timestamps(frame, ratings):
    with pytest.raises(ValueError, match="with timestamps"):
        AdaErrorSVD(4, 2).fit(ratings).predict(3, 7, time=5)
    with pytest.raises(ValueError, match="is for ratings"):
        AdaErrorTopN(4, 1, signals="factors").fit(frame).predict(3, 7, time=5)
