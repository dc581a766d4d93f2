import importlib
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from adaerror_surprise import Ratings, kernels, synthetic_ratings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
# A background job starts with Ctrl-C ignored, and the tests of it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def ratings():
    return synthetic_ratings(12_000, 300, 200)


@pytest.fixture(scope="session")
def split(ratings):
    """A training set, and a test set in Surprise's form."""
    held = np.arange(len(ratings)) % 8 == 0
    return ratings.take(~held), list(ratings.take(held))


@pytest.fixture(params=kernels.SUPPORTED)
def instruction_set(request, monkeypatch):
    module = importlib.import_module(f"adaerror_surprise.kernels.{request.param}")
    monkeypatch.setattr(kernels, "vectorised", module)


@pytest.fixture(scope="session")
def real_file():
    def find(name):
        path = Path(os.environ.get("SURPRISE_DATA_FOLDER", "no folder"), name)
        if not path.exists():
            pytest.skip(f"SURPRISE_DATA_FOLDER has no {name}")
        return path

    return find


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="ratings [1].csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Ratings.from_file(path, **options)

    return write_and_read
