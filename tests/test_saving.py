import copy
import json
import os
import pickle
import subprocess
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import surprise
from quick import quick

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings, baselines, load, persistence
from adaerror_surprise.baselines import RSVD
from adaerror_surprise.metrics import evaluate

KEPT = Path(__file__).parent / "saved"


@pytest.fixture(scope="module", params=[AdaErrorSVD, AdaErrorTopN, RSVD])
def model(request, split):
    return request.param(n_factors=np.int64(5), random_state=0).fit(split[0])


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


def test_a_loaded_model_is_the_same(model, path, split):
    loaded, test = load(path), [*split[1], ("new", 3, 1), (3, "new", 1)]
    assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
    assert loaded.test(test) == model.test(test)
    assert loaded.recommend_for({3: 5}) == model.recommend_for({3: 5})
    for table in (lambda m: m.recommend_many(), lambda m: m.noise_report(), lambda m: m.history_):
        pd.testing.assert_frame_equal(table(loaded), table(model))
    twin = pickle.loads(pickle.dumps(model))
    assert loaded.partial_fit(test).test(test) == twin.partial_fit(test).test(test)


def test_ids_keep_their_types(tmp_path):
    ids = [7, "8", "007", "é\0\n", 2**70, 1.5, ("a", (1, 2)), Decimal("2.50"), uuid.UUID(int=1)]
    model = AdaErrorSVD(callback=lambda *_: None, random_state=np.random.default_rng(0))
    model.fit(Ratings.from_arrays(ids, range(9), range(9))).save(tmp_path / "m")
    assert repr(list(load(tmp_path / "m").data_)) == repr(list(model.data_))
    with pytest.raises(ValueError, match="Timestamp"):
        model.fit([(pd.Timestamp(0), 1, 1)]).save(tmp_path / "m")


def test_a_serving_only_file_holds_no_rows(model, path, split):
    if isinstance(model, AdaErrorTopN):  # test_blend.py has the blend's.
        (model := AdaErrorTopN(8, signals="factors", random_state=0).fit(split[0])).save(path)
    else:  # And test_liking.py the ranker's.
        (model := RSVD.full(n_factors=5, random_state=0).fit(split[0])).save(path)
    model.save(small := path.with_name("small"), serving_only=True)
    with np.load(small) as archive:
        assert len(archive["values"]) == len(archive["item_codes"]) == 0
        assert "Noise.losses" not in archive
    loaded = pickle.loads(pickle.dumps(load(small)))
    assert small.stat().st_size < path.stat().st_size / 3
    seen = [item for user, item, _ in split[0] if user == 3]
    assert loaded.recommend(3, exclude=seen) == model.recommend(3)
    assert loaded.recommend(3, include_seen=True) == model.recommend(3, include_seen=True)
    assert evaluate(loaded, split[1], seen=split[0]) == evaluate(model, split[1])
    assert loaded.recommend("new") == model.recommend("new")
    assert loaded.recommend_for({3: 5}) == model.recommend_for({3: 5})
    if not isinstance(model, AdaErrorTopN):
        assert loaded.test(split[1]) == model.test(split[1])
    for job in (
        loaded.noise_report,
        loaded.recommend_many,
        lambda: loaded.recommend(3),
        lambda: evaluate(loaded, split[1]),
        lambda: loaded.partial_fit(split[1]),
    ):
        with pytest.raises(ValueError, match="serving-only"):
            job()
    assert loaded.fit(split[0]).recommend(3) == model.recommend(3)


def test_a_failed_save_keeps_the_old_file(model, path, monkeypatch):
    before = path.read_bytes()

    def no_space(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match=r"No space.*model"):
        model.save(path, serving_only=True)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_truncated_damaged_and_foreign_files(model, path):
    whole = path.read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    np.savez(other := path.with_name("other.npz"), header=np.arange(3))
    for content in (
        b"",
        whole[:-30],
        whole[:999],
        flipped,
        pickle.dumps(model),
        other.read_bytes(),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a model file"):
            load(path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("item_codes", lambda codes: codes + 10**6),
        ("user_codes", lambda codes: codes - 1),
        ("Factors.qi", lambda factors: factors[:-1]),
        ("Factors.pu", lambda factors: factors[:, :-1]),
        ("values", lambda values: values[:5]),
    ],
)
def test_a_file_that_contradicts_itself(path, name, change):
    header, arrays = persistence.read(path)
    persistence.write(path, header, arrays | {name: change(arrays[name])})
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_a_newer_file(path):
    persistence.write(path, {"version": 3}, {})
    with pytest.raises(ValueError, match=r"version 3.*Upgrade"):
        load(path)


@pytest.mark.parametrize("name", ["svd", "topn"])
def test_version_1_still_opens(name):
    """These files are never to be regenerated."""
    model = load(KEPT / f"{name}-v1.npz")
    expected = json.loads((KEPT / "expected-v1.json").read_text())[name]
    assert dict(model.recommend(3, 4)) == pytest.approx(dict(expected["recommend"]), abs=1e-5)
    listed = model.recommend_for({"03": 5, "07": 1}, 4)
    assert dict(listed) == pytest.approx(dict(expected["recommend_for"]), abs=1e-3)
    assert model.noise_report()["noise"].sum() == pytest.approx(expected["noise"])
    assert len(model.partial_fit([("new", "03", 4)]).data_) == 301


@pytest.mark.parametrize("name", sorted(path.stem for path in KEPT.glob("baselines-v1/*.npz")))
def test_version_1_of_a_baseline_still_opens(name):
    """These files are never to be regenerated."""
    expected = json.loads((KEPT / "baselines-v1/expected.json").read_text())[name]
    listed = load(KEPT / f"baselines-v1/{name}.npz").recommend(3, 99)
    assert dict(listed) == pytest.approx(dict(expected), abs=1e-5)


