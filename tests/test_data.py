import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from adaerror_surprise import Ratings
from adaerror_surprise.data import as_ratings

ROWS = [("ann", 10, 4.0), ("ann", 11, 2.5), ("bob", 10, 5.0)]
FRAME = pd.DataFrame(ROWS, columns=["user", "item", "rating"])


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (pd.DataFrame(ROWS), {}),
        (FRAME.set_axis(["a", "b", "c"], axis=1), {}),
        (FRAME[["rating", "item", "user"]].set_axis(["Rating", "movieId", "User ID"], axis=1), {}),
        (FRAME.assign(genre="x").reset_index(), {}),
        (
            FRAME.iloc[:, ::-1].set_axis(["a", "b", "c"], axis=1),
            {"user": "c", "item": 1, "rating": "a"},
        ),
        (FRAME.astype({"user": "category", "item": "Int64", "rating": str}), {}),
    ],
)
def test_columns_are_found(frame, options):
    data = Ratings.from_frame(frame, **options)
    assert list(data) == ROWS
    assert data.timestamps is None


def test_times_are_not_taken_for_ratings():
    frame = FRAME.iloc[:, :2].assign(date=pd.to_datetime(["2020-01-02"] * 3, utc=True))
    data = Ratings.from_frame(frame)
    assert not data.has_ratings
    assert data.timestamps[0] == np.datetime64("2020-01-02")
    assert not Ratings.from_frame(FRAME, rating=None).has_ratings


@pytest.mark.parametrize("times", [[3, 1, 2], pd.to_datetime(["2021-01-02 10:00"] * 3)])
def test_round_trips(times):
    data = Ratings.from_frame(FRAME.assign(timestamp=times), rating_scale=(0, 10))
    for copy in (as_ratings(data.to_dataset()), Ratings.from_frame(data.to_frame())):
        assert list(copy) == ROWS
        assert_array_equal(copy.timestamps, data.timestamps)
    assert as_ratings(data.to_dataset().build_full_trainset()).rating_scale == (0, 10)
    assert list(Ratings.from_sparse(data.to_sparse())) == [(0, 0, 4), (0, 1, 2.5), (1, 0, 5)]


def test_the_trainset_equals_surprises(ratings):
    ours, theirs = ratings.to_trainset(), ratings.to_dataset().build_full_trainset()
    for name in ("ur", "ir", "n_users", "n_items", "n_ratings", "rating_scale", "global_mean"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert ours.build_testset() == theirs.build_testset()
    assert not ours.knows_user("UKN__1")


def test_ids_stay_exact():
    ids = [7, "8", "007", "NA", 2**53 + 1, 2**53, 2**70, 1.5, ("a", 1)]
    data = Ratings.from_arrays(ids, range(len(ids)))
    assert [user for user, *_ in data] == ids
    assert data.users.codes(ids).tolist() == list(range(len(ids)))
    assert data.users.codes([str(2**53 + 1), "07", None, np.nan]).tolist() == [4, -1, -1, -1]


def test_the_data_is_a_copy():
    values = np.array([1.0, 2.0])
    data = Ratings.from_arrays([1, 2], [1, 2], values)
    values[0] = 9
    assert data.values[0] == 1


def test_sparse_zeros_are_ratings_only_if_stored():
    matrix = scipy.sparse.csr_array(([0.0, 3.0], ([0, 5], [2, 1])), (9, 9))
    assert list(Ratings.from_sparse(matrix)) == [(0, 2, 0), (5, 1, 3)]


@given(
    st.lists(st.tuples(*[st.integers(0, 3)] * 4), min_size=1),
    st.sampled_from(["last", "first", "mean", "sum", "max"]),
)
def test_merging_agrees_with_pandas(rows, rule):
    frame = pd.DataFrame(rows)
    data = Ratings.from_frame(frame, duplicates=rule)
    expected = frame.sort_values(3, kind="stable").groupby([0, 1])[2].agg(rule)
    assert {(user, item): value for user, item, value in data} == expected.to_dict()
    assert data.n_merged == len(rows) - len(data) == len(rows) - len(expected)


def test_by_default_the_latest_wins_and_events_are_counted():
    with pytest.warns(UserWarning, match="1 of 3 rows repeat.*latest"):
        data = Ratings.from_arrays([1, 1, 2], [1, 1, 1], [5, 2, 3], [9, 8, 7])
    assert list(data) == [(1, 1, 5), (2, 1, 3)]
    with pytest.warns(UserWarning, match="counted"):
        assert list(Ratings.from_arrays([1, 1, 2], [1, 1, 1])) == [(1, 1, 2), (2, 1, 1)]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (([1, None], [1, 2]), {}, "Row 1 .* no user"),
        (([1, 2], [1, 2], [1, np.nan]), {}, "Row 1 .* no rating"),
        (([1, 2], [1, 2], [1, "good"]), {}, "Row 1 .*'good'"),
        (([1, 2], [1], [1, 2]), {}, "differ in length"),
        (([1, 2, 1], [1, 2, 1]), {"duplicates": "error"}, "Row 2 .* repeats .* row 0"),
        (([1], [1]), {"duplicates": "newest"}, "duplicates must be"),
        (([1], [1]), {"rating_scale": (5, 1)}, "rating_scale"),
    ],
)
def test_bad_input_is_named(columns, options, message):
    with pytest.raises(ValueError, match=message):
        Ratings.from_arrays(*columns, **options)
