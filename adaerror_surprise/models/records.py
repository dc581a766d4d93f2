"""Parts that do not score, but say how a model reads values, users and its own rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data import Ratings
from ..data.feedback import ABOVE_ZERO
from .part import Part, array

_MOST_GRADE = 5  # The worst rating still shows that the item was taken.


@dataclass(eq=False)
class Positives(Part):
    """How values become weights: 0 for a row that is no positive, and on average 1 otherwise.

    A model with this part is a ranker: its scores only order items.
    """

    threshold: float = array(np.float64)
    are_counts: bool = array(np.bool_)
    scale: float = array(np.float64)

    def weights(self, values: np.ndarray) -> np.ndarray:
        weights = np.log1p(np.maximum(values, 0)) if self.are_counts else 1.0
        return np.where(values < self.threshold, 0, self.scale * weights).astype(np.float32)

    @property
    def typical(self) -> float:
        """A value that is a positive, and weighs about 1."""
        return max(self.threshold, np.expm1(1 / self.scale) if self.are_counts else 1.0)

    @classmethod
    def of(cls, data: Ratings, threshold: float | None, counts: bool | None) -> Self:
        # On a scale of yes and no, counts=False says that it is just a short scale of ratings.
        zero_is_no = data.kind != "ratings" or (data.feedback.zero_is_no and counts is not False)
        least = (ABOVE_ZERO if zero_is_no else -np.inf) if threshold is None else threshold
        are_counts = data.kind != "ratings" if counts is None else bool(counts)
        weights = cls(least, are_counts, 1.0).weights(data.values)
        if not weights.any():
            reason = "above 0" if threshold is None else f"at or above the threshold {threshold:g}"
            raise ValueError(f"There are no positives: no value is {reason}.")
        return cls(least, are_counts, float(np.count_nonzero(weights) / weights.sum(dtype=float)))


@dataclass(eq=False)
class GradedPositives(Positives):
    """Every rating is a positive, and weighs by a logistic function of its value."""

    middle: float = array(np.float64)
    slope: float = array(np.float64)
    liking_slope: float = array(np.float64)  # That of the chance of liking, on an estimate.

    def weights(self, values: np.ndarray) -> np.ndarray:
        exponents = (self.slope * (self.middle - values)).clip(-_MOST_GRADE, _MOST_GRADE)
        return (self.scale / (1 + np.exp(exponents))).astype(np.float32)

    @classmethod
    def of_ratings(cls, data: Ratings, slope: float, liking_slope: float) -> Self:
        graded = cls(-np.inf, False, 1.0, data.mean, slope, liking_slope)
        graded.scale /= float(graded.weights(data.values).mean(dtype=float))
        return graded


@dataclass(eq=False)
class Noise(Part):
    """AdaError's accumulated loss for each training row."""

    losses: np.ndarray = array(np.float32, "rows")


@dataclass(eq=False)
class Fallback(Part):
    """Who gets the popular items, and which those are, in a model that has no rows to tell by."""

    popularity: np.ndarray = array(np.float32, "items")
    is_cold: np.ndarray = array(np.bool_, "users + 1")  # The last is for the code UNKNOWN.
