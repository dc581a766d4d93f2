import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, MultiTaskLasso
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from adaerror_surprise import DivergenceError
from adaerror_surprise.cold_start import LassoNet

torch = pytest.importorskip("torch")

from adaerror_surprise.cold_start.network import Network  # noqa: E402

QUICK = {"hidden_layer_sizes": (16,), "path_multiplier": 1.2, "random_state": 0, "n_jobs": 1}


@pytest.mark.parametrize("hidden", [(5,), (4, 6)])
def test_the_slopes_are_autograds(hidden):
    generator = torch.Generator().manual_seed(0)
    network, inputs = Network(7, hidden, 3, generator), torch.randn(20, 7, generator=generator)
    skip, *layers = parts = [torch.tensor(part, requires_grad=True) for part in network.arrays()]
    values = inputs @ layers[0] + layers[1]
    for weights, biases in zip(layers[2::2], layers[3::2], strict=True):
        values = values.relu() @ weights + biases
    expected = values + inputs @ skip
    (expected.square().sum() / 2).backward()
    assert_allclose(network.forward(inputs), expected.detach(), atol=1e-5)
    network.backward(inputs)
    slopes = [part.grad for part in parts]
    assert_allclose(network.entry.grad, torch.hstack(slopes[:2]), atol=1e-4)
    assert_allclose(network.weights[1].grad, torch.cat([s.ravel() for s in slopes[2:]]), atol=1e-4)


def test_without_a_hierarchy_it_is_a_group_lasso():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 6))
    y = X[:, :2] @ rng.normal(size=(2, 3)) + rng.normal(0, 0.1, (200, 3))
    exact = {"max_iter": (300, 3000), "n_iter_no_change": (300, 3000), "validation_fraction": 0}
    model = LassoNet(2, M=0, lambdas=[2.0], standardize=False, **exact, **QUICK).fit(X, y)
    # Momentum makes a slope count ten times, and the loss is a mean over three outputs.
    expected = MultiTaskLasso(2.0 / 10 * 3 / 2).fit(X, y)
    assert_allclose(model.predict(X), expected.predict(X), atol=0.01)
    assert model.feature_importances_.tolist() == [np.inf] * 2 + [2.0] * 4


def test_planted_features_are_found_even_if_only_nonlinear():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 15))
    y = X[:, 0] + 2 * np.abs(X[:, 1]) + 1.5 * X[:, 2] * X[:, 3] + rng.normal(0, 0.2, 900)
    X, y = X * rng.lognormal(0, 3, 15) + 100, 1000 * y
    model = LassoNet(4, **QUICK | {"hidden_layer_sizes": (50,)}).fit(X[:700], y[:700])
    assert model.get_support(indices=True).tolist() == [0, 1, 2, 3]
    assert (np.diff(model.path_["n_features"]) <= 0).all()
    assert model.path_["n_features"].iloc[-1] == 0
    best = LassoNet(**QUICK | {"hidden_layer_sizes": (50,)}).fit(X[:700], y[:700])
    assert best.score(X[700:], y[700:]) > 0.8
    pipeline = make_pipeline(LassoNet(2, **QUICK), LinearRegression()).fit(
        X, X[:, 5] / X[:, 5].std()
    )
    assert pipeline[-1].n_features_in_ == 2


def test_reusing_slopes_keeps_the_path(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12))
    y = X @ np.geomspace(0.05, 2, 12) + np.abs(X[:, 0])
    quick = LassoNet(**QUICK).fit(X, y)
    monkeypatch.setattr("adaerror_surprise.cold_start.path._MOST_REUSES", 1)
    exact = LassoNet(**QUICK).fit(X, y)
    assert_allclose(quick.feature_importances_, exact.feature_importances_, rtol=0.21)


@pytest.fixture(scope="module")
def low_rank():
    rng = np.random.default_rng(0)
    return rng.normal(size=(300, 2)) @ rng.normal(size=(2, 12)) + rng.normal(size=12)


def test_few_columns_reconstruct_a_low_rank_matrix(low_rank):
    model = LassoNet(**QUICK).fit(low_rank)
    assert model._basis.shape == (2, 12)
    assert_allclose(model.predict(low_rank), low_rank, atol=0.2)


def test_imputation_improves_on_row_means(low_rank):
    missing = np.random.default_rng(1).random(low_rank.shape) < 0.15
    gaps = np.where(missing, np.nan, low_rank)
    completed = LassoNet(6, **QUICK).fit(gaps).completed_
    start = np.where(missing, np.nanmean(gaps, axis=1, keepdims=True), gaps)
    assert (completed[~missing] == low_rank[~missing]).all()
    assert np.std(completed - low_rank) < 0.8 * np.std(start - low_rank)


def test_bad_input_is_named(low_rank):
    for name in LassoNet().get_params().keys() - {"verbose"}:
        with pytest.raises(ValueError, match=name):
            LassoNet(**{name: "nonsense"}).fit(low_rank)
    with pytest.raises(ValueError, match="limit"):
        LassoNet().fit(np.zeros((2, 20_000)))
    with pytest.raises(DivergenceError, match="standardize"):
        LassoNet(standardize=False, **QUICK).fit(1e4 * low_rank)


@parametrize_with_checks([LassoNet(max_iter=(60, 5), learning_rate=0.01, **QUICK)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
