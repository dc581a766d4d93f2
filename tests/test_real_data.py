"""Accuracy on real data, which runs when SURPRISE_DATA_FOLDER holds it."""

import numpy as np
import pytest
from surprise import SVD, BaselineOnly, Dataset, Reader, accuracy
from surprise.model_selection import PredefinedKFold, ShuffleSplit, cross_validate

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings
from adaerror_surprise.metrics import evaluate
from adaerror_surprise.model_selection import TimeSplit, train_test_split


@pytest.mark.parametrize(
    ("name", "file", "n_splits", "limit"),
    [("ml-100k", "u.data", 5, 0.882), ("ml-1m", "ratings.dat", 2, 0.824)],
)
def test_movielens_in_surprises_harness(real_file, name, file, n_splits, limit):
    real_file(f"{name}/{name}/{file}")
    splits = ShuffleSplit(n_splits, test_size=0.1, random_state=0)
    scores = cross_validate(AdaErrorSVD(random_state=0), Dataset.load_builtin(name), cv=splits)
    assert scores["test_rmse"].mean() < limit


def test_the_u1_split(real_file):
    files = [tuple(real_file(f"ml-100k/ml-100k/u1.{part}") for part in ("base", "test"))]
    data = Dataset.load_from_folds(files, Reader("ml-100k"))
    assert (
        cross_validate(AdaErrorSVD(random_state=0), data, cv=PredefinedKFold())["test_rmse"] < 0.9
    )


@pytest.mark.parametrize("file", ["filmtrust/ratings.txt", "movietweetings-100k/ratings.dat"])
def test_other_sets_beat_surprises_defaults(real_file, file):
    data = Ratings.from_file(real_file(file), duplicates="last")
    held = np.random.default_rng(0).random(len(data)) < 0.1
    train, test = data.take(~held).to_trainset(), list(data.take(held))
    models = AdaErrorSVD(random_state=0), SVD(random_state=0), BaselineOnly(verbose=False)
    ours, *theirs = (accuracy.rmse(model.fit(train).test(test), False) for model in models)
    assert ours < min(theirs) - 0.005


@pytest.mark.parametrize(
    ("file", "measure", "least"),
    [
        ("ml-100k/ml-100k/u.data", "precision@10", 0.23),
        ("ml-1m/ml-1m/ratings.dat", "precision@10", 0.253),
        ("lastfm-2k/user_artists.dat", "ndcg@10", 0.19),
    ],
)
def test_top_n(real_file, file, measure, least):
    train, test = train_test_split(Ratings.from_file(real_file(file)), 0.1, random_state=0)
    assert evaluate(AdaErrorTopN(random_state=0).fit(train), test, measure)[measure] > least


@pytest.mark.parametrize(
    ("file", "repeats", "least"),
    [
        ("movietweetings-100k/ratings.dat", False, 0.11),
        ("online-retail/online_retail.csv.gz", False, 0.115),
        ("online-retail/online_retail.csv.gz", True, 0.335),
    ],
)
@pytest.mark.filterwarnings("ignore:.*rows")
def test_the_next_period(real_file, file, repeats, least):
    train, test = next(
        TimeSplit(1, 0.1).split_ratings(Ratings.from_file(real_file(file), dropna=True))
    )
    model = AdaErrorTopN(random_state=0).fit(train)
    assert evaluate(model, test, "ndcg@10", include_seen=repeats)["ndcg@10"] > least
