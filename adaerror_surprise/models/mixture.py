"""The learned weights with which a top-N model adds up its signals."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..kernels.sparse import SparseRows
from .part import Part, array, inner, sparse

_MOST_EXPONENT = 20.0  # Keeps a gate finite for inputs far from those that it was fitted on.


@dataclass(eq=False)
class Gate(Part):
    """A signal's weight for one user and one item.

    It is weights[view, table] × (1 + the user's positives) ** user_power × exp(level + slopes ·
    the item's features). A signal that was dropped has no weights.
    """

    weights: np.ndarray = array(np.float64, "views", "tables")
    user_power: float = array(np.float64)
    level: float = array(np.float64)
    slopes: np.ndarray = array(np.float64, "features")
    share: float = array(np.float64)  # Of the differences between the scores of likely items.

    @classmethod
    def closed(cls) -> Self:
        return cls(np.empty((0, 0)), 0.0, 0.0, np.empty(0), 0.0)

    @property
    def is_open(self) -> bool:
        return self.weights.size > 0

    def of_users(self, n_positives: np.ndarray) -> np.ndarray:
        return ((1.0 + n_positives) ** self.user_power).astype(np.float32)

    def of_items(self, features: np.ndarray) -> np.ndarray:
        """An item with no positive gets 0: it is like none that the gates were fitted on."""
        exponents = features @ self.slopes.astype(np.float32) + np.float32(self.level)
        return np.exp(exponents.clip(-_MOST_EXPONENT, _MOST_EXPONENT)) * is_known(features)

    def scales(self, features: np.ndarray) -> np.ndarray:
        """Return each item's whole weight, for a signal of one term."""
        if not self.is_open:
            return np.zeros(len(features), np.float32)
        return self.of_items(features) * np.float32(self.weights.item())

    def apply(self, terms: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return the scores for terms by view and table, and the user's and items' features."""
        gates = np.exp(np.float32(self.user_power) * features[0])
        gates *= self.of_items(np.moveaxis(features[1:], 0, -1))
        return gates * np.tensordot(self.weights.astype(np.float32), terms[: len(self.weights)])


def is_known(item_features: np.ndarray) -> np.ndarray:
    """Mark the items that have a positive. The first feature is log(1 + their number)."""
    return item_features[..., 0] > 0


def count_features(counts: np.ndarray) -> np.ndarray:
    """Return the items' features where there are no times."""
    return np.log1p(counts, dtype=np.float32)[:, None]


@dataclass(eq=False)
class NewItems(Part):
    """The gates for items with no rows. Their one feature is the count that is expected."""

    popularity: Gate = inner(Gate)
    factors: Gate = inner(Gate)
    content: Gate = inner(Gate)

    @classmethod
    def closed(cls) -> Self:
        return cls(Gate.closed(), Gate.closed(), Gate.closed())


@dataclass(eq=False)
class Mixture(Part):
    """The gates for data without times, or for rows that were held out at random."""

    item_features: np.ndarray = array(np.float32, "items", "timeless features")
    popularity: Gate = inner(Gate)
    factors: Gate = inner(Gate)
    neighbours: Gate = inner(Gate)
    content: Gate = inner(Gate)  # It has a weight for each block of the features.
    new_items: NewItems = inner(NewItems)
    own_weight: float = array(np.float64)  # Times a positive's weight, added to its own item.
    n_fitted: int = array(np.int64)  # The events that the data had when they were learned.

    def gates(self) -> Iterator[tuple[str, Gate]]:
        """Yield the open ones, by the name of their signal."""
        for name, form in self.forms():
            if form.dtype is Gate and (gate := getattr(self, name)).is_open:
                yield name, gate

    def name_of(self, gate: str) -> str:
        """Return what users know the gate's signal as."""
        return gate

    def shares(self) -> dict[str, float]:
        return {self.name_of(n): float(gate.share) for n, gate in self.gates() if n != "strangers"}


@dataclass(eq=False)
class Forecast(Mixture):
    """The gates for what comes after the training data. With half-lives, popularity is a trend."""

    item_features: np.ndarray = array(np.float32, "items", "timed features")
    sequence: Gate = inner(Gate)
    repeats: Gate = inner(Gate)  # After the item's features it takes the user's habit.
    strangers: Gate = inner(Gate)  # The popularity for users who have no history.
    trend_lives: np.ndarray = array(np.float64, "trends")  # Half-lives, in the unit of `now`.
    habit_lives: np.ndarray = array(np.float64, "habits")
    now: float = array(np.float64)

    def name_of(self, gate: str) -> str:
        return "trend" if gate == "popularity" and len(self.trend_lives) else gate

    @cached_property
    def for_strangers(self) -> np.ndarray:
        scores = self.strangers.of_items(self.item_features)
        return scores / (scores.max() or 1)


@dataclass(eq=False)
class Completion(Mixture):
    """The gates for what else goes into a basket."""

    item_features: np.ndarray = array(np.float32, "items", "basket features")
    baskets: Gate = inner(Gate)


@dataclass(eq=False)
class KeptScores(Part):
    """What each user's history adds to their best unseen items, in a model that has no rows."""

    n_positives: np.ndarray = array(np.int32, "users")
    scores: SparseRows = sparse("users", "items")
    # A history also lowers items, so those scores hold a lift over all others. Offsets undo it.
    lifts: np.ndarray = array(np.float32, "users")
