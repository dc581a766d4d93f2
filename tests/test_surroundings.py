"""Fits and lists in the processes, threads and settings that callers have."""

import os
import subprocess
import sys
import textwrap

import joblib
import numpy as np
import pytest
import sklearn
from quick import quick
from sklearn.pipeline import make_pipeline

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, synthetic_ratings
from adaerror_surprise.cold_start import LassoNet
from adaerror_surprise.learners.ratings import constants
from adaerror_surprise.model_selection import cross_validate
from adaerror_surprise.sklearn import AdaErrorRanker


def output_of(script, folder):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=folder).stdout


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It needs fork.")
def test_a_child_forked_while_a_thread_holds_our_locks_can_list(tmp_path):
    script = """
        import os, signal, threading, adaerror_surprise as a
        from adaerror_surprise import threads
        from adaerror_surprise.scoring.catalogue import Catalogue
        model = a.AdaErrorSVD(2, 1).fit(a.synthetic_ratings(900, 50, 60))
        inside, parent, build = threading.Event(), os.getpid(), Catalogue.of
        def stall(*arguments):
            if os.getpid() == parent:
                with threads._SERIAL_BLAS._lock:
                    inside.set()
                    threading.Event().wait()
            return build(*arguments)
        Catalogue.of = stall
        threading.Thread(target=model.recommend_many, daemon=True).start()
        inside.wait()
        if os.fork() == 0:
            signal.alarm(20)
            print(len(model.recommend_many([3])), flush=True)
            os._exit(0)
        os.wait()
    """
    assert output_of(script, tmp_path) == "10\n"


def test_a_thread_may_load_and_fit_after_the_main_one_has_ended(ratings, tmp_path):
    ratings.to_frame().to_csv(tmp_path / "r.csv", index=False)
    script = """
        import threading, adaerror_surprise as a
        def work():
            threading.main_thread().join()
            print(len(a.AdaErrorSVD(2, 2, n_jobs=2).fit(a.Ratings.from_file("r.csv")).recommend(3)))
        threading.Thread(target=work).start()
    """
    assert output_of(script, tmp_path) == "10\n"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_joblibs_multiprocessing(ratings):
    def scores(n_jobs):
        model = AdaErrorSVD(2, 2, random_state=0)
        return cross_validate(model, ratings, cv=2, n_jobs=n_jobs, random_state=0)["test_rmse"]

    with joblib.parallel_config("multiprocessing"):
        assert scores(2).tolist() == scores(1).tolist()


def test_a_pipeline_that_routes_metadata(ratings):
    X = ratings.to_frame()[["user", "item"]]
    pipeline = make_pipeline(AdaErrorRanker(4, 2)).fit(X[:9000])
    with sklearn.config_context(enable_metadata_routing=True):
        assert pipeline.score(X[9000:]) == pipeline[0].score(X[9000:]) > 0


def test_pytorchs_settings_change_neither_bivaecf_nor_lassonet(ratings):
    torch = pytest.importorskip("torch")
    X = np.random.default_rng(0).normal(size=(40, 3))

    def results():
        network = LassoNet(lambdas=[0.1], max_iter=(3, 3), random_state=0).fit(X, X[:, 0])
        return quick("BiVAECF", random_state=0).fit(ratings).recommend(3), list(network.predict(X))

    expected = results()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            assert results() == expected
            assert (torch.get_default_dtype(), torch.is_grad_enabled()) == (torch.float64, False)
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("kind", [AdaErrorSVD, AdaErrorTopN])
def test_far_more_factors_than_data_need_no_large_decomposition(kind, monkeypatch):
    sizes, eigh = [0], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: sizes.append(len(matrix)) or eigh(matrix))
    model = kind(5000, random_state=0).fit(synthetic_ratings(1500, 100, 80))
    assert len(model.recommend_for({3: 5})) == 10
    assert max(sizes) <= 100


def test_samples_tune_the_penalty_as_their_covariance_does(monkeypatch):
    data = synthetic_ratings(1500, 100, 80)
    penalties = [AdaErrorSVD(600, random_state=0).fit(data).history_["penalty"]]
    monkeypatch.setattr(constants, "MOST_AXES", 599)
    penalties.append(AdaErrorSVD(600, random_state=0).fit(data).history_["penalty"])
    assert penalties[0].nunique() > 1
    np.testing.assert_allclose(*penalties, rtol=1e-3)
