"""device="cuda". All but the first tests need a GPU, and skip without one."""

import importlib.util
import pickle
from functools import partial

import logs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import PlainSgd, sets_of
from test_kernels import STEPS, random_problem

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, DivergenceError, baselines, load
from adaerror_surprise.cold_start import LassoNet
from adaerror_surprise.engine.backends import device_or_cpu
from adaerror_surprise.engine.device import CPU
from adaerror_surprise.metrics import evaluate
from adaerror_surprise.placement import on_host
from adaerror_surprise.scoring.limits import Limits, select_best
from adaerror_surprise.serving import lists
from adaerror_surprise.serving.device_lists import lists_on
from adaerror_surprise.sklearn import AdaErrorRegressor
from adaerror_surprise.threads import Threads

pytestmark = pytest.mark.filterwarnings("ignore:.*rows repeat a")
HAS_GPU = device_or_cpu("cuda") is not CPU
on_gpu = partial(dict, device="cuda", random_state=0)


@pytest.fixture
def gpu():
    if not HAS_GPU:
        pytest.skip("It needs CuPy and a GPU.")
    with device_or_cpu("cuda") as device:
        yield device


@pytest.fixture
def torch_gpu():
    if not (
        importlib.util.find_spec("torch") and importlib.import_module("torch").cuda.is_available()
    ):
        pytest.skip("It needs PyTorch and a GPU.")


@pytest.mark.skipif(HAS_GPU, reason="There is a GPU.")
@pytest.mark.parametrize("kind", [AdaErrorSVD, AdaErrorTopN])
def test_without_a_gpu_a_fit_is_refused_but_a_fitted_model_works(kind, ratings, tmp_path):
    model = kind(8, random_state=0).fit(ratings)
    expected = model.recommend_many()
    with pytest.raises((ImportError, OSError), match=r"device='cuda' .*GPU.*device='cpu'"):
        model.set_params(device="cuda").fit(ratings)
    model.save(tmp_path / "m")
    pd.testing.assert_frame_equal(load(tmp_path / "m").recommend_many(), expected)
    assert model.partial_fit(ratings.to_frame().assign(user=lambda rows: rows["user"] + 1_000))
    with pytest.raises(ValueError, match="device must be"):
        kind(device="gpu").fit(ratings)
    with pytest.raises(ValueError, match="device must be"):
        model.set_params(device="gpu").recommend_many()


def test_without_a_gpu_lassonet_and_bivae_are_refused(ratings):
    if pytest.importorskip("torch").cuda.is_available():
        pytest.skip("There is a GPU.")
    for model, data in ((baselines.BiVAECF(), ratings), (LassoNet(), np.eye(5))):
        with pytest.raises(OSError, match="needs an NVIDIA GPU"):
            model.set_params(device="cuda").fit(data)


