import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from adaerror_surprise import AdaErrorSVD, synthetic_ratings
from adaerror_surprise.metrics import evaluate
from adaerror_surprise.scoring import ranks
from adaerror_surprise.scoring import shortlist as shortlist_module
from adaerror_surprise.scoring.limits import ItemSets
from adaerror_surprise.scoring.scorers import FactorForm
from adaerror_surprise.scoring.shortlist import Shortlist

N_USERS, N_ITEMS = 150, 300


def factors(kind, k, rng):
    pu, qi = (rng.normal(size=(n, k)) for n in (N_USERS, N_ITEMS))
    biases = rng.normal(size=N_ITEMS)
    if kind == "fading":
        pu, qi = pu * 0.7 ** np.arange(k), qi * 0.7 ** np.arange(k)
    elif kind == "long tail":
        qi, biases = qi * rng.lognormal(0, 3, (N_ITEMS, 1)), 0 * biases
    elif kind == "ties":
        pu, qi, biases = (pu / 2).round(), (qi / 2).round(), biases.round()
    elif kind == "rank one":  # The bounds have no slack but what rounding needs.
        pu, qi, biases = pu[:, :1].round() + 0 * pu, qi[:, :1].round() + 0 * qi, 0 * biases
    elif kind == "tiny":
        qi, biases = qi * 1e-25, 0 * biases
    elif kind == "zero":
        pu, biases = 0 * pu, 0 * biases
    return [part.astype(np.float32) for part in (pu, qi, biases)]


@pytest.mark.parametrize(
    "kind", ["flat", "fading", "long tail", "ties", "rank one", "tiny", "zero"]
)
@pytest.mark.parametrize(("k", "n", "allowed_share"), [(1, 1, 1), (37, 7, 1), (16, 20, 0.1)])
def test_lists_equal_a_sort_of_all_scores(instruction_set, monkeypatch, kind, k, n, allowed_share):
    monkeypatch.setattr(shortlist_module, "_TILES_AT_ONCE", 2)
    rng = np.random.default_rng(0)
    pu, qi, biases = factors(kind, k, rng)
    has_seen = rng.random((N_USERS, N_ITEMS)) < rng.random((N_USERS, 1))
    indptr = np.append(0, has_seen.sum(1)).cumsum(dtype=np.int32)
    users = rng.integers(N_USERS, size=200, dtype=np.int32)
    rows = np.where(rng.random(200) < 0.9, users, np.int32(-1))
    allowed = rng.random(N_ITEMS) < allowed_share

    shortlist = Shortlist(FactorForm(pu, qi, bi=biases), users, np.flatnonzero(allowed))
    seen = ItemSets(rows, indptr, has_seen.nonzero()[1].astype(np.int32))
    best, scores = shortlist.arrange().best(users, n, seen)

    plain = pu[users].astype(float) @ qi.T + biases
    plain[(has_seen[users] & (rows >= 0)[:, None]) | ~allowed] = -np.inf
    order = np.argsort(-plain, axis=1, kind="stable")[:, :n]
    expected = np.take_along_axis(plain, order, 1)
    assert_array_equal(best, np.where(expected > -np.inf, order, -1))
    assert_allclose(scores, expected, rtol=1e-3, atol=1e-4)


@pytest.fixture(scope="module")
def wide():
    data = synthetic_ratings(40_000, 700, 900)
    held = np.arange(len(data)) % 8 == 0
    return AdaErrorSVD(16, random_state=0).fit(data.take(~held)), data


@pytest.mark.parametrize("options", [{}, {"include_seen": True}, {"exclude": range(0, 900, 2)}])
def test_many_lists_equal_single_ones(wide, options):
    model, data = wide
    assert Shortlist.if_faster(model.model_.blend.factor_form(), np.arange(650), 5, None)
    users = ["nobody", *data.users.ids.tolist()]
    table = model.recommend_many(users, 5, **options)
    single = [pair for user in users for pair in model.recommend(user, 5, **options)]
    assert table["item"].tolist() == [item for item, _ in single]
    assert_allclose(table["score"], [score for _, score in single], atol=1e-5)


@pytest.mark.parametrize("include_seen", [False, True])
def test_measures_from_lists_equal_those_from_whole_ranks(wide, monkeypatch, include_seen):
    model, data = wide
    test = [*data.take(np.arange(len(data)) % 4 == 0), ("nobody", 3, 4.0), (3, "nothing", 4.0)]
    measures = ["ndcg@10", "map@5", "mrr@3", "recall@10", "precision@1", "coverage@4"]
    monkeypatch.setattr(ranks, "_USERS_AT_ONCE", 300)
    from_lists = evaluate(model, test, measures, include_seen=include_seen)
    monkeypatch.setattr(ranks, "_DEEPEST_LIST", 0)
    assert from_lists == evaluate(model, test, measures, include_seen=include_seen)
    assert min(from_lists.values()) > 0


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_factors_that_have_no_bound_are_scored_plainly(wide, value):
    qi = wide[0].qi.copy()
    qi[3, 3] = value
    assert Shortlist.if_faster(FactorForm(wide[0].pu, qi), np.arange(650), 5, None) is None


def test_without_factors_ties_keep_their_order(instruction_set):
    biases = np.random.default_rng(0).integers(-1, 2, 900).astype(np.float32)
    form, users = FactorForm(*np.zeros((2, 900, 1), np.float32), biases), np.arange(5, dtype="i4")
    shortlist = Shortlist(form, users, np.arange(900)).arrange()
    best, _ = shortlist.best(users, 400, ItemSets.nothing(5))
    assert_array_equal(best, [np.argsort(-biases, kind="stable")[:400]] * 5)
