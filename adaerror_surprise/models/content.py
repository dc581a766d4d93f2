"""What features add to a top-N model's scores: likeness to a history, new items and new users."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..engine.tables import scaled
from ..kernels.sparse import View, product, sparse_rows
from .encoding import Encoded
from .features import ItemFeatures
from .mixture import Gate, Mixture
from .part import Part, array

_LEAST_LIFT = 0.1


@dataclass(eq=False)
class Content(Part):
    rarities: np.ndarray = array(np.float32, "item features")  # Among the positives.
    # For an item with no rows, the log of 1 + the count that its features suggest. Others have 0.
    expected: np.ndarray = array(np.float32, "items")
    scales: np.ndarray = array(np.float32, "items")  # Of such an item's score.


def profiles_of(histories: View, rows: Encoded) -> Encoded:
    """Return the sum of the features of each history's items."""
    owners, places = histories.entries()
    values = 1 if histories.values is None else histories.values.take(places)
    shape = len(histories.first), len(rows.vectors)
    return rows.summed(sparse_rows(values, (owners, histories.items.take(places)), shape))


class Likeness:
    """Scores of some items: a profile's product with each one's features, weighted and scaled."""

    def __init__(self, rows: Encoded, weights: np.ndarray, scales: np.ndarray) -> None:
        n_tags, weights = rows.tags.shape[1], weights.astype(np.float32)
        self._table = scaled(rows.tags.T.tocsr(), weights[:n_tags], scales)
        self._table.eliminate_zeros()
        self._vectors = rows.vectors * weights[n_tags:] * scales[:, None]

    def scores(self, profiles: Encoded) -> np.ndarray:
        scores = product(profiles.tags, self._table)
        if self._vectors.size:
            scores += profiles.vectors @ self._vectors.T
        return scores


class ContentSide:
    """The content signal for items with positives, and the whole score of those with no rows."""

    def __init__(
        self, features: ItemFeatures, content: Content, mixture: Mixture, qi: np.ndarray
    ) -> None:
        self._rows, self._gate, self._gates = features.rows, mixture.content, mixture.new_items
        self._new = np.flatnonzero(content.expected)
        expected, blocks = content.expected[self._new, None], features.encoding.block_numbers

        def likeness(gate: Gate, rows: Encoded, inputs: np.ndarray) -> Likeness | None:
            if not (gate.is_open and len(inputs)):
                return None
            return Likeness(rows, gate.weights[0, blocks] * content.rarities, gate.of_items(inputs))

        self._to_known = likeness(self._gate, self._rows, mixture.item_features)
        self._to_new = likeness(self._gates.content, self._rows.take(self._new), expected)
        self._scales = content.scales[self._new]
        self._biases = self._gates.popularity.scales(expected)
        self._qi = qi[self._new] * self._gates.factors.scales(expected)[:, None]

    def __bool__(self) -> bool:
        return len(self._new) > 0 or self._to_known is not None

    def add(
        self, scores: np.ndarray, pu: np.ndarray, counts: np.ndarray, histories: View | None
    ) -> None:
        """Add to the scores of users who have these factors and numbers of positives."""
        new = (pu * self._gates.factors.of_users(counts)[:, None]) @ self._qi.T + self._biases
        if histories is not None and (self._to_known or self._to_new):
            profiles = profiles_of(histories, self._rows)
            if self._to_known:
                scores += self._to_known.scores(profiles.scaled(self._gate.of_users(counts)))
            if self._to_new:
                new += self._to_new.scores(profiles.scaled(self._gates.content.of_users(counts)))
        scores[:, self._new] += new * self._scales


class Leanings(NamedTuple):
    """How many times likelier than everyone a user with no positives is to take each item."""

    pu: np.ndarray  # As `Guesses` gives them.
    qi: np.ndarray
    shares: np.ndarray  # Of the users who took each item, with a little added.

    def lifts(self, pu: np.ndarray) -> np.ndarray:
        return np.maximum(1 + pu @ self.qi.T / self.shares, _LEAST_LIFT)

    def of_users(self, users: np.ndarray) -> np.ndarray:
        return self.lifts(self.pu[users] * (users >= 0)[:, None])
