"""predict_std."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from adaerror_surprise import AdaErrorSVD, load, synthetic_ratings
from adaerror_surprise.models import Noise, Spread


@pytest.fixture(scope="module")
def frame():
    """Users with odd ids are noisy."""
    frame = synthetic_ratings(40_000, 600, 300).to_frame()
    noise = np.random.default_rng(0).normal(0, 1.5, len(frame)) * (frame["user"] % 2)
    return frame.assign(rating=frame["rating"] + noise)


@pytest.fixture(scope="module")
def model(frame):
    return AdaErrorSVD(random_state=0).fit(frame[8000:])


def coverage(model, rows):
    pairs = rows["user"], rows["item"]
    errors = model.predict_many(*pairs) - rows["rating"]
    return np.mean(np.abs(errors) < 1.645 * model.predict_std(*pairs))


def test_the_interval_holds_nine_in_ten_of_calm_and_noisy_users(model, frame):
    test = frame[:8000]
    assert coverage(model, test) == pytest.approx(0.9, abs=0.02)
    for _, rows in test.groupby(test["user"] % 2):
        assert coverage(model, rows) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("unknown", [{"user": -1}, {"item": -1}, {"user": -1, "item": -1}], ids=str)
def test_it_also_holds_for_strangers(model, frame, unknown):
    assert coverage(model, frame[:8000].assign(**unknown)) == pytest.approx(0.9, abs=0.03)


def test_it_follows_the_rating_scale(model, frame):
    scaled = AdaErrorSVD(random_state=0).fit(
        frame[8000:].assign(rating=lambda f: f["rating"] * 1e4)
    )
    pairs = frame["user"][:99], frame["item"][:99]
    assert_allclose(scaled.predict_std(*pairs), 1e4 * model.predict_std(*pairs), rtol=0.02)


def test_it_serves_a_fit_that_held_nothing_out(frame):
    model = AdaErrorSVD(n_epochs=8, random_state=0).fit(frame[8000:])
    assert coverage(model, frame[:8000]) == pytest.approx(0.9, abs=0.05)
    assert np.isfinite(AdaErrorSVD().fit([(1, 1, 3)]).predict_std([1, 2], [1, 1])).all()


def test_updates_keep_its_totals_right(model, frame):
    rows = frame[7000:9000].assign(user=lambda f: f["user"].replace(5, "new"), rating=2)
    fitted = copy.copy(model).partial_fit(rows).model_
    codes, noise = fitted.data.user_codes, fitted[Noise].losses
    wanted = np.column_stack([np.bincount(codes), np.bincount(codes, noise)])
    assert_allclose(fitted[Spread].user_totals, wanted, rtol=1e-3)


def test_a_serving_only_file_has_it(model, tmp_path):
    model.save(tmp_path / "model", serving_only=True, with_lists=False)
    pairs = [3, 4, "new"], [7, "new", 7]
    assert_array_equal(load(tmp_path / "model").predict_std(*pairs), model.predict_std(*pairs))


def test_intervals_hold_without_biases(split):
    users, items, truths = map(list, zip(*split[1], strict=True))
    model = AdaErrorSVD(biased=False, random_state=0).fit(split[0])
    sizes = np.abs(model.predict_many(users, items) - truths) / model.predict_std(users, items)
    assert 0.86 < np.mean(sizes < 1.645) < 0.94
