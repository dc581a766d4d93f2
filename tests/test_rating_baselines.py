"""What makes each rating baseline that method."""

import numpy as np
import pytest
import surprise
from numpy.testing import assert_allclose, assert_array_equal
from quick import quick
from scipy.sparse import csr_array

from adaerror_surprise import Ratings, synthetic_ratings
from adaerror_surprise.baselines import BPMF, DFC, ERMMA, GSMF, LLORMA, RSVD, SMA, WEMAREC, ItemKNN
from adaerror_surprise.baselines.bpmf import draw_prior
from adaerror_surprise.baselines.coclustering import cocluster
from adaerror_surprise.learners.fit import Fit
from adaerror_surprise.learners.ratings.learner import RatingLearner
from adaerror_surprise.learners.ratings.steps import Optimizer
from adaerror_surprise.metrics import evaluate
from adaerror_surprise.models import Biases, Draws, LocalFactors
from adaerror_surprise.threads import Threads


def rmse(model, test):
    return evaluate(model, test, "rmse")["rmse"]


@pytest.mark.parametrize("kind", [BPMF, DFC, ERMMA, GSMF, ItemKNN, LLORMA, SMA, WEMAREC])
def test_defaults_beat_the_biases(kind):
    data = synthetic_ratings(40_000, 400, 300)
    train, test = data.take(np.arange(4000, 40_000)), data.take(np.arange(4000))
    biases = surprise.BaselineOnly(verbose=False).fit(train.to_trainset())
    assert rmse(kind(random_state=0).fit(train), test) < 0.98 * rmse(biases, test)


@pytest.mark.parametrize("name", ["BPMF", "DFC", "GSMF", "ItemKNN", "LLORMA", "WEMAREC"])
def test_the_rating_scale_does_not_matter(name, split):
    train, (users, items, _) = split[0], zip(*split[1], strict=True)
    scaled = train.with_values(train.values * 64)
    small, large = (quick(name, random_state=0).fit(data) for data in (train, scaled))
    assert_allclose(large.predict_many(users, items) / 64, small.predict_many(users, items), 1e-3)


def test_bpmf_deviations_are_calibrated(split):
    model = BPMF(10, 80, random_state=0).fit(split[0])
    users, items, truths = zip(*split[1], strict=True)
    deviations = model.predict_std(users, items)
    errors = (truths - model.predict_many(users, items, clip=False)) / deviations
    assert errors.std() == pytest.approx(1, abs=0.06)
    counts = np.bincount(split[0].item_codes)[split[0].items.codes(items)]
    assert (
        deviations[counts < 15].mean() > deviations[counts > 100].mean() > model.model_[Draws].noise
    )
    assert model.predict_std(["new"], ["new"]) > deviations.mean()


def test_bpmf_keeps_and_limits_its_draws(split):
    model = BPMF(3, 20, n_draws=4, noise_std_dev=0.5).fit(split[0])
    assert (model.model_[Draws].count, model.pu.shape[1]) == (4, 4 * 5)
    assert model.model_[Draws].noise == pytest.approx(0.5)
    with pytest.raises(ValueError, match=r"GB.*n_draws"):
        BPMF(1000, 10**6, n_draws=10**6).fit(split[0])


def test_bpmf_prior_draws_centre_on_the_rows():
    rng, covariance = np.random.default_rng(0), np.array([[2, 1], [1, 3]])
    rows = rng.multivariate_normal([4, -1], covariance, 400)
    means, roots = map(np.array, zip(*(draw_prior(rows, rng) for _ in range(600)), strict=True))
    assert_allclose(means.mean(axis=0), rows.mean(axis=0), atol=0.04)
    assert_allclose(np.cov(means.T) * 400, np.cov(rows.T), atol=0.45)
    assert_allclose((roots @ roots.mT).mean(axis=0), np.cov(rows.T), atol=0.12)


@pytest.mark.parametrize("ensemble", [False, True])
def test_dfc_projects_the_blocks(ensemble, split, monkeypatch):
    members, fit = [], DFC._members
    monkeypatch.setattr(DFC, "_members", lambda *args: members.extend(fit(*args)) or members)
    model = DFC(4, 5, n_blocks=3, ensemble=ensemble).fit(split[0])
    assert_array_equal(sum(qi.any(axis=1) for _, qi in members), 1)
    joined = sum(pu @ qi.T for pu, qi in members)
    projections = [pu @ np.linalg.lstsq(pu, joined)[0] for pu, _ in members[: 3 if ensemble else 1]]
    assert_allclose(model.pu @ model.qi.T, np.mean(projections, axis=0), atol=1e-3)


def test_llorma_is_a_kernel_mean_of_local_models(split, monkeypatch):
    members, fit = [], LLORMA._members
    monkeypatch.setattr(LLORMA, "_members", lambda *args: members.extend(fit(*args)) or members)
    model = LLORMA(4, 5, n_anchors=3, bandwidth=0.6, random_state=0).fit(split[0])
    part = model.model_[LocalFactors]
    assert_allclose(part.kernels.pu.max(axis=0), 0.75, atol=1e-4)
    weights = np.einsum("ut,it->tui", part.kernels.pu, part.kernels.qi)
    total, reached = weights.sum(axis=0), weights.sum(axis=0) > 1e-4
    local = np.array([pu @ qi.T for pu, qi in members])
    users, items = np.indices(split[0].shape, np.int32)
    found = part.pair_scores(users.ravel(), items.ravel()).reshape(total.shape)
    assert 0 < reached.mean() < 1
    assert_allclose(
        found[reached], (weights * local).sum(axis=0)[reached] / total[reached], atol=1e-4
    )
    assert not found[total == 0].any()


