"""Features: how tables are encoded, and the users and items that they let a model serve."""

import copy
import pickle
from functools import partial

import logs
import numpy as np
import pandas as pd
import polars
import pytest
import surprise.model_selection
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings, load
from adaerror_surprise.engine.ridge import improve_ridge
from adaerror_surprise.learners.ratings.constants import PRIOR_FEATURE_WEIGHT
from adaerror_surprise.learners.ratings.feature_columns import FeatureColumns
from adaerror_surprise.metrics import evaluate, ndcg_at
from adaerror_surprise.model_selection import GridSearchCV, GroupKFold
from adaerror_surprise.models.encoding import Encoding
from adaerror_surprise.sklearn import AdaErrorRanker
from adaerror_surprise.threads import Threads

LOG, ITEMS, USERS = logs.tastes()
RNG = np.random.default_rng(0)
RATED = LOG.assign(
    rating=2 + 2 * (LOG["user"] % 5 == LOG["item"] % 5) + RNG.integers(2, size=len(LOG))
)
GENRES = np.arange(len(ITEMS)) % 5
CENTRES = RNG.normal(size=(5, 20))[GENRES] + 0.3 * RNG.normal(size=(len(ITEMS), 20))
COLUMNS = {
    "labels": {"a": ITEMS["genre"]},
    "categories": {"a": pd.Categorical(GENRES)},
    "numbers": {"a": GENRES + RNG.random(len(GENRES)) / 4},
    "dates": {"a": pd.Timestamp("2020") + pd.to_timedelta(100 * GENRES, "D")},
    "flags": {f"is {n}": n == GENRES for n in range(5)},
    "tags": {"a": [[f"t{genre}", f"own{n % 37}"] for n, genre in enumerate(GENRES)]},
    "text": {"a": [f"The {'abcde'[genre] * 3} number {n}" for n, genre in enumerate(GENRES)]},
    "vectors": {"a": list(CENTRES)},
    "columns of a vector": dict(enumerate(CENTRES.T)),
}
NEW = pd.DataFrame({"genre": [f"genre {n}" for n in range(5)]}, index=range(1000, 1005))
MAKERS = {AdaErrorTopN: LOG, AdaErrorSVD: RATED}


@pytest.fixture(scope="module", params=MAKERS, ids=lambda kind: kind.__name__)
def model(request):
    made = request.param(16, item_features=ITEMS, user_features=USERS, random_state=0)
    return made.fit(MAKERS[request.param])


def best_new(model, **options):
    return [model.recommend(n, 1, candidates=NEW.index, **options)[0][0] for n in range(5)]


def dense(rows):
    return np.hstack([rows.tags.toarray(), rows.vectors])


@pytest.mark.parametrize("kind", COLUMNS)
def test_every_kind_of_column_finds_new_items_despite_gaps(kind):
    table = pd.DataFrame(COLUMNS[kind], ITEMS.index)
    table = table.mask(np.tile(table.index.to_numpy()[:, None] % 23 == 0, table.shape[1]))
    model = AdaErrorTopN(16, item_features=table, random_state=0).fit(LOG[LOG["item"] < 200])
    lists = model.recommend_many(n=5, candidates=range(200, 250))
    assert (lists["user"] % 5 == lists["item"] % 5).mean() > 0.8


@pytest.mark.parametrize("kind", COLUMNS)
def test_later_rows_are_encoded_as_the_first_were(kind):
    encoding, rows = Encoding.fitted(table := pd.DataFrame(COLUMNS[kind]).rename(columns=str))
    assert_allclose(dense(encoding.encode(table[7:9])), dense(rows)[7:9], atol=1e-5)


def test_labels_match_whatever_their_case_and_unknown_ones_are_empty():
    encoding, rows = Encoding.fitted(pd.DataFrame({"a": ["Tea", "jam"]}))
    later = encoding.encode(pd.DataFrame({"a": [" TEA", "figs", None]}))
    assert_array_equal(dense(later), [dense(rows)[0], [0, 0], [0, 0]])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (ITEMS.set_axis(ITEMS.index + 5_000), "No id of item_features is in the data"),
        (ITEMS[:0], "No id of item_features"),
        (ITEMS.to_numpy(), "must be a frame"),
        (pd.concat([ITEMS, ITEMS[3:4]]), "several rows for the item 3"),
        (ITEMS.assign(genre=None), "no column with any value"),
        (ITEMS.assign(price=np.inf), "'price' holds numbers, and inf"),
        (ITEMS.assign(more=[{"a": 1}] * len(ITEMS)), "nested dict"),
        (ITEMS.assign(v=[[0.5] * (2 + n % 2) for n in ITEMS.index]), "vectors of 2 numbers"),
        (ITEMS.set_axis([f"{n:03}" for n in ITEMS.index]), "leading zeros"),
    ],
)
def test_a_bad_table_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        AdaErrorTopN(item_features=table).fit(LOG)


