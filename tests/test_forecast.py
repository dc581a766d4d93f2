"""AdaErrorTopN on logs with times."""

import copy
from dataclasses import replace

import logs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings, load
from adaerror_surprise.baselines import BuyAgain, Trending
from adaerror_surprise.data.times import as_numbers
from adaerror_surprise.learners.fit import Fit
from adaerror_surprise.learners.top_n import forecast
from adaerror_surprise.metrics import ndcg_at
from adaerror_surprise.model_selection import (
    KFold,
    LeaveLastOut,
    TimeSplit,
    cross_validate,
    train_test_split,
)
from adaerror_surprise.models import Model, Positives
from adaerror_surprise.models.timeline import Timeline
from adaerror_surprise.threads import Threads

TIMELESS = ["factors", "popularity", "neighbours"]


def read(frame):
    return Ratings.from_frame(frame, duplicates="sum")


def fit(data, **params):
    return AdaErrorTopN(16, random_state=0, **params).fit(data)


def first_fold(splitter, frame):
    return next(splitter.split_ratings(read(frame)))


def items_of(listed):
    return [item for item, _ in listed]


@pytest.fixture(scope="module")
def fashion():
    return fit(read(logs.fashions()))


def test_lists_follow_the_trend_for_known_and_unknown_users(fashion):
    train, test = first_fold(TimeSplit(1, 0.03), logs.fashions())
    found, rule = ndcg_at(fit(train), test), ndcg_at(Trending().fit(train), test)
    assert found > 0.95 * rule > 5 * ndcg_at(fit(train, signals=TIMELESS), test)
    assert "trend" in fashion.signals_
    for listed in (fashion.recommend(3), fashion.recommend("new"), fashion.recommend_for([])):
        assert min(items_of(listed)) > 175


