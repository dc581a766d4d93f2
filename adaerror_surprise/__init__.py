"""Fast, self-tuning matrix factorisation for Surprise, built on AdaError."""

from . import baselines
from .data import Ratings, synthetic_ratings
from .estimators.base import NotFittedError
from .estimators.saving import load
from .estimators.svd import AdaErrorSVD
from .estimators.topn import AdaErrorTopN
from .training.driver import DivergenceError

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