def test_ids_may_be_text_or_a_column_and_rows_in_any_order():
    def lists(table):
        fitted = AdaErrorTopN(8, item_features=table, random_state=0).fit(LOG[LOG["item"] < 200])
        return fitted.recommend(3, candidates=range(200, 250))

    expected = dict(lists(ITEMS))
    for table in (
        ITEMS.rename(index=str),
        ITEMS["genre"],
        ITEMS.reset_index(),
        polars.from_pandas(ITEMS.reset_index()),
    ):
        assert dict(lists(table)) == expected
    assert {item % 5 for item, _ in lists(ITEMS[::-1])} == {3}


def test_added_items_are_served_everywhere(model, tmp_path):
    before = model.recommend_many([3, 4], candidates=ITEMS.index)
    larger = copy.copy(model).add_items(NEW)
    larger.save(tmp_path / "m")
    for each in (larger, load(tmp_path / "m"), pickle.loads(pickle.dumps(larger))):
        assert best_new(each) == list(NEW.index)
        assert each.predict(2, 1002).est > each.predict(2, 1003).est
        assert "unknown" not in each.predict(2, 1002).details
        assert {item % 5 for item, _ in each.similar_items(1002, 5)} == {2}
        assert each.recommend_for({2: 5, 7: 5}, 1, candidates=NEW.index)[0][0] == 1002
        pd.testing.assert_frame_equal(each.recommend_many([3, 4], candidates=ITEMS.index), before)
    assert model.recommend(3, candidates=[1000]) == []
    item, score = larger.recommend(3, 1, candidates=NEW.index)[0]
    assert larger.explain(3, item)["contribution"].sum() == pytest.approx(score, rel=1e-3)


def test_a_loaded_model_takes_new_items_even_without_its_rows(model, tmp_path):
    for serving_only in (False, True):
        model.save(tmp_path / "m", serving_only)
        assert best_new(load(tmp_path / "m").add_items(NEW), exclude=[]) == list(NEW.index)
    assert b"genre 1" not in (tmp_path / "m").read_bytes()


def test_a_new_item_stays_through_updates_and_learns_from_its_own_rows(model):
    larger = copy.copy(model).add_items(NEW).partial_fit([(399, 3, 5)])
    assert best_new(larger) == list(NEW.index)
    before = larger.predict(0, 1001).est
    larger.partial_fit([(user, 1001, 5) for user in range(5, 300, 5)])
    assert larger.predict(0, 1001).est > before


def test_a_refit_on_its_own_data_keeps_all_features(model, tmp_path):
    (larger := copy.copy(model).add_items(NEW).forget([399])).save(tmp_path / "m")
    for each in (larger, load(tmp_path / "m")):
        assert best_new(each.fit(each.data_)) == list(NEW.index)


def test_bad_additions_change_nothing(model):
    with pytest.raises(ValueError, match="only row numbers"):
        model.add_items(NEW.reset_index(drop=True))
    with pytest.raises(ValueError, match="no feature 'colour'"):
        model.add_items(NEW.assign(colour="red"))
    assert model.data_.n_items == len(ITEMS)
    with pytest.raises(ValueError, match="fitted with item_features="):
        AdaErrorTopN(4).fit(LOG).add_items(NEW)


def test_a_new_user_is_served_by_features(model):
    for town in range(5):
        listed = model.recommend_for({}, features={"town": f"town {town}"})
        assert np.mean([item % 5 == town for item, _ in listed]) >= 0.8
    with pytest.raises(ValueError, match="no feature 'age'"):
        model.recommend_for({}, features={"age": 31})


