"""Fast, self-tuning matrix factorisation for Surprise, built on AdaError."""

import importlib
from typing import TYPE_CHECKING, Any

from .cluster import DaskCluster
from .data import Ratings, synthetic_ratings
from .engine.learner import DivergenceError
from .estimators.loading import load
from .estimators.svd import AdaErrorSVD
from .estimators.topn import AdaErrorTopN

if TYPE_CHECKING:
    from sklearn.exceptions import NotFittedError

    from . import baselines

AdaErrorSVD.cluster = DaskCluster()

__all__ = [
    "AdaErrorSVD",
    "AdaErrorTopN",
    "DivergenceError",
    "NotFittedError",
    "Ratings",
    "baselines",
    "load",
    "synthetic_ratings",
]


def __getattr__(name: str) -> Any:
    """These wait for their first use, since SciPy and scikit-learn are slow to import."""
    if name == "NotFittedError":
        return importlib.import_module("sklearn.exceptions").NotFittedError
    if name == "baselines":
        return importlib.import_module(".baselines", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
