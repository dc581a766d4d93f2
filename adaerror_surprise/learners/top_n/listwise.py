"""The gates that best put each user's held-out items first among some candidates.

The loss is a softmax's cross-entropy, on the logits a × asinh(c × score). That is a log for large
scores, so that signals add up as chances do, and it also takes scores below zero.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ...chunks import chunks
from ...models import Gate
from ...threads import Threads
from . import constants
from .constants import Strength

_CELLS_AT_ONCE = 1 << 14  # Their derivatives stay in cache.
_MOST_STEPS, _TRIAL_STEPS = 30, 4
_FIRST_DAMPING = 1e-3  # For each held-out item.
_ENOUGH = 3e-4  # A step that gains less than this, for each held-out item, is the last.
_N_COUNTS = 2  # The features begin with the user's count and the item's. The rest are of time.
_OUT_OF_THE_RUNNING = -1e4


class Candidates(NamedTuple):
    """Arrays whose last two axes are users, and their candidates."""

    features: np.ndarray  # The first is log(1 + the user's positives), and the rest are items'.
    targets: np.ndarray  # How much each candidate counts as a held-out item.
    is_valid: np.ndarray


class Inputs(NamedTuple):
    """One signal at the candidates, and the gate that it has before any evidence."""

    terms: np.ndarray  # By view, table, user and candidate.
    features: slice  # Those that its gate takes.
    weight: float  # Of all its terms together, once each has a typical size of 1.
    slopes: np.ndarray
    may_subtract: bool = False  # Whether a term's weight may be negative.


def say_of(n_targets: np.ndarray) -> np.ndarray:
    """Return how much each of a user's held-out items counts."""
    return np.maximum(n_targets, 1).astype(np.float32) ** -constants.SAY_POWER


class _Block(NamedTuple):
    terms: np.ndarray  # By term and cell.
    features: np.ndarray
    targets: np.ndarray  # By user and candidate.
    penalties: np.ndarray


class _Place(NamedTuple):
    """Where a signal is among the terms, the features and the parameters."""

    terms: slice
    features: slice
    weights: slice
    slopes: slice


