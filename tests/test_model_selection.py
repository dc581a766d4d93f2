from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from surprise import SVD, AlgoBase, BaselineOnly, Dataset, KNNWithMeans, Reader
from surprise import model_selection as stock

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings, synthetic_ratings
from adaerror_surprise.model_selection import (
    GridSearchCV,
    KFold,
    LeaveLastOut,
    LeaveOneOut,
    PredefinedKFold,
    RandomizedSearchCV,
    RepeatedKFold,
    ShuffleSplit,
    TimeSplit,
    UserHoldout,
    compare,
    cross_validate,
    train_test_split,
    train_validation_test_split,
)

FRAME = synthetic_ratings(1500, 70, 60).to_frame()
FRAME["timestamp"] = np.random.default_rng(0).integers(300, size=len(FRAME))
DATA = Ratings.from_frame(FRAME)
SPLITTERS = [
    KFold(3, 0),
    ShuffleSplit(2, random_state=0),
    UserHoldout(2, random_state=0),
    LeaveLastOut(),
    TimeSplit(2),
    LeaveOneOut(2, 0),
    RepeatedKFold(2, 2, 0),
]


class Constant(AlgoBase):
    fits: ClassVar = []

    def __init__(self, value=3.0):
        super().__init__()
        self.value = value

    def fit(self, trainset):
        self.fits.append(trainset)
        if self.value == "fail":
            raise RuntimeError("no luck")
        return super().fit(trainset)

    def estimate(self, u, i):
        return self.value


def frames(splitter):
    return [(train.to_frame(), test.to_frame()) for train, test in splitter.split_ratings(DATA)]


@pytest.mark.parametrize("cv", SPLITTERS, ids=repr)
def test_splitters_work_in_surprises_harness_and_ours(cv):
    for train, test in cv.split(DATA):
        assert not set(train.build_testset()) & set(test)
        assert set(test) <= set(DATA)
    for algo in (SVD(random_state=0), KNNWithMeans(verbose=False)):
        theirs = stock.cross_validate(algo, DATA.to_dataset(), cv=cv, return_train_measures=True)
        ours = cross_validate(algo, DATA, cv=cv, return_train_measures=True)
        assert ours.keys() == theirs.keys()
        assert len(ours["fit_time"]) == cv.get_n_folds()
        for key in ("test_rmse", "test_mae", "train_rmse"):
            assert_allclose(ours[key], theirs[key])


@pytest.mark.parametrize("cv", [*SPLITTERS, stock.KFold(3, 0)], ids=lambda cv: type(cv).__name__)
def test_repeated_pairs_do_not_leak(cv):
    twice = Ratings.from_frame(pd.concat([FRAME, FRAME]), duplicates="keep").to_dataset()
    with pytest.warns(UserWarning, match="1,500 of 3,000 rows repeat"):
        scores = cross_validate(SVD(random_state=0), twice, cv=cv)
    once = cross_validate(SVD(random_state=0), DATA, cv=cv)
    assert_allclose(scores["test_rmse"], once["test_rmse"], rtol=0.02)


def test_rows_that_were_drawn_twice_do_not_leak():
    sample = DATA.take(np.random.default_rng(0).integers(len(DATA), size=len(DATA)))
    with pytest.warns(UserWarning, match="rows repeat"):
        train, test = train_test_split(sample)
    assert not set(train.build_testset()) & set(test)


@given(st.integers(2, 9), st.integers(0, 99))
def test_k_fold_tests_each_row_once(n_splits, seed):
    tests = [test for _, test in KFold(n_splits, seed).split(DATA)]
    assert sorted(row for test in tests for row in test) == sorted(DATA)
    assert np.ptp([len(test) for test in tests]) <= 1


@pytest.mark.parametrize("sizes", [(0.1, None), (100, 200), (None, 0.7), (0.25, 0.5)])
def test_sizes_are_surprises(sizes):
    ours, theirs = train_test_split(DATA, *sizes), stock.train_test_split(DATA.to_dataset(), *sizes)
    assert (ours[0].n_ratings, len(ours[1])) == (theirs[0].n_ratings, len(theirs[1]))