def old_pickle(name):
    """These files are never to be regenerated."""
    pytest.importorskip(
        "pandas", "3.0", "They hold frames of pandas 3, which pandas 2 cannot read."
    )
    return pickle.loads((KEPT / f"pickles-0.3.0/{name}.pkl").read_bytes())


PICKLED = json.loads((KEPT / "pickles-0.3.0/expected.json").read_text())


@pytest.mark.parametrize("name", sorted(PICKLED.keys() - {"ItemSelector", "search", "ranker"}))
def test_a_model_pickled_by_0_3_0_still_opens(name, tmp_path):
    model = old_pickle(name)
    model.save(tmp_path / "model")
    for twin in (model, load(tmp_path / "model")):
        assert dict(twin.recommend(3, 99)) == pytest.approx(dict(PICKLED[name]), abs=1e-5)
    assert model.data_.timestamps.tolist() == list(range(300))
    if hasattr(model, "partial_fit"):
        assert len(model.partial_fit([("new", "03", 4)]).data_) == 301


def test_other_pickles_of_0_3_0_still_open():
    others = old_pickle("others")
    predictions, model = surprise.dump.load(KEPT / "pickles-0.3.0/dump.pkl")
    assert model.predict(*predictions[0][:3]).est == pytest.approx(predictions[0].est, abs=1e-5)
    events, selector, search = others["events"], others["selector"], others["search"]
    assert list(events) == [("a", "x", 2), ("b", "y", 1)]
    assert (events.has_ratings, events.n_merged, events.timestamps.tolist()) == (False, 1, [2, 3])
    listed = selector.recommend({selector.items_[0]: 5}, 99)
    assert dict(listed) == pytest.approx(dict(PICKLED["ItemSelector"]), abs=1e-5)
    listed = others["ranker"].recommend(3, 99)
    assert dict(listed) == pytest.approx(dict(PICKLED["ranker"]), abs=1e-5)
    assert search.predict(3, "07").est == pytest.approx(PICKLED["search"], abs=1e-5)
    search.fit(model.data_)
    assert search.predict(3, "07").est == pytest.approx(PICKLED["search"], abs=0.05)
    assert others["unfitted"].fit(model.data_).pu.shape[1] == 7


def test_a_model_of_a_later_release(path):
    header, arrays = persistence.read(path)
    for change in ({"class": "Oracle"}, {"parts": [*header["parts"], "Oracle"]}):
        persistence.write(path, header | change, arrays)
        with pytest.raises(ValueError, match=r"Oracle.*Upgrade"):
            load(path)


def test_any_flipped_bit_gets_our_message(tmp_path):
    AdaErrorSVD(2).fit([(1, 1, 1), (2, 2, 5)]).save(path := tmp_path / "model")
    whole, expected = path.read_bytes(), load(path).recommend(1)
    for at in range(0, len(whole), 37):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            outcome = load(path).recommend(1)
        except ValueError as error:
            outcome = str(error)
        assert outcome == expected or "damaged" in outcome


@pytest.mark.parametrize("name", sorted(set(baselines.__all__) - {"Trending"}))
def test_every_array_of_every_part_is_checked(name, split, tmp_path):
    quick(name).fit(split[0].take(np.arange(600))).save(path := tmp_path / "model")
    header, arrays = persistence.read(path)
    for key, array in arrays.items():
        shorter = [arrays | {key: array[:-1]}] if array.ndim else []
        for damaged in (*shorter, {other: arrays[other] for other in arrays.keys() - {key}}):
            np.savez(
                path.with_suffix(".npz"),
                header=np.frombuffer(json.dumps(header).encode(), np.uint8),
                **damaged,
            )
            with pytest.raises(ValueError, match="damaged"):
                load(path.with_suffix(".npz"))


def test_a_model_overwrites_only_a_model(model, path):
    path.write_bytes(path.read_bytes()[:999])
    model.save(path)
    path.write_text("user,item\n1,2\n")
    with pytest.raises(ValueError, match="not a model file, and would be overwritten"):
        model.save(path)
    assert path.read_text() == "user,item\n1,2\n"


@pytest.mark.skipif(os.name == "nt", reason="It needs kill -9.")
def test_the_next_save_clears_a_killed_one_but_not_a_running_one(model, tmp_path):
    script = (
        "import os, adaerror_surprise as a; os.fsync = lambda _: os.kill(os.getpid(), 9);"
        "a.AdaErrorSVD().fit([(1, 1, 1)]).save('killed')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    assert len(list(tmp_path.iterdir())) == 1
    with persistence.replacing(tmp_path / "running") as file:
        file.write(b"half")
        file.flush()
        model.save(tmp_path / "model")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "running"]


def test_scipy_and_the_baselines_wait_until_a_file_needs_them(split, tmp_path):
    baselines.EASE().fit(split[0]).save(tmp_path / "model")
    script = (
        "import sys, adaerror_surprise as a; a.AdaErrorSVD().fit(a.synthetic_ratings(99, 20, 20));"
        "assert not {'scipy.sparse', 'scipy.linalg'} & set(sys.modules);"
        "assert type(a.load('model')) is a.baselines.EASE"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_only_what_will_open_again_is_saved(model, path):
    model, before = copy.copy(model), path.read_bytes()
    model.pu = model.pu[:, :2]
    with pytest.raises(ValueError, match="qi must have the shape"):
        model.save(path)
    assert path.read_bytes() == before
    model.qi = model.qi[:, :2]
    model.save(path)
    assert load(path).recommend(3) == model.recommend(3)
