import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from adaerror_surprise import AdaErrorSVD, Ratings
from adaerror_surprise.data import as_ratings
from adaerror_surprise.kernels import ordering
from adaerror_surprise.sklearn import AdaErrorRegressor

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


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("id,user_id,course_id,rating", "1,7,50,4", {"item": "course_id", "rating": "rating"}),
        ("user_id,product_id,order_id", "7,50,1001", {}),
        ("user_id,product_id,price", "7,50,3.5", {}),
        ("user_id,product_id,year", "7,50,2024", {}),
        ("user_id,product_id,category_id", "7,50,3", {}),
        ("user_id,product_id,storeId", "7,50,3", {}),
        ("user_id,product_id,purchase_time", "7,50,12", {"timestamp": "purchase_time"}),
        ("user_id,product_id,when", "7,50,1700000000", {"timestamp": "when"}),
        ("user_id,product_id,grade", "7,50,4", {"rating": "grade"}),
        (
            "user_id,sku,event_type,time",
            "7,50,view,12",
            {"event": "event_type", "timestamp": "time"},
        ),
        ("user_id,sku,order_date", "7,50,2024-02-01", {"timestamp": "order_date"}),
        ("user_id,sku,product_name,release_date,mood", "7,50,Tea,2024-02-01,glad", {}),
        ("session_id,user_id,sku,value,quantity", "1,7,50,9.5,2", {"rating": "quantity"}),
    ],
)
def test_names_give_roles(read, header, row, expected):
    frame = pd.DataFrame([row.split(",")], columns=header.split(","))
    for data in (read(f"{header}\n{row}\n"), Ratings.from_frame(frame)):
        assert next(iter(data))[:2] == ("7", "50")
        assert data.source.names.keys() == {"user", "item", *expected}
        assert data.source.names.items() >= expected.items()
        assert data.has_ratings == ("rating" in expected)
        assert (data.timestamps is not None) == ("timestamp" in expected)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("id,user_id,wine_id,rating", r"item= among \['id', 'wine_id'\]"),
        ("a,b,c,d", r"user= among \['a', 'b', 'c', 'd'\]"),
        ("user,item,y,timestamp", r"rating= among \['y'\], or give rating=None"),
        ("user,order_id,rating", "item="),
        ("user,item,created_at,order_purchase_timestamp", "could each be the timestamp"),
        ("user,item,plays,quantity", "'plays' and 'quantity' could each be"),
    ],
)
def test_position_gives_no_role_in_a_wider_table(read, header, message):
    with pytest.raises(ValueError, match=message):
        read(header + "\n" + ",".join("7" for _ in header.split(",")))


def test_unwanted_ratings_are_not_taken_for_times(read):
    assert read("7,50,4,881250949\n", rating=None).timestamps.tolist() == [881250949]
    assert read("7,50,4\n", rating=None).timestamps is None
    data = read("7,50,881250949\n")
    assert (data.kind, data.timestamps.tolist()) == ("events", [881250949])


def test_a_named_index_is_a_column(tmp_path):
    frame = (
        FRAME.set_axis(["userId", "movieId", "rating"], axis=1).assign(age=30).set_index("userId")
    )
    frame.to_parquet(tmp_path / "r.parquet")
    assert (
        list(Ratings.from_frame(frame)) == list(Ratings.from_file(tmp_path / "r.parquet")) == ROWS
    )
    assert list(Ratings.from_frame(frame, item=0, rating=1)) == ROWS
    assert list(Ratings.from_frame(FRAME.set_index(["user", "item"]))) == ROWS


def test_ids_that_a_nan_made_floats(read):
    floats = pd.DataFrame({"user": [196.0, 7.0], "item": [1, 2], "rating": [4, 5]})
    for data in (read(floats.to_csv(index=False)), Ratings.from_frame(floats)):
        assert list(map(str, data.users.ids)) == ["196", "7"]
        assert data.users.codes([196, 196.0, "196", "196.0", "196.5"]).tolist() == [0] * 4 + [-1]
        assert AdaErrorSVD().fit(data).partial_fit([(196, 2, 3), (7, 1, 3)]).data_.n_users == 2
    assert read("196.0,a,1\n196,b,2\n").n_users == 1
    assert read("1.0,a,1\n1.10,b,2\n1,b,2\n").n_users == 3
    with pytest.raises(ValueError, match="too large to be exact"):
        Ratings.from_frame(floats.assign(user=2.0**60))


def test_one_id_as_a_number_and_as_text_is_refused():
    with pytest.raises(ValueError, match="item ids hold both the number 10 and the text '10'"):
        Ratings.from_frame(pd.concat([FRAME, FRAME.astype({"item": str})]))


