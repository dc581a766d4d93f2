"""What the two ways of training AdaErrorTopN share: the check, the stopping and the steps."""

import math
from abc import abstractmethod

import numpy as np

from ...engine.learner import Learner, Record
from ...engine.sgd import Sgd, Step
from ...models import Part
from ..fit import Fit
from ..settings import EpochDefaults, Epochs, adaerror_step, check_first_step, divergence_advice
from .settings import TopNSettings
from .validation import RankingCheck


class TopNLearner(Learner[list[Part]]):
    CHANGING: tuple[str, ...] = ("sgd", "_rng", "_valid_ndcg")
    runaway_loss = 1e6
    sgd: Sgd

    def __init__(self, fit: Fit, settings: TopNSettings, defaults: EpochDefaults) -> None:
        check_first_step(settings, settings.lr_all)
        self._settings, self._rng, self._threads = settings, fit.rng, fit.threads
        self._epochs, self._defaults = Epochs(settings, settings.n_epochs), defaults
        self.advice, self._valid_ndcg = divergence_advice(settings, settings.lr_all), 0.0

    def _hold_out(
        self, users: np.ndarray, items: np.ndarray, shape: tuple[int, int], tunes: bool
    ) -> np.ndarray:
        """Plan the check and the stopping, and return the positives that are held out."""
        settings = self._settings
        share = settings.validation_fraction
        if share is None and not (self._epochs.stops_early or tunes):
            share = 0
        self._check = RankingCheck(users, items, shape, share, self._rng)
        has_held_out = len(self._check.held_out) > 0
        self.stopping = self._epochs.plan(self._defaults, has_held_out, lambda n: (n + 1) // 2)
        return self._check.held_out

    def _plan_step(self, first: float, epsilon: float, typical_loss: float) -> Step:
        settings = self._settings
        first = first if settings.lr_all is None else settings.lr_all
        if settings.optimizer == "sgd":
            return Step("constant", first)
        return adaerror_step(settings, first, epsilon, typical_loss, doubled=False)[0]

    @abstractmethod
    def _epoch(self, step_scale: float) -> Record: ...

    @abstractmethod
    def _current(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the factors in the numbering that `_hold_out` was given."""

    def search_epoch(self) -> Record:
        record = self._epoch(1.0)
        if len(self._check.held_out) and math.isfinite(record["train_loss"]):
            self._valid_ndcg = self._check.ndcg(*self._current(), self._threads)
            record["valid_ndcg"] = self._valid_ndcg
        return record

    def held_out_loss(self) -> float:
        return -self._valid_ndcg
