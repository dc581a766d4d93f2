"""The driver, the threads and the pieces that learn the defaults."""

import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info

from adaerror_surprise import DivergenceError
from adaerror_surprise.engine.driver import run_epochs
from adaerror_surprise.engine.holdout import hold_out
from adaerror_surprise.engine.learner import Learner, Stopping
from adaerror_surprise.engine.schedule import build_schedule
from adaerror_surprise.engine.sgd import Side
from adaerror_surprise.learners.ratings.biases import Pattern, fit_baseline, leading_factors
from adaerror_surprise.learners.ratings.priors import Priors
from adaerror_surprise.threads import Threads, thread_count


class ScriptedLearner(Learner):
    loss_name, runaway_loss = "loss", 100

    def __init__(self, losses, n_final=0):
        self.losses, self.n_final, self.position = losses, n_final, np.zeros(1, int)

    def search_epoch(self):
        self.position += 1
        return {"loss": self.held_out_loss()}

    def held_out_loss(self):
        return self.losses[self.position[0] - 1]

    def state(self):
        return [self.position]

    def start_final(self, n_search_epochs):
        self.final_started_from = n_search_epochs, self.position[0]
        return self.n_final

    def final_epoch(self, share_done):
        return {"loss": share_done}

    def fitted(self):
        return self.position


def run(learner, stopping, callback=None):
    learner.stopping = stopping
    return run_epochs(learner, callback)


def test_early_stopping_goes_back_to_the_best_epoch():
    learner = ScriptedLearner([5, 4, 3, 3.5, 3.2, 1], n_final=2)
    history = run(learner, Stopping(6, patience=2))
    assert learner.final_started_from == (3, 3)
    assert history["loss"].tolist() == [5, 4, 3, 3.5, 3.2, 0, 0.5]
    assert history["phase"].tolist() == ["search"] * 5 + ["final"] * 2


def test_epochs_before_the_least_cannot_be_the_best():
    learner = ScriptedLearner([1, 5, 4, 6, 7])
    run(learner, Stopping(5, patience=2, least_epochs=2))
    assert learner.position == 3


def test_the_search_ends_when_the_training_loss_stalls():
    learner = ScriptedLearner([5, 4, 3.95, 1])
    assert len(run(learner, Stopping(4, tol=0.1))) == 3


def test_a_callback_stops_the_fit_at_the_best_state():
    learner = ScriptedLearner([5, 3, 4, 1], n_final=2)
    history = run(learner, Stopping(4, patience=9), lambda row: row["epoch"] == 3)
    assert (len(history), learner.position) == (3, 2)


@pytest.mark.parametrize("loss", [np.nan, np.inf, 1e3])
def test_divergence_names_its_epoch(loss):
    with pytest.raises(DivergenceError, match=r"epoch 2\. Lower lr_all"):
        run(ScriptedLearner([1, loss]), Stopping(2))


def test_the_baseline_recovers_planted_variances():
    rng = np.random.default_rng(0)
    users, items = rng.integers(2000, size=60_000), rng.integers(1000, size=60_000)
    targets = 0.3 + rng.normal(0, 0.5, 2000)[users] + rng.normal(0, 0.25, 1000)[items]
    targets += rng.normal(0, 1, 60_000)
    kept = rng.random(60_000) < 0.9
    pattern = Pattern(np.int32([users, items]), (2000, 1000), np.flatnonzero(~kept))
    baseline = fit_baseline(pattern, np.where(kept, targets, 99))
    assert baseline.noise == pytest.approx(1, rel=0.02)
    assert baseline.offset == pytest.approx(0.3, abs=0.05)
    assert_allclose(baseline.penalties, [4, 16], rtol=0.15)


def test_leading_factors_find_structure_and_little_in_noise():
    rng = np.random.default_rng(0)
    pattern = Pattern(
        tuple(np.array(np.nonzero(rng.random((300, 200)) < 0.3), np.int32)), (300, 200)
    )
    truth, noise = (
        np.outer(rng.normal(size=300), rng.normal(size=200)),
        rng.normal(size=len(pattern.rows[0])),
    )
    p, q = leading_factors(pattern, truth[pattern.rows] + noise, 4, rng)
    assert np.corrcoef((p @ q.T).ravel(), truth.ravel())[0, 1] > 0.9
    p_noise, q_noise = leading_factors(pattern, noise, 4, rng)
    assert (p_noise @ q_noise.T).std() < 0.2 * (p @ q.T).std()


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(("side", "k"), [(0, 0), (0, 70), (1, 16)])
def test_the_priors_converge_to_the_ridge_regression(instruction_set, side, k):
    rng = np.random.default_rng(0)
    schedule = build_schedule(
        *np.int32(np.nonzero(rng.random((40, 25)) < 0.3)), (40, 25), rng, Threads(1)
    )
    matrix = np.zeros((schedule.shape[side], schedule.shape[1 - side]))
    matrix[schedule.rows[side], schedule.rows[1 - side]] = 1
    own, target = Side(len(matrix), k), rng.standard_normal((len(matrix), k + 1))
    own.factors[:, :k], own.rows["bias"] = target[:, :k], target[:, k]
    priors = Priors(schedule, side, own, Threads(1))
    for _ in range(200):
        priors.refresh(biased=True)
    features = matrix * priors.effect_scales * priors.inverse_roots
    weighted = (features / priors.inverse_roots**2).T
    exact = np.linalg.solve(weighted @ features + 1.5 * np.eye(len(weighted)), weighted @ target)
    assert_allclose(priors.shares(np.arange(len(exact))), exact, atol=1e-3)
    assert_allclose(np.c_[own.priors[:, :k], own.rows["bias_prior"]], features @ exact, atol=1e-3)


def test_a_repeated_pair_is_held_out_whole():
    rng = np.random.default_rng(0)
    users, items = (np.tile(rng.integers(500, size=10_000), 2) for _ in range(2))
    held = hold_out(users, items, (500, 500), 0.2, rng)
    assert len(held) == pytest.approx(4000, rel=0.1)
    assert set(held[held < 10_000]) == set(held[held >= 10_000] - 10_000)


def test_a_helper_threads_error_reaches_the_caller():
    both_started = threading.Barrier(2, timeout=30)

    def work(_):
        both_started.wait()
        if threading.current_thread() is not threading.main_thread():
            raise KeyError("from the helper")

    with Threads(2) as threads, pytest.raises(KeyError, match="helper"):
        threads.each(work, range(2))


def is_ours(library):
    return library["user_api"] == "blas" and "faiss" not in library["filepath"]


def test_blas_gets_its_threads_back_after_overlapping_pools():
    before = threadpool_info()
    first, second = Threads(1).__enter__(), Threads(1).__enter__()
    first.__exit__()
    assert {lib["num_threads"] for lib in threadpool_info() if is_ours(lib)} == {1}
    second.__exit__()
    assert threadpool_info() == before


def test_any_thread_may_hold_and_release_blas():
    before = threadpool_info()
    with Threads(1):
        pass
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(Threads(1).__enter__).result()
        assert {lib["num_threads"] for lib in threadpool_info() if is_ours(lib)} == {1}
        held.__exit__()
        assert threadpool_info() == before


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib_workers_share_the_cores(backend, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = joblib.cpu_count()
    assert thread_count(None) == thread_count(-1) == cores
    counts = joblib.Parallel(2, backend)(joblib.delayed(thread_count)(None) for _ in range(2))
    assert max(counts) <= max(cores // 2, 1)
