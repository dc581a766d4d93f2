"""AdaErrorTopN's blend: what it learns, and that every way of asking gives the same scores."""

import pickle

import logs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from adaerror_surprise import AdaErrorTopN, Ratings, load, synthetic_ratings
from adaerror_surprise.learners.top_n import constants
from adaerror_surprise.learners.top_n.listwise import Candidates, Inputs, Listwise
from adaerror_surprise.metrics import evaluate, ndcg_at
from adaerror_surprise.models import Neighbours
from adaerror_surprise.scoring.shortlist import Shortlist
from adaerror_surprise.threads import Threads

LOGS = {
    "no times": (logs.pairs, {}),
    "trend": (logs.fashions, {}),
    "sequence": (logs.walks, {"horizon": "next"}),
    "repeats": (logs.habits, {}),
}


@pytest.fixture(scope="module", params=LOGS)
def blend(request):
    make, params = LOGS[request.param]
    data = Ratings.from_frame(make(), duplicates="sum")
    return AdaErrorTopN(16, random_state=0, n_jobs=1, **params).fit(data)


def all_scores(model, user, **options):
    return dict(model.recommend(user, 10**6, include_seen=True, **options))


def test_neighbours_find_what_a_few_factors_cannot():
    data = Ratings.from_frame(logs.pairs())
    held = np.random.default_rng(0).random(len(data)) < 0.1
    train, test = data.take(~held), data.take(held)
    blended, plain = (
        AdaErrorTopN(4, signals=s, random_state=0).fit(train) for s in ("auto", "factors")
    )
    assert ndcg_at(blended, test) > 0.7 > 0.2 > ndcg_at(plain, test)
    assert plain.signals_ == {"factors": 1.0}
    assert blended.signals_["neighbours"] > 0.5
    assert sum(blended.signals_.values()) == pytest.approx(1)
    assert blended.recommend_for([10, 21], 2) == blended.recommend_for(
        [10, 21], 2, candidates=[11, 20]
    )


def test_signals_that_do_not_help_are_dropped_with_their_tables():
    rng = np.random.default_rng(0)
    users, items = rng.integers(2000, size=30_000), (500 * rng.random(30_000) ** 3).astype(int)
    model = AdaErrorTopN(16, random_state=0).fit(
        Ratings.from_arrays(users, items, duplicates="sum")
    )
    assert "neighbours" not in model.signals_
    assert model.model_.find(Neighbours) is None
    assert model.recommend(0, 1, include_seen=True)[0][0] == 0


@pytest.mark.parametrize("signals", ["neighbours", ["neighbours", "popularity"], ("factors",)])
def test_only_the_named_signals_are_used(signals, tmp_path):
    model = AdaErrorTopN(4, signals=signals, random_state=0).fit(logs.pairs())
    assert set(model.signals_) <= ({signals} if isinstance(signals, str) else set(signals))
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").recommend(3) == model.recommend(3)


@pytest.mark.parametrize(
    "params",
    [
        {"signals": "all"},
        {"signals": []},
        {"signals": ["auto"]},
        {"signals": None},
        {"horizon": "day"},
    ],
)
def test_unknown_signals_and_horizons_are_refused(params, ratings):
    with pytest.raises(ValueError, match=next(iter(params))):
        AdaErrorTopN(**params).fit(ratings)


def test_all_cells_takes_no_other_signal(ratings):
    assert AdaErrorTopN.paper(n_epochs=1).fit(ratings).signals_ == {"factors": 1.0}
    with pytest.raises(ValueError, match="factors alone"):
        AdaErrorTopN.paper(signals=["factors", "trend"]).fit(ratings)


def test_with_nothing_held_out_the_signals_are_simply_added():
    model = AdaErrorTopN(4, validation_fraction=0, random_state=0).fit(logs.pairs())
    assert set(model.signals_) == {"popularity", "factors", "neighbours"}
    assert model.recommend_for([10], 1)[0][0] == 11


def test_without_times_own_items_come_first_by_their_counts():
    frame = logs.habits()[["user", "item"]]
    model = AdaErrorTopN(8, random_state=0).fit(Ratings.from_frame(frame, duplicates="sum"))
    counts = frame["item"][frame["user"] == 3].value_counts()
    listed = [item for item, _ in model.recommend(3, 4, include_seen=True)]
    assert counts[listed].tolist() == counts.tolist()[:4]
    assert model.recommend_for({7: 1, 250: 9}, 1, include_seen=True)[0][0] == 250


def test_lists_pairs_and_percentiles_agree(blend):
    items, many = blend.data_.items.ids.tolist(), blend.recommend_many(n=5)
    for user in blend.data_.users.ids[::97].tolist():
        scores, unseen = all_scores(blend, user), blend.recommend(user, 10**6)
        predictions = {p.iid: p for p in blend.test([(user, item, 1) for item in items])}
        found, size = [predictions[item].details["score"] for item in scores], max(scores.values())
        assert_allclose(found, list(scores.values()), atol=1e-5 * size)
        percentiles = np.array([predictions[item].est for item, _ in unseen])
        assert percentiles[0] == 1
        assert (np.diff(percentiles) <= 0).all()
        assert_allclose(many[many["user"] == user]["score"], [s for _, s in unseen[:5]], rtol=1e-4)
        some = [item for item, _ in unseen[3::7]]
        assert blend.recommend(user, 4, candidates=some) == unseen[3::7][:4]


