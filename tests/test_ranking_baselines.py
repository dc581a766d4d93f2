"""What makes each ranking baseline that method."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quick import quick
from scipy.special import expit
from sklearn.linear_model import ElasticNet

from adaerror_surprise import DivergenceError, Ratings, kernels, synthetic_ratings
from adaerror_surprise.baselines import BPR, EASE, SLIM, WRMF, ItemKNN, Popular
from adaerror_surprise.kernels import sampling
from adaerror_surprise.metrics import ndcg_at

LEARNERS = ["AoBPR", "BPR", "BiVAECF", "EASE", "SLIM", "WRMF"]


@pytest.fixture(scope="module")
def liked(split):
    return (split[0].to_sparse().toarray() > 0).astype(float)


@pytest.mark.parametrize("name", LEARNERS)
def test_defaults_beat_popularity(name):
    data = synthetic_ratings(12_000, 600, 300)
    train, test = data.take(np.arange(2000, 12_000)), data.take(np.arange(2000))
    model = type(quick(name))(random_state=0).fit(train)
    assert ndcg_at(model, test) > 1.2 * ndcg_at(Popular().fit(train), test)


@pytest.mark.parametrize("name", [*LEARNERS, "Popular"])
def test_rows_below_the_threshold_are_seen_but_not_liked(name):
    users, items = np.indices((20, 3)).reshape(2, -1)
    rows = [*zip(users, items, np.where(items == 2, 1, 5), strict=True), (20, 0, 5), (20, 3, 1)]
    long = {"n_epochs": 100} if hasattr(quick(name), "n_epochs") else {}
    listed = quick(name, threshold=4, random_state=0, **long).fit(rows).recommend(20)
    assert [item for item, _ in listed] == [1, 2]


@pytest.mark.usefixtures("instruction_set")
def test_wrmf_solves_the_weighted_normal_equations(split, liked):
    model = WRMF(6, 60, 5.0, alpha=3, random_state=0).fit(split[0])
    confidences, pu, qi = 1 + 3 * liked, model.pu.astype(float), model.qi.astype(float)
    for item in range(0, len(qi), 20):
        weighted = pu.T * confidences[:, item]
        expected = np.linalg.solve(weighted @ pu + 5 * np.eye(6), weighted @ liked[:, item])
        assert_allclose(qi[item], expected, atol=1e-3)
    objective = np.sum(confidences * (liked - pu @ qi.T) ** 2) + 5 * (np.sum(pu**2) + np.sum(qi**2))
    losses = model.history_["train_loss"]
    assert losses.iloc[-1] == pytest.approx(objective / liked.sum(), rel=1e-4)
    assert (np.diff(losses) < 1e-5).all()


@pytest.mark.parametrize(
    "model", [WRMF(6, 60, random_state=0), EASE(), SLIM(), Popular()], ids=repr
)
def test_a_newcomer_is_served_like_a_trained_user(model, split):
    history = [item for user, item, _ in split[0] if user == 3]
    expected = dict(model.fit(split[0]).recommend(3, 5))
    assert dict(model.recommend_for(history, 5)) == pytest.approx(expected, abs=5e-3)


@pytest.mark.usefixtures("instruction_set")
def test_ease_is_a_ridge_regression_on_the_other_items(split, liked):
    weights = EASE(30).fit(split[0]).weights_
    for item in (0, 70, 150):
        others = np.delete(liked, item, axis=1)
        gram = others.T @ others + 30 * np.eye(others.shape[1])
        expected = np.insert(np.linalg.solve(gram, others.T @ liked[:, item]), item, 0)
        assert_allclose(weights[:, item], expected, atol=1e-5)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(("l1", "l2"), [(2, 10), (0, 2000)])
def test_slim_is_a_positive_elastic_net(l1, l2, split, liked):
    weights = SLIM(l1, l2, 10_000, 1e-7).fit(split[0]).weights_.toarray()
    net = ElasticNet((l1 + l2) / len(liked), l1_ratio=(l1 or 1e-9) / (l1 + l2), positive=True)
    net.set_params(fit_intercept=False, tol=1e-10, max_iter=10_000)
    for item in (0, 70, 150):
        expected = net.fit(np.delete(liked, item, axis=1), liked[:, item]).coef_
        assert_allclose(weights[:, item], np.insert(expected, item, 0), atol=1e-5)


@pytest.mark.parametrize("kind", [EASE, SLIM, ItemKNN])
def test_too_many_items_are_refused_before_allocating(kind):
    data = Ratings.from_arrays(np.arange(40_000) % 9, np.arange(40_000), np.arange(40_000) % 5 + 1)
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"6 GB.*30,000 items"):
        kind().fit(data)
    assert tracemalloc.get_traced_memory()[1] < 50e6
    tracemalloc.stop()


@pytest.mark.parametrize("kind", [EASE, SLIM, ItemKNN])
def test_a_model_that_needs_its_rows_cannot_drop_them(kind, split, tmp_path):
    with pytest.raises(ValueError, match="serving_only"):
        kind().fit(split[0]).save(tmp_path / "model", serving_only=True)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(("k", "biased"), [(1, False), (16, True), (37, True)])
def test_the_bpr_kernel_follows_its_equations(k, biased):
    rng = np.random.default_rng(k)
    pu, qi = (rng.normal(0, 0.5, (n, k + biased)) for n in (6, 30))
    pu[:, k:] = 1
    ours = kernels.padded(pu), kernels.padded(qi)
    batches = [
        (user, rng.integers(15, size=size), rng.integers(15, 30, size=size))
        for user, size in [(0, 8), (0, 3), (4, 1), (2, 8), (0, 5)]
    ]
    triples = np.vstack([np.column_stack(np.broadcast_arrays(*batch)) for batch in batches])
    loss = kernels.vectorised.step_triples(triples.astype(np.int32), *ours, k, 0.1, 0.2, biased)
    for user, liked, others in batches:
        gaps, move = (qi[liked] - qi[others]) @ pu[user], 0
        loss -= np.logaddexp(0, -gaps).sum()
        for i, j, gain in zip(liked, others, 0.1 * expit(-gaps), strict=True):
            move += gain * (qi[i] - qi[j])
            qi[i], qi[j] = 0.98 * qi[i] + gain * pu[user], 0.98 * qi[j] - gain * pu[user]
        pu[user, :k] = (0.98 ** len(gaps) * pu[user] + move)[:k]
    assert loss == pytest.approx(0, abs=1e-3)
    for found, expected in zip(ours, (pu, qi), strict=True):
        assert_allclose(found[:, : k + biased], expected, atol=1e-5)


def negatives(adaptive=None):
    """The shares drawn for 20,000 users who have items 0 and 9, from the pool of items 0 to 5."""
    users = np.arange(20_000, dtype=np.int32)
    indptr, indices = 2 * np.arange(20_001, dtype=np.int32), np.tile(np.int32([0, 9]), 20_000)
    places = np.minimum(np.arange(10, dtype=np.int32), 6)
    triples = sampling.draw_triples(indptr, indices, users, places, 6, 1, adaptive)
    assert len(np.unique(triples[:, 0])) == len(triples) > 19_900
    assert_array_equal(triples[:, 1], 0)
    return np.bincount(triples[:, 2], minlength=6) / len(triples)


def test_uniform_negatives():
    assert_allclose(negatives(), [0, *[0.2] * 5], atol=0.01)


def test_adaptive_negatives_follow_rank_and_factor():
    orders = np.int32([[5, 4, 3, 2, 1, 0], [1, 0, 2, 4, 5, 3]])
    pu, by_rank = np.tile(np.float32([1, -0.5]), (20_000, 1)), np.exp(-np.arange(6) / 1.5)
    expected = np.zeros(6)
    expected[orders[0]] += 1 * 1 * by_rank
    expected[orders[1, ::-1]] += 0.5 * 4 * by_rank
    expected[0] = 0
    shares = negatives((pu, orders, np.float32([1, 4]), 1.5))
    assert_allclose(shares, expected / expected.sum(), atol=0.01)


def test_bpr_reports_divergence(split):
    with pytest.raises(DivergenceError, match="lr_all"):
        BPR(lr_all=1e4, reg_all=0).fit(split[0])


@pytest.mark.parametrize("likelihood", ["poisson", "bernoulli", "gaussian"])
def test_bivaecf_slopes_are_autograds(likelihood):
    torch = pytest.importorskip("torch")
    from adaerror_surprise.baselines.bivae_learner import cell_losses

    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(7, 9, generator=generator, requires_grad=True)
    x, means = (torch.rand(7, 9, generator=generator) < 0.3).float(), logits.sigmoid()
    expected = -{
        "poisson": x * means.log() - means,
        "bernoulli": x * means.log() + (1 - x) * (1 - means).log(),
        "gaussian": -((x - means) ** 2),
    }[likelihood].sum()
    expected.backward()
    loss, slopes = cell_losses(logits.detach(), x.ravel().nonzero().ravel(), likelihood)
    assert_allclose(loss, expected.detach(), rtol=1e-5)
    assert_allclose(slopes, logits.grad, atol=1e-5)


def test_without_pytorch_only_fitting_bivaecf_fails():
    script = (
        "import sys, adaerror_surprise as a; assert 'torch' not in sys.modules;"
        "sys.modules['torch'] = None; a.baselines.BiVAECF().fit([(1, 1, 1)])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "install the `neural` extra" in result.stderr