def test_user_holdout_leaves_each_user_enough():
    counts = FRAME["user"].value_counts()
    ((_, test),) = frames(UserHoldout(1, test_size=3, min_train=8))
    held = test["user"].value_counts().reindex(counts.index, fill_value=0)
    assert held.tolist() == np.clip(counts - 8, 0, 3).tolist()


def test_leave_one_out_and_repeated_folds_are_surprises():
    ours, theirs = (
        next(kind(1, 0, 20).split(DATA.to_dataset())) for kind in (LeaveOneOut, stock.LeaveOneOut)
    )
    assert ours[0].n_ratings == theirs[0].n_ratings < len(DATA) - len(ours[1])
    assert sorted(row[0] for row in ours[1]) == sorted(row[0] for row in theirs[1])
    tests = [test for _, test in RepeatedKFold(2, 2, 0).split(DATA)]
    assert sorted(tests[0] + tests[1]) == sorted(tests[2] + tests[3]) == sorted(DATA)
    assert tests[0] not in tests[1:]
    with pytest.raises(ValueError, match="n_splits"):
        ShuffleSplit(n_splits=0)


def test_splits_by_time_never_look_ahead():
    ((train, test),) = frames(LeaveLastOut())
    assert test["user"].is_unique
    last = train.groupby("user")["timestamp"].max()
    assert (test.set_index("user")["timestamp"].sort_index() >= last).all()
    folds = frames(TimeSplit(3, 0.3))
    assert all(train["timestamp"].max() < test["timestamp"].min() for train, test in folds)
    assert sum(len(test) for _, test in folds) == pytest.approx(450, abs=12)


@pytest.mark.parametrize(
    ("cv", "data", "message"),
    [
        (TimeSplit(), FRAME.iloc[:, :3], "needs timestamps"),
        (LeaveLastOut(), FRAME.assign(timestamp=0), "Every timestamp is 0"),
        (KFold(1), FRAME, "n_splits"),
        (KFold(5), FRAME[:3], "n_splits"),
        (ShuffleSplit(test_size=0.6, train_size=0.6), FRAME, "add up"),
        (UserHoldout(min_train=999), FRAME, "test set empty"),
    ],
)
def test_an_impossible_split_is_explained(cv, data, message):
    with pytest.raises(ValueError, match=message):
        next(cv.split(data))


def test_the_three_way_split_keeps_everyone_where_it_can(ratings):
    parts = train_validation_test_split(ratings, random_state=0)
    assert [len(part) for part in parts] == [8400, 1800, 1800]
    assert sorted(row for part in parts for row in part) == sorted(ratings)
    for column in ("user", "item"):
        counts = ratings.to_frame()[column].value_counts()
        for part, needs in zip(parts, (1, 3, 2), strict=True):
            assert set(counts.index[counts >= needs]) <= set(part.to_frame()[column])


def test_processes_and_seeds_change_nothing():
    def run(n_jobs):
        model, measures = AdaErrorSVD(random_state=0), ["rmse", "ndcg@5"]
        scores = cross_validate(
            model, DATA, measures, 3, n_jobs=n_jobs, random_state=4, threshold=4
        )
        return scores["test_rmse"].tolist(), scores["test_ndcg@5"].tolist()

    assert run(1) == run(2)


def test_predefined_folds(tmp_path):
    files = (tmp_path / "train", tmp_path / "test")
    for file, part in zip(files, (FRAME[:1200], FRAME[1200:]), strict=True):
        part.to_csv(file, sep=" ", header=False, index=False)
    data, algo = Dataset.load_from_folds([files], Reader()), SVD(random_state=0)
    ours, theirs = (
        f(algo, data, cv=PredefinedKFold()) for f in (cross_validate, stock.cross_validate)
    )
    assert_allclose(ours["test_rmse"], theirs["test_rmse"])


