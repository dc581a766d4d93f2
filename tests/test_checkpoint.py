import subprocess
import sys
from functools import partial

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, persistence, synthetic_ratings
from adaerror_surprise.baselines import ERMMA, RSVD, SMA
from adaerror_surprise.engine import checkpoint, search
from adaerror_surprise.serving.model_file import state_of

MAKERS = {
    "svd": partial(AdaErrorSVD, 70),
    "braked": partial(AdaErrorSVD, 8, 30, reg_all=0.01),
    "adam": partial(RSVD.full, n_factors=8, optimizer="adam"),
    "two_rate": partial(RSVD, 8, 6, optimizer="two_rate"),
    "ermma": partial(ERMMA, 8, 6),
    "sma": partial(SMA, 8, 6),
    "top-n": partial(AdaErrorTopN, 8),
    "all cells": partial(AdaErrorTopN, 4, all_cells=True, n_iter_no_change=2),
}


class Killed(Exception):
    pass


def fit_until(epoch, model, data, path):
    def kill(_, record):
        if record["epoch"] == epoch:
            raise Killed

    with pytest.raises(Killed):
        model.set_params(callback=kill).fit(data, checkpoint=path, checkpoint_seconds=0)


@pytest.mark.parametrize("name", MAKERS)
def test_a_fit_that_dies_every_few_epochs_ends_the_same(name, ratings, tmp_path):
    make, path, ran = partial(MAKERS[name], random_state=0), tmp_path / "state", []
    whole = make().fit(ratings)
    deaths = range(2, len(whole.history_), 3)
    for epoch in deaths:
        fit_until(epoch, make(), ratings, path)
    resumed = make(callback=lambda _, record: ran.append(record["epoch"]))
    resumed.fit(ratings, checkpoint=path)
    assert ran[0] == deaths[-1]
    ours, theirs = (state_of(model.model_).arrays for model in (resumed, whole))
    for attribute in theirs:
        assert_array_equal(ours[attribute], theirs[attribute])
    pd.testing.assert_frame_equal(*(m.history_.drop(columns="seconds") for m in (resumed, whole)))
    assert not path.exists()


def test_after_kill_9_with_no_seed(tmp_path):
    script = """
import os, sys, adaerror_surprise as a
def kill(model, record):
    if record["epoch"] == 19:
        print(repr(record["train_rmse"]), flush=True)
        os.kill(os.getpid(), 9)
data = a.synthetic_ratings(9000, 200, 200)
a.AdaErrorSVD(callback=kill).fit(data, checkpoint=sys.argv[1], checkpoint_seconds=0)
"""
    killed = subprocess.run([sys.executable, "-c", script, tmp_path / "state"], capture_output=True)
    model = AdaErrorSVD().fit(synthetic_ratings(9000, 200, 200), checkpoint=tmp_path / "state")
    assert killed.returncode != 0
    assert model.history_["train_rmse"][18] == float(killed.stdout)


def test_other_files_are_never_overwritten(ratings, split, tmp_path):
    fit_until(3, AdaErrorSVD(4), ratings, path := tmp_path / "state")
    before = path.read_bytes()
    for model, data in ((AdaErrorSVD(5), ratings), (AdaErrorSVD(4), split[0])):
        with pytest.raises(ValueError, match="other data, parameters"):
            model.fit(data, checkpoint=path)
    assert path.read_bytes() == before
    path.unlink()
    AdaErrorSVD(4).fit(ratings).save(path)
    with pytest.raises(ValueError, match="not a checkpoint"):
        AdaErrorSVD(4).fit(ratings, checkpoint=path)
    with pytest.raises(OSError, match="nowhere"):
        AdaErrorSVD(4).fit(ratings, checkpoint=tmp_path / "nowhere/state")


def test_the_best_epoch_may_wait_on_disk(ratings, monkeypatch):
    in_memory = AdaErrorSVD(4, random_state=0).fit(ratings)
    monkeypatch.setattr(search, "_MOST_KEPT_BYTES", 10)
    assert_array_equal(AdaErrorSVD(4, random_state=0).fit(ratings).pu, in_memory.pu)


@pytest.mark.parametrize("name", ["svd", "adam", "top-n"])
@pytest.mark.parametrize("is_sealed_again", [False, True])
def test_a_damaged_checkpoint_is_refused(name, is_sealed_again, ratings, tmp_path):
    make, path = partial(MAKERS[name], random_state=0), tmp_path / "state"
    fit_until(len(make().fit(ratings).history_) - 1, make(), ratings, path)
    header, arrays = persistence.read(path, "adaerror_surprise checkpoint")
    seal = header.pop("seal")
    for key in [key for key, array in arrays.items() if len(array) > 1]:
        for damaged in (
            arrays | {key: arrays[key][:-1]},
            {k: arrays[k] for k in arrays.keys() - {key}},
        ):
            seal = checkpoint._seal(header, damaged) if is_sealed_again else seal
            persistence.write(path, header | {"seal": seal}, damaged)
            # With a forged seal, an array that the fit makes late is caught where it is used.
            with pytest.raises(ValueError, match="damaged|shape" if is_sealed_again else "damaged"):
                make().fit(ratings, checkpoint=path)
