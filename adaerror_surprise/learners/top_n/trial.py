"""Users whose held-out items are known, and what each signal says of candidates for them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ... import kernels
from ...chunks import chunks
from ...kernels.sparse import SparseRows, Term, View, sums_at
from ...models import Factors, ImplicitFoldIn, ItemFeatures, Model
from ...models.gated import Query
from ...models.mixture import is_known
from ...models.row_solvers import Entries
from ...models.tables import Tables
from ...scoring.limits import select_best
from ...threads import Threads
from . import constants
from .content import ContentSource

_USERS_PER_TASK, _SCORES_PER_TASK = 256, 1 << 22


class Trial(NamedTuple):
    """Users at one moment."""

    query: Query
    targets: View  # Distinct items.
    seen: View  # Never listed: the query's positives, and what it does not show of the past.
    item_features: np.ndarray

    def take(self, users: np.ndarray) -> "Trial":
        views = self.targets.take(users), self.seen.take(users)
        return Trial(self.query.take(users), *views, self.item_features)

    def features(self, items: np.ndarray) -> np.ndarray:
        """Return the gates' inputs for each user's row of items, as `Candidates` holds them."""
        features = np.empty((1 + self.item_features.shape[1], *items.shape), np.float32)
        features[0] = np.log1p(self.query.n_positives)[:, None]
        features[1:] = self.item_features.take(items, 0).transpose(2, 0, 1)
        return features


def shown_lengths(n_users: int, rng: np.random.Generator) -> np.ndarray:
    """Draw how much of each history to show. Short ones teach the gates to serve newcomers."""
    is_short, lengths = rng.random((2, n_users))
    lengths = np.rint(constants.SHORT_LENGTH**lengths).astype(np.int32)
    return np.where(is_short < constants.SHORT_SHARE, lengths, np.iinfo(np.int32).max)


@dataclass
class Sources:
    """The signals, fitted without the held-out items."""

    model: Model  # It has the factors, and any features.
    tables: dict[str, Tables]
    counts: np.ndarray  # Of each item's positives.
    threads: Threads

    def __post_init__(self) -> None:
        self._qi, features = self.model[Factors].qi, self.model.find(ItemFeatures)
        self.content = features and ContentSource(features, self.counts)

    def query(self, liked: Entries) -> Query:
        """Return the users who have these positives, with their factors solved for them."""
        pu = np.empty((len(liked.indptr) - 1, self._qi.shape[1]), np.float32)
        fixed, places = np.unique(liked.indices, return_inverse=True)
        solver = self.model[ImplicitFoldIn].solver(self.model, 0, fixed, self.threads)
        entries = liked._replace(indices=places.astype(np.int32))

        def solve(users: slice) -> None:
            pu[users] = solver.solve(entries.part(users))

        self.threads.each(solve, chunks(len(pu), _USERS_PER_TASK))
        view = View.of(liked.indptr, liked.indices, liked.values.astype(np.float32))
        return Query(pu, view.lengths, view, is_graded=self.model.rows.is_graded)

    def candidates(
        self, trial: Trial, popularity: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each signal's best unseen items and a few at random, and which are valid.

        The random ones keep the gates from lifting items that no signal would have put forward.
        """
        n_users, n_items = len(trial.query.pu), len(self._qi)
        likeness = self.content and self.content.likeness(is_known(trial.item_features))
        n_signals = 2 + len(self.tables) + bool(likeness)
        best = np.empty((n_users, n_signals * constants.CANDIDATES), np.int32)
        ones, zeros = np.ones(n_items, np.float32), np.zeros(n_items, np.float32)
        floor = np.where(is_known(trial.item_features), zeros, -np.inf)
        bases = [floor] * (1 + len(self.tables)) + [floor + popularity] + [floor] * bool(likeness)

        def choose(users: slice) -> None:
            query = trial.query.take(users)
            leads = [[_term(query, *part.lead())] for part in self.tables.values()]
            struck = [trial.seen.take(users).cells()]
            scores = query.pu @ self._qi.T
            outs = np.hsplit(best[users], len(bases))
            for lead, base, out in zip([[], *leads, [], []], bases, outs, strict=False):
                if self.content and likeness and out is outs[-1]:
                    scores = likeness.scores(self.content.profiles(query))
                kernels.vectorised.finish_scores(lead, ones, base, scores)
                for cells in struck:
                    scores[cells] = -np.inf
                out[:] = found = select_best(scores, constants.CANDIDATES)[0]
                struck.append((np.nonzero(found >= 0)[0], found[found >= 0]))
                scores[:] = 0

        size = min(_USERS_PER_TASK, _SCORES_PER_TASK // n_items + 16)
        self.threads.each(choose, chunks(n_users, size))
        known = np.flatnonzero(is_known(trial.item_features)).astype(np.int32)
        drawn = rng.choice(known, (n_users, constants.RANDOM_CANDIDATES))
        is_new = ~trial.seen.contains(drawn)
        is_new &= (drawn[:, :, None] != best[:, None, :]).all(axis=2)
        is_new &= ~np.tril(drawn[:, :, None] == drawn[:, None, :], -1).any(axis=2)
        return np.hstack([np.maximum(best, 0), drawn]), np.hstack([best >= 0, is_new])

    def terms(self, query: Query, items: np.ndarray) -> dict[str, np.ndarray]:
        """Return each signal's terms at each user's row of items, as `Inputs` holds them."""
        flat, (n_users, width) = items.ravel(), items.shape
        users = np.repeat(np.arange(n_users, dtype=np.int32), width)
        dots = kernels.pair_dots(query.pu, users, self._qi, flat).reshape(1, 1, *items.shape)
        terms, tasks = {"popularity": np.ones_like(dots), "factors": dots}, []
        for name, part in self.tables.items():
            decays = [decay for decay in part.DECAYS if decay == 1 or query.timeline]
            tables = part.tables()
            terms[name] = np.empty((len(decays), len(tables), *items.shape), np.float32)
            tasks += [
                (_term(query, decay, table), out)
                for decay, of_view in zip(decays, terms[name], strict=True)
                for table, out in zip(tables, of_view, strict=True)
            ]
        indptr = np.arange(0, items.size + 1, width, dtype=np.int32)

        def measure(task: tuple[Term, np.ndarray]) -> None:
            task[1].ravel()[:] = sums_at(task[:1], len(self._qi), indptr, flat)

        self.threads.each(measure, tasks)
        if self.content:
            terms["content"] = self.content.terms(query, items, self.threads)
        return terms


def _term(query: Query, decay: float, table: SparseRows) -> Term:
    return Term(query.view(decay), np.ones(len(query.pu), np.float32), table)
