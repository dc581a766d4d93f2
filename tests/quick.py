"""The baselines at settings small enough for tests."""

import pytest

from adaerror_surprise import baselines

SMALL = {"n_factors": 8, "n_epochs": 4, "n_anchors": 3, "hidden_layer_sizes": (16,)}


def quick(name, **params):
    if name == "BiVAECF":
        pytest.importorskip("torch")
    kind = getattr(baselines, name)
    known = kind().get_params()
    return kind(**{key: value for key, value in SMALL.items() if key in known} | params)