class Listwise:
    def __init__(
        self,
        candidates: Candidates,
        inputs: dict[str, Inputs],
        strength: Strength,
        threads: Threads,
    ) -> None:
        self._inputs, self._threads = inputs, threads
        features, targets, is_valid = candidates
        self._means = features.mean(axis=(1, 2), where=is_valid)
        features = features - self._means[:, None, None]
        terms = np.concatenate([each.terms.reshape(-1, *targets.shape) for each in inputs.values()])
        terms *= is_valid
        self._units = np.sqrt(np.square(terms.max(axis=2), dtype=float).mean(axis=1)) / 2
        self._units[self._units == 0] = np.inf
        terms /= self._units[:, None, None].astype(np.float32)
        penalties = np.where(is_valid, np.float32(0), np.float32(_OUT_OF_THE_RUNNING))
        self._blocks = [
            _Block(
                terms[:, users].reshape(len(terms), -1).copy(),
                features[:, users].reshape(len(features), -1).copy(),
                targets[users],
                penalties[users],
            )
            for users in chunks(len(targets), _CELLS_AT_ONCE // targets.shape[1] + 1)
        ]
        self._n_targets = float(targets.sum())

        prior, n_terms, self._places = list(constants.LINK), 0, {}
        for name, each in inputs.items():
            count, first = each.terms.shape[0] * each.terms.shape[1], len(prior)
            prior += [each.weight / count] * count + list(each.slopes)
            own = slice(first, first + count), slice(first + count, len(prior))
            self._places[name] = _Place(slice(n_terms, n_terms + count), each.features, *own)
            n_terms += count
        self._least = np.full(len(prior), -np.inf)
        for name, place in self._places.items():
            self._least[place.weights] = -np.inf if inputs[name].may_subtract else 0
        self._prior, self._precision = np.array(prior), self._holding(len(prior), strength)

    def _holding(self, size: int, strength: Strength) -> np.ndarray:
        """Return the matrix of the quadratic penalty on leaving the prior."""
        diagonal, on_time = np.full(size, strength.weights, float), []
        diagonal[: len(constants.LINK)] = constants.LINK_STRENGTH
        for place in self._places.values():
            diagonal[place.slopes] = strength.slopes
            if (n_on_time := place.features.stop - _N_COUNTS) > 0:
                on_time.append(np.arange(place.slopes.stop - n_on_time, place.slopes.stop))
        diagonal[np.array(on_time, int)] += strength.trends * self._n_targets
        precision = np.diag(diagonal)
        for alike in np.transpose(on_time):
            precision[np.ix_(alike, alike)] += strength.ties * (np.eye(len(alike)) - 1 / len(alike))
        return precision

    def gates(self, optional: Collection[str] = ()) -> dict[str, Gate]:
        """Fit, dropping those of the `optional` signals that gain too little."""
        kept = list(self._inputs)
        parameters, loss = self._descend(self._prior, kept, _MOST_STEPS)
        for name in sorted(optional, key=self._shares(parameters, kept).__getitem__):
            others = [other for other in kept if other != name]
            if others:
                trial, trial_loss = self._descend(parameters, others, _TRIAL_STEPS)
                if trial_loss - loss >= constants.LEAST_GAIN * self._n_targets:
                    break
                kept = others
                parameters, loss = self._descend(trial, kept, _MOST_STEPS)
        shares = self._shares(parameters, kept)
        return {name: self._gate(name, parameters, shares[name]) for name in kept}

    def narrow(self, n_kept: int) -> None:
        """Keep only each user's best candidates by a first fit, to aim at the top of the list."""
        names = list(self._inputs)
        parameters = self._descend(self._prior, names, _MOST_STEPS)[0].astype(np.float32)
        for n, block in enumerate(self._blocks):
            scores = np.sum([_gated(block, self._places[name], parameters)[1] for name in names], 0)
            scores = np.where(block.penalties == 0, scores.reshape(block.targets.shape), -np.inf)
            is_kept = scores >= np.sort(scores)[:, -n_kept, None]
            penalties = np.where(is_kept, block.penalties, np.float32(_OUT_OF_THE_RUNNING))
            self._blocks[n] = block._replace(targets=block.targets * is_kept, penalties=penalties)

    def _gate(self, name: str, parameters: np.ndarray, share: float) -> Gate:
        """Return it for terms and features as they were given."""
        place, slopes = self._places[name], np.zeros(len(self._means))
        weights = parameters[place.weights] / self._units[place.terms]
        slopes[place.features] = parameters[place.slopes]
        weights = weights.reshape(self._inputs[name].terms.shape[:2])
        level = -float(slopes[1:] @ self._means[1:])
        weights *= np.exp(-slopes[0] * self._means[0])
        return Gate(weights, slopes[0], level, slopes[1 : place.features.stop], share)

    def _descend(
        self, parameters: np.ndarray, names: list[str], most_steps: int
    ) -> tuple[np.ndarray, float]:
        """Take damped Gauss-Newton steps. Return the parameters, and their loss without penalty."""
        loss, gradient, curvature = self._measure(parameters, names)
        precision, damping = self._precision, _FIRST_DAMPING * self._n_targets
        for _ in range(most_steps):
            away = parameters - self._prior
            system = curvature + 2 * precision + damping * np.eye(len(away))
            descent, step = -gradient - 2 * precision @ away, np.zeros(len(away))
            free = (parameters > self._least) | (descent > 0)
            step[free] = np.linalg.solve(system[np.ix_(free, free)], descent[free])
            step = np.maximum(step, self._least - parameters)
            measures = self._measure(parameters + step, names)
            gain = loss - measures[0] - (2 * away + step) @ precision @ step
            if not gain > 0:
                damping *= 8
                continue
            parameters, (loss, gradient, curvature) = parameters + step, measures
            damping /= 3
            if gain < _ENOUGH * self._n_targets:
                break
        return parameters, loss

    def _measure(
        self, parameters: np.ndarray, names: list[str]
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the loss, its gradient and its curvature."""
        results = {}

        def measure(n: int) -> None:
            with np.errstate(all="ignore"):  # A step that overflows gains nothing, and is damped.
                results[n] = self._measure_block(self._blocks[n], parameters.astype("f4"), names)

        self._threads.each(measure, range(len(self._blocks)))
        parts = zip(*(results[n] for n in range(len(results))), strict=True)
        loss, gradient, curvature = (np.sum(part, axis=0, dtype=float) for part in parts)
        return float(loss), gradient, curvature

    def _measure_block(
        self, block: _Block, parameters: np.ndarray, names: list[str]
    ) -> tuple[float, np.ndarray, np.ndarray]:
        derivatives = np.zeros((len(parameters), block.targets.size), np.float32)
        scores = np.zeros(block.targets.size, np.float32)
        for place in map(self._places.__getitem__, names):
            gates, own = _gated(block, place, parameters)
            np.multiply(block.terms[place.terms], gates, out=derivatives[place.weights])
            np.multiply(block.features[place.features], own, out=derivatives[place.slopes])
            scores += own
        a, c = np.exp(parameters[:2])
        logits = a * np.arcsinh(c * scores)
        derivatives[1] = scores
        derivatives *= a * c / np.sqrt(1 + np.square(c * scores))
        derivatives[0] = logits

        logits = logits.reshape(block.targets.shape) + block.penalties
        logits -= logits.max(axis=1, keepdims=True)
        chances, masses = np.exp(logits), block.targets.sum(axis=1, keepdims=True)
        totals = chances.sum(axis=1, keepdims=True)
        chances /= totals
        loss = float(np.sum(masses * np.log(totals)) - np.vdot(block.targets, logits))
        by_user = derivatives.reshape(-1, *chances.shape)
        by_user -= np.vecdot(by_user, chances)[:, :, None]
        gradient = -derivatives @ block.targets.ravel()
        derivatives *= np.sqrt(masses * chances).ravel()
        return loss, gradient, derivatives @ derivatives.T

    def _shares(self, parameters: np.ndarray, names: list[str]) -> dict[str, float]:
        """Return how much each signal varies among a user's candidates, as shares of the total."""
        spreads = dict.fromkeys(names, 0.0)
        for block in self._blocks:
            is_valid = block.penalties == 0
            for name in names:
                own = _gated(block, self._places[name], parameters.astype("f4"))[1]
                spreads[name] += own.reshape(is_valid.shape).std(axis=1, where=is_valid).sum()
        return {name: spread / (sum(spreads.values()) or 1) for name, spread in spreads.items()}


def _gated(block: _Block, place: _Place, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a signal's gates, and its scores."""
    gates = np.exp(parameters[place.slopes] @ block.features[place.features])
    return gates, gates * (parameters[place.weights] @ block.terms[place.terms])