class Tensor:
    """As in PyTorch, its elements are tensors too, which hash by identity."""

    def __init__(self, values):
        self.values, self.ndim = np.array(values), np.ndim(values)

    def __array__(self, dtype=None, copy=None):
        return self.values

    def __iter__(self):
        return map(Tensor, self.values)

    def item(self):
        return self.values.item()


@pytest.mark.parametrize(
    "wrap",
    [
        pa.array,
        lambda x: pa.chunked_array([x]),
        lambda x: list(pa.array(x)),
        Tensor,
        lambda x: list(Tensor(x)),
    ],
)
def test_arrow_arrays_and_tensors_are_as_lists(split, wrap):
    model, ids = AdaErrorSVD(2, 2, random_state=0).fit(split[0]), [3, 5, 3]
    assert_array_equal(model.predict_many(wrap(ids), wrap(ids)), model.predict_many(ids, ids))
    best = [item for item, _ in model.recommend(3, 2)]
    assert model.recommend(next(iter(wrap(ids))), exclude=wrap(best)) == model.recommend(3, 12)[2:]
    assert model.recommend_many(wrap(ids)).equals(model.recommend_many(ids))
    assert list(Ratings.from_arrays(wrap(ids), wrap([1, 2, 3]))) == [
        (3, 1, 1),
        (5, 2, 1),
        (3, 3, 1),
    ]


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_polars_and_arrow_frames_are_as_pandas(library):
    make = pa.table if library == "pyarrow" else pytest.importorskip("polars").DataFrame
    columns = {"user": [2**60, 2**60 + 1], "item": ["007", "7"], "rating": [1.5, 5]}
    rows = list(zip(*columns.values(), strict=True))
    days = pd.to_datetime(["2024-02-01", "2024-02-13"]).date.tolist()
    data = as_ratings(make(columns | {"date": days}))
    assert (list(data), data.timestamps[1]) == (rows, np.datetime64("2024-02-13"))
    X = make({"user": columns["user"], "item": columns["item"], "other": [0.5, 0.5]})
    assert list(AdaErrorRegressor().fit(X, columns["rating"]).model_.data_) == rows
    gap = make({name: [*column, None] for name, column in columns.items()})
    with pytest.warns(UserWarning, match="1 of 3"):
        assert list(Ratings.from_frame(gap, dropna=True)) == rows


@pytest.mark.parametrize("form", ["coo", "csc", "bsr", "dia", "lil", "dok"])
def test_a_sparse_matrix_is_its_csr_form(form):
    matrix = scipy.sparse.coo_array(([1.0, 2, 4, 5], ([3, 0, 0, 1], [3, 1, 1, 0])), (4, 4))
    given = matrix.tobsr((2, 2)) if form == "bsr" else matrix.asformat(form)
    assert list(Ratings.from_sparse(given)) == [(0, 1, 6), (1, 0, 5), (3, 3, 1)]


def test_repr_says_how_the_data_was_read(read):
    text = "no,customer,sku,qty,date\n1,a,x,2,2024-02-01\n2,a,x,-1,2024-02-13\n3,,x,1,2024-03-01\n"
    with pytest.warns(UserWarning, match="skipped"):
        data = read(text, dropna=True, duplicates="sum")
    assert repr(data) == (
        "<Ratings: 1 pairs with counts, 1 users, 1 items; values -1 to 2; times 2024-02-01 to "
        "2024-02-13\n user: customer, item: sku, value: qty, time: date; 3 rows read, 1 skipped, "
        "1 merged>"
    )


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1), st.booleans(), st.booleans())
def test_the_kernels_of_the_log_agree_with_numpy(rows, earliest, timed):
    users, items, times = np.array(rows, np.int32).T.copy()
    order = np.argsort(times * timed, kind="stable")
    pairs = (users * 4 + items)[order]
    expected = [order[pairs == pair][0 if earliest else -1] for pair in users * 4 + items]
    given = times.astype(float)[: len(times) * timed]
    assert ordering.choose_of_pairs(users, items, 4, 4, given, earliest).tolist() == expected
    for ours, theirs in zip(
        ordering.number_by_appearance(users, 4), pd.factorize(users), strict=True
    ):
        assert_array_equal(ours, theirs)


def test_codes_that_would_crash_a_kernel_are_refused():
    data = Ratings.from_frame(FRAME)
    with pytest.raises(ValueError, match="read-only"):
        data.user_codes[0] = 10**7
    data.user_codes.base[0] = 10**7
    with pytest.raises(ValueError, match="not there"):
        AdaErrorSVD().fit(data)


def test_the_adapters_do_not_take_an_order_for_the_user():
    with pytest.raises(ValueError, match="user_col='customer'"):
        AdaErrorRegressor().fit(pd.DataFrame({"invoice": [1], "sku": [2], "customer": [3]}), [4])
