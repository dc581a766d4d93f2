"""The kind of feedback: how it is decided, and what follows from it."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold, cross_val_score

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings, baselines, load
from adaerror_surprise.data import as_ratings
from adaerror_surprise.metrics import evaluate
from adaerror_surprise.model_selection import TimeSplit
from adaerror_surprise.sklearn import AdaErrorRanker

pytestmark = pytest.mark.filterwarnings("ignore:.*rows repeat")
RNG = np.random.default_rng(0)
STARS, PLAYS = RNG.integers(1, 6, 300), np.ceil(RNG.lognormal(3, 1.5, 300))
CLICKS = pd.DataFrame({"user": RNG.integers(60, size=2000), "item": RNG.zipf(1.3, 2000) % 90})
CLICKS["type"], CLICKS["time"] = RNG.choice(["view", "buy"], 2000), RNG.permutation(2000)


def table(name, values, **options):
    frame = pd.DataFrame({"user": range(len(values)), "item": "tea", name: values})
    return Ratings.from_frame(frame, **options)


def items_of(listed):
    return [item for item, _ in listed]


@pytest.mark.parametrize("name", ["quantity", "count", "pageviews", "Qty", "n_plays"])
def test_a_name_makes_counts_which_add_up(name):
    frame = pd.DataFrame({"user": [1, 1, 2], "item": "tea", name: [7, 1, 3]})
    for data in (Ratings.from_frame(frame), Ratings.from_arrays(*(frame[c] for c in frame))):
        assert (data.kind, data.values.tolist()) == ("counts", [8, 3])
    assert Ratings.from_frame(frame, kind="ratings").values.tolist() == [1, 3]
    assert Ratings.from_frame(frame, kind="events").values.tolist() == [2, 1]


@pytest.mark.parametrize("stray", [99, -1, 0, 10**6])
@pytest.mark.parametrize(
    ("values", "kind", "zero_is_no"),
    [
        (STARS, "ratings", False),
        (STARS[:9], "ratings", False),
        (STARS * 20, "ratings", False),
        (STARS % 2, "ratings", True),
        (PLAYS, "counts", True),
        (np.ones(50), "counts", True),
    ],
)
def test_the_kind_never_turns_on_one_value(values, kind, zero_is_no, stray):
    for given in (values, [*values, stray]):
        assert table("value", given).feedback[:2] == (kind, zero_is_no)


def test_a_name_or_a_scale_outranks_the_values():
    assert table("rating", PLAYS).kind == table("x", PLAYS, rating_scale=(0, 9)).kind == "ratings"


def test_the_parts_of_a_split_keep_the_kind():
    data = table("value", PLAYS)
    part = data.take(data.values < 5)
    assert part.kind == as_ratings(part.to_dataset().build_full_trainset()).kind == "counts"


@pytest.mark.parametrize("words", [("True", "False"), ("YES", "no"), ("1", "-1")])
def test_likes_and_dislikes(read, words):
    yes, no = words
    data = read(f"user,item,liked\na,x,{no}\nb,x,{no}\nc,y,{yes}\nc,z,{yes}\nc,z,{no}\n")
    assert [value > 0 for *_, value in data] == [False, False, True, False]
    assert baselines.Popular().fit(data).recommend("new", 2) == [
        ("y", pytest.approx(1 / 3)),
        ("x", 0),
    ]


@pytest.mark.parametrize(
    "make", [AdaErrorTopN, baselines.Popular, baselines.Trending, baselines.EASE]
)
def test_returns_subtract_and_are_no_positives(make):
    rows = [(user, "broken", -2) for user in range(9)] + [
        (0, "tea", 1),
        (1, "tea", 3),
        (1, "tea", -1),
    ]
    rows += [(user, "jam", quantity) for user in range(5) for quantity in (0.1, 0.2, -0.3)]
    data = Ratings.from_frame(
        pd.DataFrame(rows, columns=["user", "item", "quantity"]).assign(time=1)
    )
    assert {(1, "tea", 2), (0, "jam", 0)} <= set(data)
    model = make().fit(data)
    assert model.recommend("new", 1)[0][0] == "tea"
    assert evaluate(model, [(7, "tea", 1), (8, "jam", 2), (8, "jam", -2)], "mrr") == {"mrr": 1}


def test_stored_zeros_are_no_positives():
    matrix = scipy.sparse.csr_array([[3.0, 5], [2, 0], [1, 0]])
    matrix.data[matrix.data < 4] = 0
    assert items_of(baselines.Popular().fit(matrix).recommend("new")) == [1, 0]
    assert AdaErrorSVD().fit(matrix).data_.mean == 1.25


def test_event_types_take_weights():
    data = Ratings.from_frame(CLICKS, event="type", weights={"view": 0.1, "buy": 5})
    expected = CLICKS["type"].map({"view": 0.1, "buy": 5}).groupby([CLICKS.user, CLICKS.item]).sum()
    assert data.kind == "events"
    assert {row[:2]: row[2] for row in data} == pytest.approx(expected.to_dict())
    orders = pd.DataFrame({"user": 1, "item": 2, "qty": [5, 2], "type": ["buy", "return"]})
    assert list(Ratings.from_frame(orders, weights={"buy": 1, "return": -1})) == [(1, 2, 3)]
    for options, message in (
        ({}, "undo others"),
        ({"weights": {"buy": 1}}, r"Row 1 .*\['return'\]"),
        ({"weights": {"buy": "much"}}, "weight of 'buy'"),
        ({"weights": {"buy": 1}, "event": None}, "event="),
        ({"weights": {"buy": 1}, "kind": "ratings"}, "Ratings take no weights"),
    ):
        with pytest.raises(ValueError, match=message):
            Ratings.from_frame(orders, **options)


@pytest.mark.parametrize("kind", ["events", "counts"])
def test_round_trips_give_the_same_model_and_the_same_split(kind, read, tmp_path):
    data = Ratings.from_frame(CLICKS, event="type", weights={"view": 1, "buy": 5}, kind=kind)
    model = AdaErrorTopN(4, random_state=0).fit(data)
    model.save(tmp_path / "model")
    for twin in (
        Ratings.from_frame(data.to_frame()),
        Ratings.from_frame(data.to_frame(), kind=kind),
        Ratings.from_dataset(data.to_dataset()),
        pickle.loads(pickle.dumps(data)),
        load(tmp_path / "model").data_,
    ):
        assert twin.kind == kind
        assert_array_equal(AdaErrorTopN(4, random_state=0).fit(twin).qi, model.qi)
        assert next(TimeSplit().split(twin))[1] == next(TimeSplit().split(data))[1]
    assert read(data.to_frame().to_csv()).kind == kind
    assert len(data.to_frame(merged=True)) == len(data)


def test_a_dataset_whose_rows_were_changed_gives_those_rows():
    dataset = Ratings.from_frame(CLICKS, rating=None).to_dataset()
    dataset.raw_ratings = dataset.raw_ratings[:9]
    data = as_ratings(dataset)
    assert (list(data), data.kind) == ([row[:3] for row in dataset.raw_ratings], "events")


def test_new_counts_add_to_the_old(tmp_path):
    AdaErrorTopN(2).fit(table("plays", [13_883, 5])).save(tmp_path / "model")
    model, expected = load(tmp_path / "model"), 13_883
    twice = Ratings.from_arrays([0, 0], ["tea"] * 2, [1, 2])
    for rows, more in (([(0, "tea", 1)], 1), ([(0, "tea")], 1), (twice, 3)):
        expected += more
        assert sorted(model.partial_fit(rows).data_) == [(0, "tea", expected), (1, "tea", 5)]
    with pytest.raises(ValueError, match="kind='counts'"):
        model.partial_fit(table("stars", [4]))


@pytest.mark.parametrize("make", [AdaErrorSVD, AdaErrorTopN])
def test_the_latest_rating_wins_and_times_are_kept(make, tmp_path):
    make(2).fit([("ann", "a", 5, 10), ("bob", "a", 3, 20), ("bob", "b", 2, 30)]).save(
        tmp_path / "m"
    )
    model = load(tmp_path / "m")
    before = model.recommend("ann", include_seen=True)
    assert model.partial_fit([("ann", "a", 1, 5)]).recommend("ann", include_seen=True) == before
    model.partial_fit([("bob", "a", 4, 40), ("bob", "a", 1, 35)]).partial_fit([("cat", "b", 3)])
    for twin in (model, pickle.loads(pickle.dumps(model))):
        assert twin.data_.to_frame().to_numpy().tolist() == [
            ["ann", "a", 5, 10],
            ["bob", "b", 2, 30],
            ["bob", "a", 4, 40],
            ["cat", "b", 3, 40],
        ]
    assert list(next(TimeSplit(at=8).split_ratings(model.data_))[0]) == [("ann", "a", 1)]
    with pytest.raises(ValueError, match="not in the unit of the old"):
        model.partial_fit([("ann", "b", 4, "2024-02-01")])


def test_counts_in_a_history_add_up():
    model = AdaErrorTopN(4, random_state=0).fit(CLICKS[["user", "item"]])
    assert model.recommend_for([(3, 2), (7, 1), (3, 2)]) == model.recommend_for({3: 4, 7: 1})


def test_a_log_costs_24_bytes_an_event():
    clicks = pd.concat([CLICKS] * 20)
    data = Ratings.from_frame(clicks, event="type", weights={"view": 1, "buy": 5})
    assert (len(data.log), len(data)) == (len(clicks), len(CLICKS.groupby(["user", "item"])))
    assert len(pickle.dumps(data)) < 24.1 * len(clicks)


def test_the_rankers_score_is_steady_on_repeated_events():
    rng = np.random.default_rng(0)
    users = rng.integers(40, size=3000)
    X = np.column_stack([users, (users + rng.geometric(0.6, 3000)) % 60])
    folds = KFold(5, shuffle=True, random_state=0)
    scores = cross_val_score(AdaErrorRanker(16, random_state=0), X, cv=folds)
    assert np.ptp(scores) < 0.1 < 0.5 < scores.min()
    ranker = AdaErrorRanker(16, random_state=0, include_seen=False).fit(X[:1000])
    assert ranker.score(X[1000:]) == evaluate(ranker.model_, pd.DataFrame(X[1000:]))["ndcg@10"]


def test_later_rows_are_read_as_the_first_were(tmp_path):
    log = CLICKS.rename(columns={"user": "who"}).assign(quantity=3)
    later = pd.DataFrame({"who": 999, "item": [1, 2], "type": ["view", "buy"], "quantity": 7})
    for options, expected in (
        ({"weights": {"view": 0, "buy": 5}}, [0, 35]),
        ({"weights": {"view": 0, "buy": 5}, "rating": None}, [0, 5]),
        ({"kind": "events"}, [1, 1]),
    ):
        AdaErrorTopN(2, 1).fit(Ratings.from_frame(log, "who", **options)).save(tmp_path / "model")
        model = load(tmp_path / "model")
        assert model.partial_fit(later).data_.values[-2:].tolist() == expected
    with pytest.raises(ValueError, match="are counts, but the model was fitted on events"):
        model.partial_fit(Ratings.from_frame(later, "who"))


def test_a_time_in_third_place_is_no_count():
    model = AdaErrorTopN(2, 1).fit([("ann", "tea", None, 1_700_000_000)])
    assert list(model.partial_fit([("ann", "tea", 1_700_000_060)]).data_) == [("ann", "tea", 2)]
    assert model.data_.timestamps.tolist() == [1_700_000_060]