def test_verbose_shows_progress_and_a_summary(capsys):
    cross_validate(Constant(), DATA, ["rmse", "auc"], cv=2, verbose=True)
    out, err = capsys.readouterr()
    assert "AUC (testset)" in out
    assert "0/2" in err


def test_mistakes_are_found_before_any_fit():
    Constant.fits.clear()
    with pytest.raises(ValueError, match="ndgc"):
        cross_validate(Constant(), DATA, ["rmse", "ndgc@10"])
    with pytest.raises(TypeError, match="treshold"):
        cross_validate(Constant(), DATA, treshold=4)
    with pytest.raises(ValueError, match="refit"):
        GridSearchCV(Constant, {}, refit="auc")
    with pytest.raises(TypeError, match="vaule"):
        GridSearchCV(Constant, [{"value": [1]}, {"vaule": [1]}]).fit(DATA)
    assert Constant.fits == []


def test_a_search_has_surprises_results():
    grid = {"bsl_options": {"reg_u": [1, 50], "n_epochs": [5]}, "verbose": [False]}
    options = {"cv": KFold(2, 0), "refit": "MAE", "return_train_measures": True}
    ours, theirs = (
        kind(BaselineOnly, grid, **options) for kind in (GridSearchCV, stock.GridSearchCV)
    )
    for search in (ours, theirs):
        search.fit(DATA.to_dataset())
    assert ours.cv_results.keys() == theirs.cv_results.keys()
    assert (ours.best_params, ours.best_index) == (theirs.best_params, theirs.best_index)
    assert ours.best_score == pytest.approx(theirs.best_score)
    assert ours.cv_results["rank_test_mae"].tolist() == theirs.cv_results["rank_test_mae"].tolist()
    assert ours.predict(3, 5).est == pytest.approx(theirs.predict(3, 5).est)


def test_each_measure_has_its_direction(ratings):
    grid = {"n_factors": [1, 12], "random_state": [0]}
    search = GridSearchCV(AdaErrorTopN, grid, ["ndcg@10", "mae"], random_state=0, n_jobs=2).fit(
        ratings
    )
    assert search.best_index == {"ndcg@10": 1, "mae": 1}


def test_failures_never_win_and_folds_are_shared():
    Constant.fits.clear()
    with pytest.warns(UserWarning, match="2 fits failed.*no luck"):
        search = GridSearchCV(Constant, {"value": [np.nan, "fail", 1, 3]}, cv=2).fit(DATA)
    assert search.cv_results["rank_test_rmse"].tolist() == [3, 4, 2, 1]
    assert len(set(map(id, Constant.fits))) == 2
    with pytest.raises(ValueError, match=r"Every candidate failed.*no luck"):
        GridSearchCV(Constant, {"value": ["fail"]}).fit(DATA)


@pytest.mark.parametrize("values", [list(range(100)), scipy.stats.uniform(1, 4)])
def test_a_random_search_honours_its_seed(values):
    def run(seed):
        search = RandomizedSearchCV(Constant, {"value": values}, 3, cv=2, random_state=seed)
        return search.fit(DATA).cv_results["params"], search.best_score

    assert run(0) == run(0) != run(1)


def test_compare(capsys):
    models = [Constant(1), BaselineOnly(verbose=False), Constant(3)]
    table = compare(models, DATA, "rmse", random_state=0, verbose=True)
    assert table.index.tolist() == ["Constant 1", "BaselineOnly", "Constant 2"]
    assert not hasattr(models[1], "trainset")
    assert "±" in capsys.readouterr().out
    best, other = (cross_validate(m, DATA, random_state=0)["test_rmse"] for m in models[1:])
    assert table.loc["Constant 2", ["rmse", "rmse_std"]].tolist() == pytest.approx(
        [other.mean(), other.std(ddof=1)]
    )
    corrected = scipy.stats.ttest_rel(other, best).statistic * (0.2 / (0.2 + 0.25)) ** 0.5
    assert table.loc["Constant 2", "rmse_p"] == pytest.approx(2 * scipy.stats.t.sf(corrected, 4))
    assert np.isnan(table.loc["BaselineOnly", "rmse_p"])
