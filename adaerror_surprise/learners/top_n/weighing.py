"""From a trial to gates: which candidates are ranked, and what is assumed before any evidence."""

from collections.abc import Collection

import numpy as np

from ...kernels.sparse import View
from ...models import Gate
from ...models.mixture import is_known
from ...models.timeline import TRENDS
from . import constants
from .constants import Strength
from .listwise import Candidates, Inputs, Listwise, say_of
from .trial import Sources, Trial

_LEAST_WEIGHT = 0.01  # Of the other signals against a habit: they still order the unseen items.


class Weighing:
    """The users of a trial who have a history, with their unseen candidates."""

    def __init__(
        self, trial: Trial, sources: Sources, rng: np.random.Generator, trend: Gate | None = None
    ) -> None:
        """The `trend` is what the slopes on time are expected to be."""
        self._slopes = np.zeros(trial.item_features.shape[1])
        # Not those on counts: the trend also learned that an item which all have finds no takers.
        self._slopes[TRENDS] = 0 if trend is None else trend.slopes[TRENDS]
        self._popular = np.ones(1) if trend is None else constants.LOGIT_POWER * trend.slopes
        self._popularity = trial.item_features @ self._popular.astype(np.float32)
        can_hit = is_known(trial.item_features)[trial.targets.cells()[1]].any()
        users = np.flatnonzero(trial.query.n_positives * can_hit)
        self.trial, self.sources = trial.take(users), sources
        self._items, self._is_valid = sources.candidates(self.trial, self._popularity, rng)
        self._hits = self.trial.targets.contains(self._items) & self._is_valid
        self._useful = np.flatnonzero(self._hits.any(axis=1))
        n_hits, (fewest, enough) = np.count_nonzero(self._hits), constants.ENOUGH_EVIDENCE
        if (n_kept := max(fewest, len(self._useful) * enough // (n_hits or 1))) < len(self._useful):
            self._useful = np.sort(rng.choice(self._useful, n_kept, replace=False))
        self.has_evidence = len(self._useful) >= constants.FEWEST_HITS

    def signals(
        self, names: list[str], strength: Strength, subtracting: Collection[str] = ()
    ) -> dict[str, Gate]:
        """Return the gates of those signals that help to find unseen items.

        Only the `subtracting` may have negative weights. Those can turn upside down an item that
        was never a candidate, such as one that all known users have.
        """
        if not self.has_evidence:
            return self._untried(names)
        trial, items = self.trial.take(self._useful), self._items[self._useful]
        users, targets = trial.targets.cells()
        n_unseen = np.bincount(users, ~trial.seen.has(users, targets))
        hits = self._hits[self._useful] * say_of(n_unseen)[:, None]
        candidates = Candidates(trial.features(items), hits, self._is_valid[self._useful])
        terms, n_features = self.sources.terms(trial.query, items), len(candidates.features)
        slopes = np.append(0, self._slopes)
        inputs = {
            name: Inputs(terms[name], slice(0, n_features), 1.0, slopes, name in subtracting)
            for name in names
        }
        if "popularity" in names:  # It has no power of the history: the others' are against it.
            # A trend is over the item's count, so each unit of it needs one of that back.
            power = constants.POPULARITY_POWER + self._slopes[TRENDS].sum()
            prior = constants.POPULARITY_WEIGHT, np.append(power, self._slopes[1:])
            inputs["popularity"] = Inputs(terms["popularity"], slice(1, n_features), *prior)
        optional = [name for name in names if name != "popularity"]
        gates = Listwise(candidates, inputs, strength, self.sources.threads).gates(optional)
        used = {name: gate for name, gate in gates.items() if gate.weights.any()}
        return used or self._untried(names)

    def _untried(self, names: list[str]) -> dict[str, Gate]:
        """Factors and neighbours both estimate a chance, so add them. Popularity breaks ties."""
        popular, level = self._popular, constants.LOGIT_POWER * self._slopes
        least = constants.TIE_BREAK / np.exp(self._popularity.max(), dtype=float)
        known = {
            "popularity": (np.array([[least]]), popular),
            "factors": (np.ones((1, 1)), level),
            "neighbours": (np.array([[0.0, 1.0]]), level),
        }
        # Its size means little, so it joins only where there are no neighbours to go by.
        if (content := self.sources.content) and not self.sources.tables:
            known["content"] = np.full((1, content.n_blocks), 1 / content.n_blocks), level
        names = [name for name in names if name in known] or ["popularity"]
        return {
            name: Gate(known[name][0], 0.0, 0.0, known[name][1], 1 / len(names)) for name in names
        }

    def repeats(self, gates: dict[str, Gate], half_lives: np.ndarray) -> Gate:
        """Return the gate of what a habit adds to the others' score for an item of one's own."""
        trial, query = self.trial, self.trial.query
        if query.liked.has(*trial.targets.cells()).sum() < constants.FEWEST_HITS:
            return Gate.closed()
        assert query.timeline is not None
        pairs, habits = query.timeline.habits(query.now, half_lives, len(trial.item_features))
        places, is_own = _strongest(pairs, habits[:, 0] + habits[:, 1])
        scores = np.where(self._is_valid, self._scores(gates, self._items), -np.inf)
        best = np.argsort(-scores, axis=1, kind="stable")[:, : constants.UNSEEN_RIVALS]
        rivals, are_rivals = (np.take_along_axis(a, best, 1) for a in (self._items, self._is_valid))
        items = np.hstack([pairs.items.take(places), rivals])
        is_valid = np.hstack([is_own, are_rivals])
        hits = (trial.targets.contains(items) & is_valid) * say_of(trial.targets.lengths)[:, None]

        features, others = trial.features(items), self._scores(gates, items)
        of_habits = np.empty((habits.shape[1], *items.shape), np.float32)
        of_habits[:] = habits.mean(axis=0)[:, None, None]
        of_habits[:, :, : places.shape[1]] = habits[places].transpose(2, 0, 1)
        features = np.concatenate([features, of_habits])
        marks = np.hstack([is_own, np.zeros(rivals.shape, np.float32)])
        inputs = {
            "others": Inputs(others[None, None], slice(0, 0), 1.0, np.empty(0)),
            "own": Inputs(marks[None, None], slice(0, len(features)), 1.0, np.zeros(len(features))),
        }
        candidates, threads = Candidates(features, hits, is_valid), self.sources.threads
        problem = Listwise(candidates, inputs, constants.MIXTURE_STRENGTH, threads)
        problem.narrow(constants.HABIT_FINALISTS)
        found = problem.gates()
        found["own"].weights /= max(found["others"].weights.item(), _LEAST_WEIGHT)
        return found["own"] if found["own"].weights.any() else Gate.closed()

    def top_of_lists(self, gates: dict[str, Gate]) -> tuple[float, int]:
        """Return the mean score in the users' lists, and their hits."""
        if len(self._items) == 0:
            return 0.0, 0
        scores = np.where(self._is_valid, self._scores(gates, self._items), -np.inf)
        is_top = self._is_valid & (scores >= np.sort(scores)[:, -constants.TOP_PLACES, None])
        return float(scores[is_top].sum() / max(is_top.sum(), 1)), int(self._hits[is_top].sum())

    def _scores(self, gates: dict[str, Gate], items: np.ndarray) -> np.ndarray:
        features, terms = self.trial.features(items), self.sources.terms(self.trial.query, items)
        return np.sum([gate.apply(terms[name], features) for name, gate in gates.items()], axis=0)


def _strongest(pairs: View, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the places of each row's strongest entries, and which of those are not padding."""
    order = np.lexsort((-strengths, pairs.entries()[0]))
    places = pairs.first[:, None] + np.arange(constants.MOST_HABITS)
    is_own = places < pairs.stop[:, None]
    return order.take(places * is_own), is_own