@pytest.mark.parametrize("shape", [(60, 45), (9, 70)])
@pytest.mark.parametrize(
    ("step", "n_factors", "full", "loss"),
    [
        *((step, 37, True, "squared") for step in STEPS[:3]),
        (STEPS[1], 0, True, "squared"),
        (STEPS[1], 150, False, "squared"),
        *((STEPS[1], 20, False, loss) for loss in ("exponential", "logistic", "hinge")),
    ],
)
def test_one_warps_epoch_equals_its_entries_in_turn(gpu, shape, step, n_factors, full, loss):
    sgd = random_problem(n_factors, full, shape, device=gpu)
    sgd.loss, sgd.targets = loss, sgd.targets if loss == "squared" else np.sign(sgd.targets)
    oracle, gpu.n_warps = PlainSgd(sgd), 1
    expected = [oracle.run_epoch(step, [0]) for _ in range(2)]
    sgd.to_device()
    losses = [sgd.run_epoch(step, np.zeros(1), Threads(1)) for _ in range(2)]
    assert losses == pytest.approx(expected, rel=1e-4)
    for side, plain in zip(sgd.sides, (oracle.users, oracle.items), strict=True):
        assert_allclose(on_host(side.factors)[:, :n_factors], plain.values[:, :-1], atol=5e-5)
        assert_allclose(side.rows["bias"], plain.values[:, -1], atol=5e-5)
    assert_allclose(on_host(sgd.accumulators), oracle.accumulators, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("width", [1, 48])
def test_the_sums_over_partners_equal_a_matrix_product(gpu, width):
    schedule = random_problem(1, False, (300, 45), 9_000, gpu).schedule
    np.add.at(matrix := np.zeros(schedule.shape), schedule.rows, 1)
    for side, own in enumerate((matrix, matrix.T)):
        assert_array_equal(schedule.counts[side], own.sum(axis=1))
        source = np.random.default_rng(0).standard_normal((own.shape[1], width), np.float32)
        sums = schedule.sum_partners(side, gpu.put(source), Threads(1))
        assert_allclose(on_host(sums), own @ source, atol=2e-3)


@pytest.mark.parametrize(
    ("n_groups", "share", "length"), [(0, 0, 10), (3, 0.5, 10), (90, 0.02, 300)]
)
def test_the_best_within_limits_are_the_processors(gpu, n_groups, share, length):
    rng = np.random.default_rng(0)
    scores = rng.choice(np.float32([-np.inf, np.nan, -2, -1, -0.0, 0, 1, 2.5]), (150, 700))
    rows, users = rng.integers(-1, 40, (2, 150), np.int32), np.arange(150)
    sets = [
        sets_of(rng.random((40, 700)) < p, own) for p, own in zip((share, 0.3), rows, strict=True)
    ]
    groups = rng.integers(-1, n_groups, 700, np.int32) if n_groups else None
    limits = Limits(rng.random(700) < 0.2, groups, 2, sets[0] if share else None, sets[1])
    found = lists_on(gpu, lambda some: gpu.put(scores[some]), users, (700, length), limits, None)
    assert_array_equal(found, select_best(scores.copy(), length, limits))


@pytest.mark.parametrize(
    ("make", "measure"),
    [
        (AdaErrorSVD, "rmse"),
        (partial(AdaErrorSVD, 100, 20, lr_all=0.005, reg_all=0.02), "rmse"),
        (partial(AdaErrorSVD.paper, n_factors=20, n_epochs=30), "rmse"),
        (partial(AdaErrorSVD, item_features=pd.DataFrame({"a": np.arange(200) // 17})), "rmse"),
        (partial(AdaErrorTopN, signals="factors"), "ndcg@10"),
        (AdaErrorTopN, "ndcg@10"),
        (
            partial(
                AdaErrorTopN.paper,
                n_factors=8,
                n_epochs=40,
                reg_all=None,
                final_epochs=5,
                validation_fraction=0.1,
            ),
            "ndcg@10",
        ),
    ],
)
def test_a_fit_is_as_good_as_the_processors_and_is_an_ordinary_model(gpu, split, make, measure):
    train, test = split
    models = [
        [make(device=d, random_state=s).fit(train) for s in range(3)] for d in ("cuda", "cpu")
    ]
    ours, theirs = (np.mean([evaluate(m, test, measure)[measure] for m in own]) for own in models)
    assert ours == pytest.approx(theirs, rel=0.01 if measure == "rmse" else 0.06)
    model = models[0][0]
    listed = model.recommend_for({3: 5})  # First, since it fits the ranker, which varies on a GPU.
    assert b"cupy" not in (pickled := pickle.dumps(model))
    assert pickle.loads(pickled).recommend_for({3: 5}) == listed


@pytest.mark.parametrize(
    ("kind", "log", "options"),
    [
        (AdaErrorSVD, None, {}),
        (AdaErrorSVD, None, {"by": "rating", "exclude": {3: range(100)}}),
        (AdaErrorTopN, logs.pairs, {"groups": {n: n % 7 for n in range(600)}, "per_group": 2}),
        (AdaErrorTopN, logs.walks, {"candidates": range(0, 150, 2)}),
        (AdaErrorTopN, logs.habits, {"include_seen": True}),
    ],
)
def test_lists_are_the_processors(gpu, ratings, monkeypatch, kind, log, options):
    calls = []
    monkeypatch.setattr(lists, "lists_on", lambda *given: calls.append(1) or lists_on(*given))
    model, users = kind(16, **on_gpu()).fit(log() if log else ratings), [*range(290), "new"]
    found = model.recommend_many(users, **options)
    expected = model.set_params(device="cpu").recommend_many(users, **options)
    assert len(calls) == 1
    assert_allclose(found["score"], expected["score"], rtol=1e-3, atol=1e-4)
    assert (found["item"] == expected["item"]).mean() > 0.99


def test_odd_data_and_the_other_interfaces(gpu, ratings):
    for rows in (
        [(1, 1, 5)],
        [(1, n, n % 5) for n in range(700)],
        [(n, 1, n % 5) for n in range(700)],
    ):
        assert np.isfinite(AdaErrorSVD(**on_gpu()).fit(rows).predict(1, 1).est)
        assert AdaErrorTopN(**on_gpu()).fit(rows).recommend(1, 1, include_seen=True)
    frame, seen = ratings.to_frame(), []
    watch = {
        "callback": lambda model, record: seen.append(model.predict(3, 7).est) or len(seen) == 3
    }
    assert AdaErrorRegressor(**on_gpu(), **watch).fit(frame[["user", "item"]], frame["rating"])
    assert len(set(seen)) == 3


def test_refusals_come_before_any_work_and_memory_is_given_back(
    gpu, ratings, monkeypatch, tmp_path
):
    with pytest.raises(ValueError, match="no checkpoint"):
        AdaErrorSVD(**on_gpu()).fit(ratings, checkpoint=tmp_path / "state")
    with pytest.raises(DivergenceError):
        AdaErrorSVD(lr_all=50, **on_gpu()).fit(ratings)
    pool = importlib.import_module("cupy").get_default_memory_pool()
    before = pool.used_bytes()
    AdaErrorSVD(**on_gpu()).fit(ratings).recommend_many()
    assert pool.used_bytes() <= before
    monkeypatch.setattr(type(gpu), "free_bytes", lambda self: 10**6)
    with pytest.raises(MemoryError, match=r"needs about .* GB on the GPU"):
        AdaErrorSVD(callback=pytest.fail, **on_gpu()).fit(ratings)


@pytest.mark.parametrize("likelihood", ["poisson", "bernoulli", "gaussian"])
def test_bivae_on_a_gpu(torch_gpu, split, likelihood):
    make = partial(baselines.BiVAECF, 8, 40, 0.01, hidden_layer_sizes=(32,), likelihood=likelihood)
    ours, theirs = (
        evaluate(make(device=d, random_state=0).fit(split[0]), split[1], "ndcg@10")["ndcg@10"]
        for d in ("cuda", "cpu")
    )
    assert ours > 0.85 * theirs


def test_lassonet_on_a_gpu(torch_gpu):
    X = np.random.default_rng(0).normal(size=(400, 8))
    make = partial(LassoNet, 2, hidden_layer_sizes=(16,), path_multiplier=1.3, max_iter=(300, 30))
    model = make(**on_gpu()).fit(X, y := 2 * X[:, 1] - X[:, 5])
    assert model.get_support(indices=True).tolist() == [1, 5]
    assert np.corrcoef(model.predict(X), y)[0, 1] > 0.9
    X[::7, 2] = np.nan
    assert np.isfinite(make(**on_gpu()).fit(X).completed_).all()