@pytest.mark.filterwarnings("ignore:No test")
@pytest.mark.parametrize(("by", "table"), [("item", ITEMS), ("user", USERS)])
def test_features_lower_the_error_on_those_held_out_whole(by, table):
    train, test = next(GroupKFold(5, by, 0).split_ratings(Ratings.from_frame(RATED)))
    assert not set(train.to_frame()[by]) & set(test.to_frame()[by])
    plain, described = (
        evaluate(
            AdaErrorSVD(random_state=0, **{f"{by}_features": t}).fit(train), list(test), "rmse"
        )
        for t in (None, table)
    )
    assert described["rmse"] < 0.8 * plain["rmse"]


def test_noise_costs_known_items_little():
    noise = pd.DataFrame({"a": RNG.integers(20, size=250).astype(str), "b": RNG.normal(size=250)})
    plain, noisy = (
        ndcg_at(AdaErrorTopN(16, item_features=t, random_state=0).fit(LOG[::2]), LOG[1::2])
        for t in (None, noise)
    )
    assert noisy > 0.95 * plain


def test_the_harnesses_work_and_encode_the_table_once(monkeypatch):
    fits, fitted = [], Encoding.fitted
    monkeypatch.setattr(Encoding, "fitted", lambda frame: fits.append(1) or fitted(frame))
    table, data = ITEMS.assign(only_here=1), Ratings.from_frame(RATED).to_dataset()
    make, folds = partial(AdaErrorSVD, item_features=table), GroupKFold(2, random_state=0)
    assert surprise.model_selection.cross_validate(make(), data, cv=folds)["test_rmse"].max() < 0.9
    grid = {"n_factors": [2, 16], "item_features": [table]}
    for kind in (surprise.model_selection.GridSearchCV, GridSearchCV):
        (search := kind(AdaErrorSVD, grid, ["rmse"], cv=folds)).fit(data)
        assert search.best_params["rmse"]["n_factors"] == 16
    assert clone(make()).fit(data).item_features.equals(table)
    assert cross_val_score(AdaErrorRanker(4, item_features=table), LOG, cv=2).shape == (2,)
    assert len(fits) == 1


def test_a_table_that_was_changed_in_place_is_read_again():
    table = ITEMS.copy()
    model = AdaErrorTopN(8, item_features=table, random_state=0).fit(LOG[LOG["item"] < 200])
    table.loc[200:, "genre"] = table.loc[199:248, "genre"].to_numpy()
    listed = model.fit(LOG[LOG["item"] < 200]).recommend(3, candidates=range(200, 250))
    assert {item % 5 for item, _ in listed} == {4}


@pytest.mark.parametrize("kind", MAKERS)
def test_one_row_is_enough_and_threads_change_nothing(kind):
    assert len(kind(item_features=ITEMS, user_features=USERS).fit(RATED[:1]).recommend(0)) == 10
    one, two = (
        kind(8, item_features=ITEMS, random_state=0, n_jobs=n).fit(RATED[RATED["item"] < 200])
        for n in (1, 2)
    )
    assert one.recommend(3, 250) == two.recommend(3, 250)


@pytest.fixture(scope="module")
def rows():
    return Encoding.fitted(pd.DataFrame({"a": COLUMNS["tags"]["a"], "b": list(CENTRES)}))[1]


def test_the_ridge_equals_its_normal_equations(rows):
    weights, targets = RNG.random(250), RNG.normal(size=(250, 40))
    found = np.zeros((rows.width, 40), np.float32)
    improve_ridge(rows, targets, weights, 0.5, found, 100, Threads(1))
    centred = dense(rows) - np.average(dense(rows), 0, weights)
    system = centred.T * weights @ centred + 0.5 * np.eye(rows.width)
    assert_allclose(found, np.linalg.solve(system, centred.T * weights @ targets), atol=1e-3)


def test_the_priors_columns_equal_a_centred_matrix(rows):
    weights, scales = 0.5 + RNG.random((2, 250, 1), np.float32)
    columns = FeatureColumns(rows, weights, scales)
    centred = PRIOR_FEATURE_WEIGHT * (dense(rows) - np.average(dense(rows), 0, weights[:, 0]))
    left, right = RNG.normal(size=(250, 3)), RNG.normal(size=(rows.width, 3))
    assert_allclose(columns.times(right), centred / scales @ right, atol=1e-5)
    assert_allclose(columns.transposed_times(left), (centred / scales).T @ left, atol=1e-4)
    assert_allclose(columns.squares, centred.T**2 @ weights, atol=1e-5)
