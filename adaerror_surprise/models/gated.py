"""A top-N model's score: its signals, each times its gate, added up.

All of it comes to (pu · qi) × scales + biases + sparse products of the history, so the gates that
depend on the item are worked into those once, and a list costs one pass. Features add a second.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from .. import kernels
from ..engine.tables import scaled
from ..kernels import ordering
from ..kernels.sparse import SparseRows, Term, View, column_at, sums_at
from ..scoring.scorers import FactorForm
from .content import ContentSide
from .factors import Factors
from .mixture import Forecast, Gate, Mixture
from .part import History, Part, Share, pairs_from_rows
from .tables import Tables
from .timeline import Timeline


class Query(NamedTuple):
    """Some people, as the signals see them."""

    pu: np.ndarray
    n_positives: np.ndarray
    liked: View  # Their distinct positives, perhaps with weights.
    timeline: Timeline | None = None
    now: np.ndarray | float = 0.0
    is_graded: bool = False  # Whether those weights also count in the tables. Counts do not.
    # A serving-only model has no histories, and `liked` holds its `KeptScores`.
    is_scored: bool = False

    def take(self, rows: np.ndarray | slice) -> "Query":
        timeline = self.timeline and self.timeline.take(rows)
        now = self.now[rows] if isinstance(self.now, np.ndarray) else self.now
        own = self.pu[rows], self.n_positives[rows], self.liked.take(rows)
        return Query(*own, timeline, now, self.is_graded)

    def view(self, decay: float) -> View:
        if decay == 1:
            return self.liked if self.is_graded else View(*self.liked[:3])
        assert self.timeline is not None
        return View(*self.timeline.events[:3], None, decay)


class ItemSide:
    """All of a blend that is the same for everyone."""

    def __init__(
        self,
        mixture: Mixture,
        factors: Factors,
        tables: dict[str, Tables],
        content: ContentSide | None,
    ) -> None:
        self.mixture, self.factors, features = mixture, factors, mixture.item_features
        self.n_items, self.content = len(features), content
        self.biases = mixture.popularity.scales(features)
        self.scales = mixture.factors.scales(features)
        self.products = [
            (name, gate, decay, _merged(tables[name].tables(), weights, gate.of_items(features)))
            for name, gate in mixture.gates()
            if name in tables
            for decay, weights in zip(tables[name].DECAYS, gate.weights, strict=False)
        ]

    @cached_property
    def identity(self) -> SparseRows:
        return scipy.sparse.eye_array(self.n_items, dtype=np.float32, format="csr")

    def user_factors(self, query: Query) -> np.ndarray:
        return query.pu * self.mixture.factors.of_users(query.n_positives)[:, None]

    def terms(self, query: Query, with_seen: bool) -> list[Term]:
        if query.is_scored:
            return [Term(query.liked, np.ones(len(query.pu), np.float32), self.identity)]
        terms = [
            Term(query.view(decay), gate.of_users(query.n_positives), table)
            for _, gate, decay, table in self.products
        ]
        if with_seen and isinstance(self.mixture, Forecast) and self.mixture.repeats.is_open:
            terms.append(self._repeats(query, self.mixture.repeats, self.mixture.habit_lives))
        if with_seen and (weight := self.mixture.own_weight):
            terms.append(Term(query.liked, np.full(len(query.pu), weight, "f4"), self.identity))
        return terms

    def _repeats(self, query: Query, gate: Gate, half_lives: np.ndarray) -> Term:
        assert query.timeline is not None
        pairs, habits = query.timeline.habits(query.now, half_lives, self.n_items)
        scores = gate.of_items(np.hstack([self.mixture.item_features.take(pairs.items, 0), habits]))
        scales = gate.of_users(query.n_positives) * np.float32(gate.weights.item())
        return Term(View(*pairs[:3], scores), scales, self.identity)


@dataclass
class GatedBlend:
    """It does what a `Blend` does, for the people that `queries` gives by their codes."""

    items: ItemSide
    queries: Callable[[np.ndarray], Query]
    is_graded: bool
    lifts: np.ndarray | None = None  # Of `KeptScores`.
    with_seen: bool = True  # Whether the scores of a user's own items have to be right.

    def for_lists(self, include_seen: bool) -> "GatedBlend":
        return GatedBlend(self.items, self.queries, self.is_graded, self.lifts, include_seen)

    def scores(self, users: np.ndarray) -> np.ndarray:
        items, query = self.items, self.queries(users)
        if items.mixture.factors.is_open:
            scores = items.user_factors(query) @ items.factors.qi.T
        else:
            scores = np.zeros((len(users), items.n_items), np.float32)
        kernels.vectorised.finish_scores(
            items.terms(query, self.with_seen), items.scales, items.biases, scores
        )
        if items.content:
            histories = None if query.is_scored else query.view(1)
            items.content.add(scores, query.pu, query.n_positives, histories)
        return scores

    def offsets(self, users: np.ndarray) -> np.ndarray | float:
        return 0.0 if self.lifts is None else -self.lifts[users]

    def pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The score of a pair with an UNKNOWN side means nothing."""
        side, items = self.items, np.maximum(items, 0)
        if side.content:
            scores = pairs_from_rows(self.scores, np.maximum(users, 0), items, side.n_items)
            return scores.astype(float) + self.offsets(users)
        distinct, rows = np.unique(np.maximum(users, 0), return_inverse=True)
        query, rows = self.queries(distinct), rows.astype(np.int32)
        scores = kernels.pair_dots(side.user_factors(query), rows, side.factors.qi, items)
        scores = scores * side.scales[items] + side.biases[items]
        indptr, order = ordering.group_by(rows, np.arange(len(rows), dtype=np.int32), len(distinct))
        scores[order] += sums_at(
            side.terms(query, self.with_seen), side.n_items, indptr, items[order]
        )
        return scores.astype(float) + self.offsets(users)

    def pair_score(self, user: int, item: int) -> float:
        return self.pair_scores(*np.array([[user], [item]], np.int32)).item()

    def shares(self, user: int, item: int) -> list[Share]:
        side, query = self.items, self.queries(np.array([user], np.int32))
        dot = side.user_factors(query)[0] @ side.factors.qi[item]
        shares = [
            Share.whole(side.mixture.name_of("popularity"), side.biases[item]),
            Share.whole(Factors.NAME, dot * side.scales[item]),
        ]
        names = (name for name, *_ in side.products)
        for term in side.terms(query, item in query.liked.weighted()[0]):
            items, weights = term.view.weighted()
            amounts = weights * term.scales * column_at(term.table, items, item)
            if self.lifts is None:
                shares.append(Share(next(names, "repeats"), items, amounts))
            else:
                shares.append(Share.whole("history", amounts.sum() - self.lifts[user]))
        if side.content:
            history = None if query.is_scored else query.view(1)
            shares += side.content.shares(item, query.pu[0], query.n_positives, history)
        return shares

    def factor_form(self) -> FactorForm | None:
        items = self.items
        if items.content:
            return None
        used = np.s_[:, : None if items.mixture.factors.is_open else 1]  # Their scales are then 0.

        def personal(users: np.ndarray) -> tuple[np.ndarray, list[Term]]:
            query = self.queries(users)
            pu = np.ascontiguousarray(items.user_factors(query)[used])
            return pu, items.terms(query, self.with_seen)

        pu, qi = (side[used] for side in items.factors.sides)
        return FactorForm(pu, qi, items.biases, items.scales, personal)

    def for_newcomer(
        self, solved: Iterable[Part], history: History, visit: np.ndarray
    ) -> "GatedBlend":
        """Return the blend in which user 0 has this history, whose events are `visit`."""
        items, weights = (own[history.values > 0] for own in (history.items, history.values))
        liked = View.of(np.array([0, len(items)], np.int32), items, weights.astype(np.float32))
        (pu,) = (part.pu for part in solved if isinstance(part, Factors))
        query = Query(pu, liked.lengths, liked, Timeline.of_visit(visit), 0.0, self.is_graded)
        return GatedBlend(self.items, lambda _: query, self.is_graded, None, self.with_seen)


def _merged(tables: list[SparseRows], weights: np.ndarray, item_gates: np.ndarray) -> SparseRows:
    first, *others = (table * np.float32(w) for table, w in zip(tables, weights, strict=True))
    return scaled(sum(others, first), None, item_gates)
