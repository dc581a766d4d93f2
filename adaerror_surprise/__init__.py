"""Fast, self-tuning matrix factorisation for Surprise, built on AdaError."""

import importlib
from typing import TYPE_CHECKING, Any

from .data import Ratings, synthetic_ratings
from .estimators.base import NotFittedError
from .estimators.saving import load
from .estimators.svd import AdaErrorSVD
from .estimators.topn import AdaErrorTopN
from .training.driver import DivergenceError

if TYPE_CHECKING:
    from . import baselines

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
    if name != "baselines":  # They wait for their first use, since SciPy is slow to import.
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(".baselines", __name__)
