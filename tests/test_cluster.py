"""On a real cluster of two worker processes."""

import copy
import os
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from adaerror_surprise import AdaErrorSVD, DivergenceError, Ratings, load, synthetic_ratings
from adaerror_surprise.metrics import evaluate
from adaerror_surprise.model_selection import GridSearchCV, cross_validate

distributed = pytest.importorskip("distributed")
dd = pytest.importorskip("dask.dataframe")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def parts():
    data = synthetic_ratings(150_000, 2000, 600)
    return data.take(np.arange(100_000)), data.take(np.arange(100_000, 150_000))


@pytest.fixture(scope="module")
def folder(parts, tmp_path_factory):
    dd.from_pandas(parts[0].to_frame(), 5).to_parquet(path := tmp_path_factory.mktemp("ratings"))
    return path


@pytest.fixture(scope="module")
def model(client, folder):
    return AdaErrorSVD(16, random_state=0).fit(folder)


def rmse(model, test):
    return evaluate(model, test, "rmse")["rmse"]


@pytest.mark.parametrize(
    "params", [{}, {"lr_all": 0.005, "reg_all": 0.05, "n_epochs": 20, "biased": False}], ids=str
)
def test_it_is_as_accurate_as_one_machine(params, client, folder, parts):
    alone, spread = (  # On so few ratings, one seed differs from the next by up to 0.5%.
        [AdaErrorSVD(16, random_state=seed, **params).fit(data) for seed in range(3)]
        for data in (parts[0], dd.read_parquet(folder))
    )
    errors = [np.mean([rmse(model, parts[1]) for model in models]) for models in (alone, spread)]
    assert errors[1] == pytest.approx(errors[0], rel=0.003)
    popular = dict(alone[0].recommend("new", 3, by="rating"))
    assert dict(spread[0].recommend("new", 3)) == pytest.approx(popular)
    pairs = [*map(list, zip(*parts[1], strict=True))][:2]
    deviations = [models[0].predict_std(*pairs).mean() for models in (alone, spread)]
    assert deviations[1] == pytest.approx(deviations[0], rel=0.04)


def test_no_process_holds_all_the_ratings(model, client):
    parts = model.model_.remote.data.parts
    sizes = client.gather(client.map(len, parts))
    assert (len(model.data_), sum(sizes)) == (0, 100_000)
    assert max(sizes) < 60_000
    holders = client.who_has(parts)
    assert len({worker for part in parts for worker in holders[part.key]}) == 2
    assert {len(workers) for workers in holders.values()} == {1}


def test_lists_leave_out_the_items_seen_on_the_workers(model, parts, tmp_path):
    model.recommend_many(n=4, exclude=[3], to_parquet=tmp_path / "lists")
    written = pd.read_parquet(tmp_path / "lists")
    assert len(list((tmp_path / "lists").glob("*.parquet"))) == 2
    pd.testing.assert_frame_equal(written, model.recommend_many(n=4, exclude=[3]), atol=1e-5)
    assert written.merge(parts[0].to_frame()).empty
    assert not model.recommend_many(n=4, include_seen=True).merge(parts[0].to_frame()).empty


def test_the_model_leaves_the_cluster_as_serving_only(model, parts, tmp_path):
    model.save(tmp_path / "model")
    for twin in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert rmse(twin, parts[1]) == rmse(model, parts[1])
        assert twin.recommend(3, include_seen=True) == model.recommend(3, include_seen=True)
        with pytest.raises(ValueError, match="serving-only"):
            twin.recommend(3)
        assert copy.copy(model).recommend(3) == model.recommend(3)
        assert twin.recommend_for({3: 5}) == model.recommend_for({3: 5})


def test_small_and_bad_input(client, folder):
    frame = pd.DataFrame({"user": list("aaa"), "item": list("xyx"), "rating": [1, 2, 5]})
    with pytest.warns(UserWarning, match="1 rows repeat"):
        assert AdaErrorSVD().fit(dd.from_pandas(frame, 3)).data_.mean == 3.5
    with pytest.raises(ValueError, match=r"partition 1.*no rating"):
        AdaErrorSVD().fit(dd.from_pandas(frame.assign(rating=[1, None, 2]), 3))
    with pytest.raises(ValueError, match="empty"):
        AdaErrorSVD().fit(dd.from_pandas(frame[:0], 1))
    with pytest.raises(DivergenceError):
        AdaErrorSVD(lr_all=50).fit(folder)


def test_parquet_means_on_a_cluster_what_it_means_here(client, tmp_path):
    frame = pd.DataFrame({"userId": np.arange(200) % 100, "movieId": np.arange(200) // 3})
    frame = frame.assign(rating=np.arange(200) % 5, age=30)
    frame[:100].set_index("userId").to_parquet(tmp_path / "a.parquet")
    frame[100:].astype(float).set_index("userId").to_parquet(tmp_path / "b.parquet")
    for source in (tmp_path, dd.from_pandas(frame.set_index("userId"), 2)):
        assert sorted(AdaErrorSVD(2, 1).fit(source).data_.users.ids) == list(range(100))
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta"):
        AdaErrorSVD().fit(tmp_path)


def test_searches_send_the_data_once(client, parts, monkeypatch):
    sent = []
    monkeypatch.setattr(
        Ratings, "__getstate__", lambda self: sent.append(len(self)) or vars(self), raising=False
    )
    grid = {"n_factors": [2, 4], "n_epochs": [3], "random_state": [0]}
    here, there = (GridSearchCV(AdaErrorSVD, grid, cv=3, random_state=0, n_jobs=n) for n in (1, -1))
    here.fit(parts[0])
    with joblib.parallel_config("dask"):
        there.fit(parts[0])
        assert sent == [100_000]
        scores = cross_validate(
            AdaErrorSVD(2, 3, random_state=0), parts[0], cv=3, n_jobs=-1, random_state=0
        )
    assert_array_equal(there.cv_results["mean_test_rmse"], here.cv_results["mean_test_rmse"])
    assert scores["test_rmse"].mean() == pytest.approx(here.cv_results["mean_test_rmse"][0])


@pytest.mark.filterwarnings("ignore:A worker was lost")
@pytest.mark.parametrize("is_replaced", [True, False])
def test_a_killed_worker_costs_only_time(is_replaced, model, client, folder):
    def is_fitting(dask_worker):
        return any("_run_shard" in str(task.key) for task in dask_worker.state.long_running)

    client.wait_for_workers(2)
    if not is_replaced:
        client.run(lambda dask_worker: setattr(dask_worker, "instantiate", None), nanny=True)
    with ThreadPoolExecutor(1) as pool:
        fit = pool.submit(AdaErrorSVD(16, random_state=0).fit, folder)
        while not all(client.run(is_fitting).values()):
            assert not fit.done()
            time.sleep(0.01)
        victim, pid = client.run(os.getpid).popitem()
        os.kill(pid, 9)
        assert_array_equal(fit.result(120).pu, model.pu)
    assert victim not in client.nthreads()
    assert is_replaced or len(client.nthreads()) == 1


def test_an_adaptive_cluster_is_made_to_start_a_worker(folder):
    options = {"n_workers": 0, "processes": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        assert AdaErrorSVD(2, 1).fit(folder).data_.n_users > 1900