def test_gsmf_lowers_its_objective_and_switches_factors_off(split):
    free, sparse = (
        GSMF(12, 40, 3, group_penalty=penalty, random_state=0).fit(split[0]) for penalty in (0, 25)
    )
    assert (np.diff(sparse.history_["train_loss"]) < 1e-6).all()
    assert (np.abs(free.qi) < 1e-4).mean() < 0.01
    assert 0.2 < (np.abs(sparse.qi) < 1e-4).mean() < 1


@pytest.mark.parametrize("i_divergence", [False, True])
@pytest.mark.parametrize("own_means", [False, True])
def test_coclustering_finds_planted_blocks(i_divergence, own_means):
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(2, size=90), rng.integers(2, size=70)
    ratings = np.array([[4.5, 2], [1.5, 3]])[rows][:, columns] + rng.uniform(-0.5, 0.5, (90, 70))
    if own_means:  # Levels that would mislead the block means.
        levels = rng.uniform(0.3, 3, (90, 1))
        ratings = ratings * levels if i_divergence else ratings + 5 * levels
    observed = csr_array(ratings * (rng.random((90, 70)) < 0.6))
    labels = cocluster(observed, (2, 2), i_divergence, own_means, rng)
    for found, planted in zip(labels, (rows, columns), strict=True):
        assert (found == planted).mean() in (0, 1)


def test_wemarec_leans_towards_a_users_usual_ratings(split):
    users, items, _ = zip(*split[1], strict=True)
    plain, leaning = (
        WEMAREC(8, 8, user_weight=weight, item_weight=0, random_state=0).fit(split[0])
        for weight in (0, 1000)
    )
    assert plain.history_["member"].nunique() == 4 * 4 + 4 * 6
    means = split[0].to_frame().groupby("user")["rating"].mean()[list(users)].to_numpy()
    gaps = [np.abs(model.predict_many(users, items) - means).mean() for model in (plain, leaning)]
    assert gaps[1] < gaps[0]


def test_wemarec_takes_continuous_and_negative_ratings(split):
    values = split[0].values - 3 + np.random.default_rng(0).normal(0, 0.1, len(split[0]))
    train = split[0].with_values(values)
    assert rmse(WEMAREC(8, 8).fit(train), train) < 0.8 * values.std()


def test_sma_weighs_hard_ratings_more(split):
    train, rng = split[0], np.random.default_rng(0)
    model = SMA(8, 10, n_subsets=1, easy_share=1, random_state=0)
    fit = Fit(train, rng, Threads(1))
    sgd = RatingLearner(fit, model, Optimizer("sgd")).sgd
    weights = sgd.schedule.unsort(model._weigher(fit)(sgd, 0))
    errors, hard = sgd.schedule.unsort(sgd.errors(slice(None))), weights > weights.min()
    whole, subset = (np.sqrt(np.mean(part**2)) for part in (errors, errors[hard]))
    assert_allclose(np.unique(weights), [1 / whole, 1 / whole + 1 / (2 * subset)], rtol=1e-4)
    fitted = RSVD(8, 10, reg_all=0.12).fit(train)
    misses = np.abs(
        train.values - fitted.model_.blend.pair_scores(train.user_codes, train.item_codes)
    )
    assert misses[hard].mean() > 2 * misses[~hard].mean()


@pytest.mark.parametrize("limit", [{"shrink_share": 0}, {"shrink_factor": 1}], ids=str)
def test_ermma_without_shrinking_is_rsvd(limit, split):
    shared = {"n_factors": 8, "n_epochs": 5, "reg_all": 0.05, "random_state": 0}
    assert_array_equal(ERMMA(**shared, **limit).fit(split[0]).pu, RSVD(**shared).fit(split[0]).pu)


def test_ermma_shrinking_everything_is_a_smaller_step(split):
    shrunk = ERMMA(
        8, 5, lr_all=0.01, reg_all=0.05, shrink_share=1, shrink_factor=0.5, random_state=0
    )
    plain = RSVD(8, 5, lr_all=0.005, reg_all=0.1, random_state=0)
    assert_allclose(shrunk.fit(split[0]).pu, plain.fit(split[0]).pu, atol=1e-4)


@pytest.mark.usefixtures("instruction_set")
def test_item_knn_agrees_with_surprise(split):
    ours = ItemKNN(10, shrinkage=20).fit(split[0])
    options = {"name": "pearson_baseline", "user_based": False, "shrinkage": 20}
    theirs = surprise.KNNBaseline(10, sim_options=options, verbose=False)
    biases = ours.bu + ours.model_[Biases].level - split[0].mean, ours.bi
    theirs.compute_baselines = lambda: biases
    expected = [prediction.est for prediction in theirs.fit(split[0].to_trainset()).test(split[1])]
    assert_allclose([prediction.est for prediction in ours.test(split[1])], expected, atol=1e-4)


def test_item_knn_cosine_is_over_shared_users():
    data = Ratings.from_arrays(list("aaabbcc"), list("xyzxyxz"), [5, 3, 1, 2, 4, 1, 3])
    model = ItemKNN(1, similarity="cosine").fit(data)
    assert model.sim[0, 1] == pytest.approx((5 * 3 + 2 * 4) / np.hypot(5, 2) / np.hypot(3, 4))
    # y and z share one user, so y is z's nearest, and b's deviation on it is +1.
    assert model.predict("b", "z").est == pytest.approx(3 + 1)


@pytest.mark.parametrize(("ties", "expected"), [("first", 5), ("lowest", 1)])
def test_item_knn_ties(ties, expected):
    data = Ratings.from_arrays(list("aaabb"), list("xyzxy"), [4, 2, 3, 5, 1])
    assert ItemKNN(1, similarity="cosine", ties=ties).fit(data).predict(
        "b", "z"
    ).est == pytest.approx(expected)
