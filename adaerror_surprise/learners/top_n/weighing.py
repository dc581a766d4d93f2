"""From a trial to gates: which candidates are ranked, and what is assumed before any evidence."""

import numpy as np

from ...kernels.sparse import View
from ...models import Gate
from ...models.mixture import is_known
from ...threads import Threads
from . import constants
from .constants import Strength
from .listwise import Candidates, Inputs, Listwise
from .trial import Sources, Trial


class Weighing:
    """The users of a trial who have a history, with their unseen candidates."""

    def __init__(self, trial: Trial, sources: Sources, rng: np.random.Generator) -> None:
        self._trial, self._sources = trial.take(np.flatnonzero(trial.query.n_positives)), sources
        self._items, self._is_valid = sources.candidates(self._trial, _popularity(trial), rng)
        self._hits = self._trial.targets.contains(self._items) & self._is_valid
        self._useful = np.flatnonzero(self._hits.any(axis=1))
        self.has_evidence = len(self._useful) >= constants.FEWEST_HITS

    def signals(self, names: list[str], strength: Strength) -> dict[str, Gate]:
        """Return the gates of those signals that help to find unseen items."""
        if not self.has_evidence:
            return self._untried(names)
        trial, items = self._trial.take(self._useful), self._items[self._useful]
        users, targets = trial.targets.cells()
        n_unseen = np.bincount(users, ~trial.query.liked.has(users, targets))
        hits = self._hits[self._useful] * _say(n_unseen)[:, None]
        candidates = Candidates(trial.features(items), hits, self._is_valid[self._useful])
        terms, n_features = self._sources.terms(trial.query, items), len(candidates.features)
        slopes = np.append(0, _slopes(trial, constants.PERSONAL_SLOPES))
        inputs = {name: Inputs(terms[name], slice(0, n_features), 1.0, slopes) for name in names}
        if "popularity" in names:  # It has no power of the history: the others' are against it.
            prior = constants.POPULARITY_WEIGHT, _slopes(trial, constants.POPULARITY_SLOPES)
            inputs["popularity"] = Inputs(terms["popularity"], slice(1, n_features), *prior)
        optional = [name for name in names if name != "popularity"]
        return Listwise(candidates, inputs, strength, self._sources.threads).gates(optional)

    def _untried(self, names: list[str]) -> dict[str, Gate]:
        """Factors and neighbours both estimate a chance, so add them. Popularity breaks ties."""
        features = self._trial.item_features
        popular, level = (
            _slopes(self._trial, constants.STRANGER_SLOPES),
            np.zeros(features.shape[1]),
        )
        least = constants.TIE_BREAK / np.exp(_popularity(self._trial).max())
        known = {
            "popularity": (np.array([[least]]), popular),
            "factors": (np.ones((1, 1)), level),
            "neighbours": (np.array([[0.0, 1.0]]), level),
        }
        names = [name for name in names if name in known] or ["popularity"]
        return {
            name: Gate(known[name][0], 0.0, 0.0, known[name][1], 1 / len(names)) for name in names
        }

    def repeats(self, gates: dict[str, Gate], half_lives: np.ndarray) -> Gate:
        """Return the gate of what a habit adds to the others' score for an item of one's own."""
        trial, query = self._trial, self._trial.query
        if query.liked.has(*trial.targets.cells()).sum() < constants.FEWEST_HITS:
            return Gate.closed()
        assert query.timeline is not None
        pairs, habits = query.timeline.habits(query.now, half_lives, len(trial.item_features))
        places, is_own = _strongest(pairs, habits[:, 0] + habits[:, 1])
        items = np.hstack([pairs.items.take(places), self._items])
        is_valid = np.hstack([is_own, self._is_valid])
        hits = (trial.targets.contains(items) & is_valid) * _say(trial.targets.lengths)[:, None]

        features, terms = trial.features(items), self._sources.terms(query, items)
        others = np.sum([gate.apply(terms[name], features) for name, gate in gates.items()], axis=0)
        of_habits = np.empty((habits.shape[1], *items.shape), np.float32)
        of_habits[:] = habits.mean(axis=0)[:, None, None]
        of_habits[:, :, : places.shape[1]] = habits[places].transpose(2, 0, 1)
        features = np.concatenate([features, of_habits])
        marks = np.hstack([is_own, np.zeros(self._items.shape, np.float32)])
        inputs = {
            "others": Inputs(others[None, None], slice(0, 0), 1.0, np.empty(0)),
            "own": Inputs(marks[None, None], slice(0, len(features)), 1.0, np.zeros(len(features))),
        }
        candidates, threads = Candidates(features, hits, is_valid), self._sources.threads
        found = Listwise(candidates, inputs, constants.MIXTURE_STRENGTH, threads).gates()
        found["own"].weights /= abs(found["others"].weights.item()) or 1
        return found["own"]


def weigh_strangers(trial: Trial, threads: Threads) -> Gate:
    """Return the popularity that suits users with no history. The others get a small say."""
    known = np.flatnonzero(is_known(trial.item_features))
    known = known[np.argsort(-_popularity(trial)[known], kind="stable")]
    head, tail = np.split(known, [constants.STRANGER_CANDIDATES])
    items = np.append(head, tail[:: 1 + len(tail) // constants.STRANGER_CANDIDATES])
    users, targets = trial.targets.cells()
    says = np.where(trial.query.n_positives, constants.KNOWN_AS_STRANGERS, 1)
    says = (says * _say(trial.targets.lengths))[users]
    votes = np.bincount(targets, says, len(trial.item_features))[items].astype(np.float32)
    features = trial.take(np.zeros(1, int)).features(items[None])
    candidates = Candidates(features, votes[None], np.ones((1, len(items)), bool))
    # The loss's logits are about twice the log of the score.
    slopes, ones = (
        _slopes(trial, constants.STRANGER_SLOPES) / 2,
        np.ones((1, 1, 1, len(items)), "f4"),
    )
    inputs = {"all": Inputs(ones, slice(1, len(features)), 1.0, slopes)}
    return Listwise(candidates, inputs, constants.STRANGER_STRENGTH, threads).gates()["all"]


def _slopes(trial: Trial, prior: tuple[float, float]) -> np.ndarray:
    """Spread a slope on an item's count and one on each trend over `Timeline.item_features`."""
    slopes = np.zeros(trial.item_features.shape[1])
    slopes[0], slopes[3:] = prior
    return slopes


def _popularity(trial: Trial) -> np.ndarray:
    """The log of each item's, before any evidence."""
    return trial.item_features @ _slopes(trial, constants.STRANGER_SLOPES).astype(np.float32)


def _say(n_targets: np.ndarray) -> np.ndarray:
    """Return how much each of a user's held-out items counts."""
    return np.maximum(n_targets, 1).astype(np.float32) ** -constants.SAY_POWER


def _strongest(pairs: View, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the places of each row's strongest entries, and which of those are not padding."""
    order = np.lexsort((-strengths, pairs.entries()[0]))
    places = pairs.first[:, None] + np.arange(constants.MOST_HABITS)
    is_own = places < pairs.stop[:, None]
    return order.take(places * is_own), is_own
