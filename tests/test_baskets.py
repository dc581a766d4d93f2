"""Lists of what goes into one basket."""

import copy

import logs
import numpy as np
import pytest
from numpy.testing import assert_allclose

from adaerror_surprise import AdaErrorTopN, Ratings, load
from adaerror_surprise.kernels.sparse import View
from adaerror_surprise.learners.top_n import constants
from adaerror_surprise.learners.top_n.baskets import baskets_of, fit_baskets
from adaerror_surprise.models import Baskets
from adaerror_surprise.models.timeline import Timeline
from adaerror_surprise.threads import Threads

pytestmark = pytest.mark.filterwarnings("ignore:.*rows repeat a")

LOG, STAPLE = logs.baskets(), 300


@pytest.fixture(scope="module")
def model():
    return AdaErrorTopN(8, random_state=0).fit(LOG)


def share_with_partner(model, n, **options):
    return np.mean([i ^ 1 in dict(model.recommend_for([i], n, **options)) for i in range(100)])


def test_a_basket_is_a_users_distinct_items_at_one_time():
    rows = [
        (0, "a", 1),
        (1, "a", 1),
        (0, "b", 1),
        (0, "a", 1),
        (0, "c", 2),
        (1, "c", 3),
        (1, "c", 3),
    ]
    users, items, times = zip(*rows, strict=True)
    data = Ratings.from_arrays(users, items, None, times)
    baskets, times = baskets_of(Timeline.of(data, np.ones(len(rows), bool)))
    assert (data.items.ids[baskets.cells()[1]].tolist(), times.tolist()) == (["a", "b"], [1])


def test_the_table_equals_its_equation():
    holds = np.random.default_rng(0).random((300, 20)) < np.linspace(0.02, 0.5, 20)
    indptr = np.append(0, holds.sum(1).cumsum()).astype(np.int32)
    table = fit_baskets(View.of(indptr, holds.nonzero()[1].astype(np.int32)), 20, Threads(1))
    weights = holds.sum(1).clip(1) ** -constants.BASKET_POWER
    counts = holds.T * weights @ holds / np.average(weights, weights=holds.sum(1))
    shares = (counts - constants.BASKET_DISCOUNT).clip(0) * (1 - np.eye(20))
    shares /= counts.diagonal()[:, None] + constants.BASKET_DOUBT
    assert_allclose(table.together.toarray(), shares, atol=1e-5)


def test_a_few_items_get_what_goes_with_them(model, tmp_path):
    assert "baskets" in model.signals_
    assert share_with_partner(model, 2) > 0.95 > share_with_partner(model, 2, basket=False)
    plain, lifted = (dict(model.recommend_for([4], 300, by=by)) for by in (None, "lift"))
    assert lifted[STAPLE] / lifted[5] < 0.5 * plain[STAPLE] / plain[5]
    model.save(tmp_path / "m", serving_only=True)
    assert load(tmp_path / "m").recommend_for([4, 9]) == model.recommend_for([4, 9])


def test_more_items_or_repeats_are_a_history(model):
    many = list(range(0, 12, 2))
    assert model.recommend_for(many) == model.recommend_for(many, basket=False)
    assert set(dict(model.recommend_for(many, 7, basket=True))) == {STAPLE, *range(1, 12, 2)}
    again = {"include_seen": True}
    assert model.recommend_for([4], **again) == model.recommend_for([4], basket=False, **again)


def test_updates_teach_new_pairs(model):
    new = [(n % 60, item, 1, f"2024-04-11 {n // 60:02}:00") for n in range(400) for item in "xy"]
    assert copy.copy(model).partial_fit(new).recommend_for(["x"], 1)[0][0] == "y"


@pytest.mark.parametrize(
    ("log", "params"),
    [
        (logs.walks(), {}),
        (LOG.drop(columns="time"), {}),
        (LOG.assign(rating=3), {}),
        (LOG, {"horizon": "next"}),
        (LOG, {"signals": ["factors", "trend"]}),
    ],
)
def test_where_there_are_no_baskets(log, params):
    model = AdaErrorTopN(4, **params).fit(log)
    assert model.model_.find(Baskets) is None
    with pytest.raises(ValueError, match="is for baskets"):
        model.recommend_for([4], by="lift")
