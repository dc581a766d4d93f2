"""What features add to a top-N model's scores: likeness to a history, new items and new users."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from ..engine.tables import scaled
from ..kernels.sparse import View, product, sparse_rows
from .encoding import Encoded
from .features import ItemFeatures
from .mixture import Gate, Mixture
from .part import Part, Share, array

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
        self._rows, self._weights, self._scales = rows, weights, scales
        self._table = scaled(rows.tags.T.tocsr(), weights[:n_tags], scales)
        self._table.eliminate_zeros()
        self._vectors = rows.vectors * weights[n_tags:] * scales[:, None]

    def scores(self, profiles: Encoded) -> np.ndarray:
        scores = product(profiles.tags, self._table)
        if self._vectors.size:
            scores += profiles.vectors @ self._vectors.T
        return scores

    def to_one(self, profiles: Encoded, place: int) -> np.ndarray:
        return profiles.times(self._rows.dense(place) * self._weights) * self._scales[place]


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
        self._all_qi, self._qi = qi, qi[self._new] * self._gates.factors.scales(expected)[:, None]

    def __bool__(self) -> bool:
        return len(self._new) > 0 or self._to_known is not None

    @cached_property
    def _to_new_by_factor(self) -> tuple[np.ndarray, np.ndarray]:
        """The likeness of the history that each factor stands for, and that history's length."""
        assert self._to_new is not None
        histories = self._all_qi.T.copy()
        histories[:, self._new] = 0
        profiles = self._rows.summed(scipy.sparse.csr_array(histories))
        return self._to_new.scores(profiles), histories.sum(axis=1)

    def _guessed(self, pu: np.ndarray, counts: np.ndarray, has_histories: bool) -> np.ndarray:
        """Score new items by the factors, which in a model with no rows also stand in for those."""
        scores = (pu * self._gates.factors.of_users(counts)[:, None]) @ self._qi.T + self._biases
        if self._to_new and not has_histories:
            likeness, lengths = self._to_new_by_factor
            scales = counts / np.maximum(pu @ lengths, counts.clip(1))
            scores += (pu * (scales * self._gates.content.of_users(counts))[:, None]) @ likeness
        return scores

    def add(
        self, scores: np.ndarray, pu: np.ndarray, counts: np.ndarray, histories: View | None
    ) -> None:
        """Add to the scores of users who have these factors and numbers of positives."""
        new = self._guessed(pu, counts, histories is not None)
        if histories is not None and (self._to_known or self._to_new):
            profiles = profiles_of(histories, self._rows)
            if self._to_known:
                scores += self._to_known.scores(profiles.scaled(self._gate.of_users(counts)))
            if self._to_new:
                new += self._to_new.scores(profiles.scaled(self._gates.content.of_users(counts)))
        scores[:, self._new] += new * self._scales

    def shares(
        self, item: int, pu: np.ndarray, counts: np.ndarray, history: View | None
    ) -> list[Share]:
        """Return the terms of what `add` gives one user for one item."""
        likeness, gate, place, scale, shares = self._to_known, self._gate, item, 1.0, []
        if len(places := np.flatnonzero(self._new == item)):
            likeness, gate, place = self._to_new, self._gates.content, places.item()
            scale = self._scales[place]
            guessed = self._guessed(pu[None], counts, history is not None)[0, place]
            shares.append(Share.whole("new item", scale * guessed))
        if likeness and history is not None:
            items, weights = history.weighted()
            amounts = likeness.to_one(self._rows.take(items), place) * gate.of_users(counts)
            shares.append(Share("content", items, scale * weights * amounts))
        return shares


class Leanings(NamedTuple):
    """How many times likelier than everyone a user with no positives is to take each item."""

    pu: np.ndarray  # As `Guesses` gives them.
    qi: np.ndarray
    shares: np.ndarray  # Of the users who took each item, with a little added.

    def lifts(self, pu: np.ndarray) -> np.ndarray:
        return np.maximum(1 + pu @ self.qi.T / self.shares, _LEAST_LIFT)

    def of_users(self, users: np.ndarray) -> np.ndarray:
        return self.lifts(self.pu[users] * (users >= 0)[:, None])