def test_the_trend_is_learned_although_nobody_comes_back():
    frame = logs.fashions()
    model = fit(read(frame.assign(user=frame.index // 4)))
    for listed in (model.recommend("new"), model.recommend_for([190])):
        assert min(items_of(listed)) > 170


def test_a_list_for_a_past_time_has_the_trend_of_then(fashion):
    end = fashion.data_.timestamps.max()
    for user in (3, "new"):
        assert 70 < np.median(items_of(fashion.recommend(user, time="2024-02-20"))) <= 100
        assert fashion.recommend(user, time=end) == fashion.recommend(user)
        assert fashion.recommend(user, time="2031-01-01") == fashion.recommend(user)
    many = fashion.recommend_many([3], time="2024-02-20")
    assert many["item"].tolist() == items_of(fashion.recommend(3, time=pd.Timestamp("2024-02-20")))


def test_a_time_that_cannot_be_placed_is_refused(fashion, ratings, tmp_path):
    for time, message in (
        (12, "must be one"),
        ("soon", "not clearly a date"),
        ("1999-01-01", "before the training"),
    ):
        with pytest.raises(ValueError, match=message):
            fashion.recommend(3, time=time)
    with pytest.raises(ValueError, match="fitted on data with timestamps"):
        AdaErrorSVD(n_epochs=1).fit(ratings).recommend(3, time="2024-01-01")
    fashion.save(tmp_path / "small", serving_only=True)
    small = load(tmp_path / "small")
    assert small.recommend("new", time="2031-01-01") == fashion.recommend("new")
    with pytest.raises(ValueError, match="serving-only"):
        small.recommend("new", time="2024-02-20")


def test_partial_fit_moves_the_present():
    frame = logs.fashions()
    late = frame["time"] > logs.START + pd.Timedelta(days=85)
    model = fit(read(frame[~late]))
    assert max(items_of(model.recommend("new"))) <= 170
    assert min(items_of(model.partial_fit(read(frame[late])).recommend("new"))) > 175


def test_a_mistyped_date_does_not_move_the_present(fashion):
    typo = copy.copy(fashion).partial_fit([(3, 20, 1, "2042-04-09")])
    assert items_of(typo.recommend("new", 5)) == items_of(fashion.recommend("new", 5))


def test_repeats_are_learned_where_new_items_cannot_be():
    model = fit(read(logs.habits(n_users=12, n_items=3, n_events=600)))
    assert "repeats" in model.signals_
    assert len(model.recommend(3, include_seen=True)) == 3


def test_an_item_that_all_known_users_have_is_still_offered_to_newcomers():
    rng = np.random.default_rng(0)
    users, items = rng.integers(150, size=4000), (120 * rng.random(4000) ** 3).astype(int)
    model = fit(Ratings.from_arrays(users, items, None, np.arange(4000), duplicates="sum"))
    assert all(0 in items_of(model.recommend_for([item], 10)) for item in range(1, 120))


def test_signals_of_time_alone_need_times():
    with pytest.raises(ValueError, match="needs timestamps"):
        fit(logs.pairs(), signals=["trend", "repeats"])


def test_a_serving_only_model_refuses_to_guess_at_repeats(tmp_path):
    fit(read(logs.habits())).save(tmp_path / "small", serving_only=True)
    with pytest.raises(ValueError, match="what users take again"):
        load(tmp_path / "small").recommend(3, include_seen=True)


@pytest.mark.parametrize("clock", ["dates", "days", "places", "row numbers"])
def test_the_next_item_follows_the_last_on_any_clock(clock):
    frame = logs.walks().sort_values(["user", "time"], ignore_index=True)
    frame["time"] = {
        "dates": frame["time"],
        "days": frame["time"].dt.day_of_year * 100 + frame.groupby("user").cumcount() // 2,
        "places": frame.groupby("user").cumcount(),
        "row numbers": frame.index,
    }[clock]
    if clock == "places":
        frame = frame[frame["time"] < 5 + frame["user"] % 8]
    model = fit(read(frame), horizon="next")
    assert "sequence" in model.signals_
    assert (len(model.model_.mixture.trend_lives) == 0) == (clock == "places")
    for visit in ([80, 20, 50], [50, 80, 20], [20, "unknown", 50, 20]):
        n = 2 if clock == "days" else 1  # There, two steps share a time.
        assert visit[-1] + 1 in items_of(model.recommend_for(visit, n))


def test_each_users_last_event_is_judged_with_the_trend_of_its_day():
    frame = logs.fashions()
    frame["user"] += 10_000 * (frame["time"].dt.day_of_year // 20)  # Users come and go.
    train, test = first_fold(LeaveLastOut(), frame)
    model = fit(train)
    assert ndcg_at(model, test) > 2 * ndcg_at(model, list(test))


def test_habits_lead_when_seen_items_are_listed():
    train, test = first_fold(TimeSplit(1, 0.1), logs.habits())
    model = fit(train)
    found, rule = (ndcg_at(m, test, include_seen=True) for m in (model, BuyAgain().fit(train)))
    assert "repeats" in model.signals_
    assert found > 0.99 * rule
    assert model.recommend_for([250, 251, 250, 252, 250], 1, include_seen=True)[0][0] == 250
    now, later = (model.recommend(3, 1, include_seen=True, time=t) for t in (None, "2025-01-01"))
    assert later[0][1] < now[0][1]
    assert model.recommend(3) == model.recommend(3, time="2025-01-01")


def test_an_item_that_was_returned_is_no_habit():
    frame = logs.habits().assign(quantity=1)
    last = frame["time"].max()
    undone = pd.DataFrame({"user": 3, "item": 299, "time": last, "quantity": [1] * 9 + [-30]})
    model = fit(read(pd.concat([frame, undone], ignore_index=True)))
    assert 299 not in items_of(model.recommend(3, include_seen=True))


def test_a_random_split_costs_nothing_for_having_times():
    frame = logs.fashions()
    timed, plain = read(frame), read(frame[["user", "item"]])
    held = np.random.default_rng(0).random(len(timed)) < 0.1
    by_hand, by_function, by_folds = zip(
        *(
            (
                ndcg_at(fit(data.take(~held)), data.take(held)),
                ndcg_at(fit((split := train_test_split(data, random_state=0))[0]), split[1]),
                cross_validate(AdaErrorTopN(16, random_state=0), data, ["ndcg@10"], KFold(2, 0))[
                    "test_ndcg@10"
                ].mean(),
            )
            for data in (timed, plain)
        ),
        strict=True,
    )
    for with_times, without in (by_hand, by_function, by_folds):
        assert with_times == without > 0.02


@pytest.mark.parametrize("times", [lambda n: np.zeros(n), lambda n: np.arange(n) > 0])
def test_times_that_say_nothing_give_the_timeless_model(times):
    frame = logs.pairs()
    timed = fit(read(frame.assign(time=times(len(frame)).astype(int))))
    assert timed.recommend_many().equals(fit(read(frame)).recommend_many())


@pytest.mark.parametrize("horizon", ["period", "next"])
def test_no_input_sees_an_event_after_the_moment_that_it_scores(horizon, monkeypatch):
    class Captured(Exception):
        pass

    def capture(trial, sources, *_):
        raise Captured(trial, sources)

    def inputs(data):
        model = Model(data, [Positives.of(data, None, None)], pd.DataFrame())
        own = Fit(data, np.random.default_rng(0), Threads(1))
        with pytest.raises(Captured) as caught:
            forecast.learn_forecast(own, model, AdaErrorTopN(8, horizon=horizon))
        trial, sources = caught.value.args
        tables = [table.toarray() for part in sources.tables.values() for table in part.tables()]
        items = np.tile(np.arange(data.n_items, dtype=np.int32), (len(trial.query.pu), 1))
        terms = [*sources.terms(trial.query, items).values(), trial.features(items)]
        return trial, tables, terms

    monkeypatch.setattr(forecast, "Weighing", capture)
    data = read(logs.habits(60, 40, 3000).assign(quantity=1))
    trial, tables, terms = inputs(data)
    moment = np.median(trial.query.now)
    is_later = as_numbers(data.log.timestamps) >= moment
    items = np.where(is_later, (data.log.item_codes + 7) % 40, data.log.item_codes)
    other, other_tables, other_terms = inputs(
        replace(data, log=replace(data.log, item_codes=items))
    )

    is_before = trial.query.now <= moment
    assert_array_equal(other.query.now, trial.query.now)
    assert_array_equal(other_tables, tables)
    for ours, theirs in zip(terms, other_terms, strict=True):
        assert_allclose(ours[..., is_before, :], theirs[..., is_before, :], rtol=1e-5, atol=1e-7)
    assert not np.array_equal(other.targets.cells()[1], trial.targets.cells()[1])
    assert (trial.query.timeline.latest() < trial.query.now).all()


def test_features_and_habits_are_as_stated():
    data = Ratings.from_arrays([0, 0, 1, 0], [0, 1, 0, 0], None, [0, 4, 6, 8], duplicates="sum")
    timeline, lives = Timeline.of(data, np.ones(4, bool)), np.array([2.0, 4.0, 6.0])
    faded = np.array([[sum(2 ** (-np.array([0, 2, 8]) / h)), 2 ** (-4 / h)] for h in lives])
    trends = (faded + 1) / [4, 2] * 5 / (1 + faded.sum(axis=1, keepdims=True))
    expected = [[3, 2], [4 / 3, 1], [4, 3], *trends]
    assert_allclose(np.exp(timeline.item_features(2, lives)).T, expected, rtol=1e-5)
    pairs, habits = timeline.habits(12.0, lives[:2], 2)
    assert_array_equal(pairs.cells(), [[0, 0, 1], [0, 1, 0]])
    by_steps = 2 ** (-1 / 30) + 2 ** (-3 / 30)
    assert_allclose(
        np.exp(habits[0]), [2, 2**-1 + 2**-3 + 0.02, by_steps + 0.02, 1, 7, 3], rtol=1e-5
    )