def test_lists_that_skip_items_are_those_of_all_scores(monkeypatch):
    model = AdaErrorTopN(16, random_state=0).fit(synthetic_ratings(40_000, 3000, 6000))
    users = np.arange(model.data_.n_users, dtype=np.int32)
    assert "neighbours" in model.signals_
    assert Shortlist.if_faster(model.model_.blend.factor_form(), users, 10, None)
    fast = model.recommend_many()
    monkeypatch.setattr(Shortlist, "if_faster", lambda *_: None)
    plain = model.recommend_many()
    assert_allclose(fast["score"], plain["score"], rtol=1e-4)
    assert (fast["item"] == plain["item"]).mean() > 0.999


def test_threads_files_and_pickles_change_no_bit(blend, tmp_path):
    blend.save(tmp_path / "model")
    threaded = AdaErrorTopN(**blend.get_params() | {"n_jobs": 2}).fit(blend.data_)
    for other in (threaded, load(tmp_path / "model"), pickle.loads(pickle.dumps(blend))):
        assert other.recommend_many(include_seen=True).equals(
            blend.recommend_many(include_seen=True)
        )
        assert other.recommend("new") == blend.recommend("new")
        assert other.signals_ == blend.signals_


def test_a_serving_only_file_keeps_the_lists_but_no_seen_item(blend, tmp_path):
    blend.save(tmp_path / "small", serving_only=True)
    small, frame = load(tmp_path / "small"), blend.data_.to_frame()
    for user in blend.data_.users.ids[::97].tolist():
        seen = frame["item"][frame["user"] == user].tolist()
        theirs, ours = small.recommend(user, exclude=seen), blend.recommend(user)
        assert_allclose([s for _, s in theirs], [s for _, s in ours], atol=1e-5)
        assert small.recommend_for(seen) == blend.recommend_for(seen)
    assert small.recommend("new") == blend.recommend("new")
    kept = small.model_.blend.queries(np.arange(blend.data_.n_users)).liked
    assert not kept.has(blend.data_.user_codes, blend.data_.item_codes).any()
    small.save(tmp_path / "again", serving_only=True)
    assert load(tmp_path / "again").recommend(user, exclude=seen) == theirs


def test_new_rows_reach_the_history_at_once_and_the_tables_in_time():
    model = AdaErrorTopN(4, random_state=0).fit(logs.pairs())
    model.partial_fit([("zoe", 10), ("zoe", "hat")])
    assert model.recommend("zoe", 1)[0][0] == 11
    model.partial_fit(
        [(f"u{n}", item) for n in range(600) for item in (f"{n % 50}a", f"{n % 50}b")]
    )
    assert model.recommend_for(["7a"], 1)[0][0] == "7b"


def test_an_outgrown_blend_is_fitted_afresh(split):
    train, test = split
    early = np.arange(len(train)) % 20 == 0
    model = AdaErrorTopN(random_state=0).fit(train.take(early)).partial_fit(train.take(~early))
    refit = AdaErrorTopN(random_state=0).fit(model.data_)
    assert evaluate(model, test) == evaluate(refit, test)


def listwise_problem(rng, n_users=400, width=25):
    features = rng.normal(size=(3, n_users, width)).astype(np.float32)
    features[0], features[1] = features[0, :, :1], features[1] + 9  # The first of items is a count.
    terms = rng.exponential(size=(2, 1, 2, n_users, width)).astype(np.float32)
    truth = (terms[0, 0, 0] * np.exp(0.5 * features[1])) ** 2
    chosen = np.argmax(np.log(truth) + rng.gumbel(size=truth.shape), axis=1)
    targets = np.eye(width, dtype=np.float32)[chosen]
    is_valid = (rng.random(targets.shape) < 0.9) | (targets > 0)
    inputs = {
        n: Inputs(t, slice(0, 3), 1.0, np.zeros(3), True) for n, t in zip("ab", terms, strict=True)
    }
    problem = Listwise(
        Candidates(features, targets, is_valid), inputs, constants.Strength(1, 1), Threads(1)
    )
    return problem, terms, features, targets, is_valid


def test_the_listwise_loss_and_its_gradient_are_as_stated():
    rng = np.random.default_rng(0)
    problem, terms, features, targets, is_valid = listwise_problem(rng)

    def loss(parameters):
        gates = (problem._gate(name, parameters, 0) for name in "ab")
        scores = sum(g.apply(t, features).astype(float) for g, t in zip(gates, terms, strict=True))
        logits = np.exp(parameters[0]) * np.arcsinh(np.exp(parameters[1]) * scores)
        return np.log((np.exp(logits) * is_valid).sum(axis=1)).sum() - (logits * targets).sum()

    at = problem._prior + rng.normal(0, 0.1, len(problem._prior))
    found, gradient, _ = problem._measure(at, ["a", "b"])
    assert found == pytest.approx(loss(at), rel=1e-4)
    steps = 1e-3 * np.eye(len(at))
    assert_allclose(
        gradient, [(loss(at + s) - loss(at - s)) / 2e-3 for s in steps], atol=0.2, rtol=0.01
    )


def test_the_listwise_fit_finds_the_true_gate_and_drops_noise():
    problem = listwise_problem(np.random.default_rng(0), n_users=5000)[0]
    gates = problem.gates(optional="ab")
    assert list(gates) == ["a"]
    assert_allclose(gates["a"].slopes, [0.5, 0], atol=0.06)
    assert_array_equal(np.abs(gates["a"].weights / gates["a"].weights[0, 0]) < 0.1, [[False, True]])
