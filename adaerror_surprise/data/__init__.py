"""Ratings as arrays, and the ways in and out."""

from .ids import UNKNOWN, IdMap
from .log import Log
from .ratings import Ratings, as_ratings
from .synthetic import synthetic_ratings

__all__ = ["UNKNOWN", "IdMap", "Log", "Ratings", "as_ratings", "synthetic_ratings"]
