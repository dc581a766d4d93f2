"""Ratings as arrays, and the ways in and out."""

from .coercion import as_ratings, as_ratings_like
from .ids import UNKNOWN, IdMap
from .log import Log
from .ratings import Ratings
from .synthetic import synthetic_ratings

__all__ = [
    "UNKNOWN",
    "IdMap",
    "Log",
    "Ratings",
    "as_ratings",
    "as_ratings_like",
    "synthetic_ratings",
]
