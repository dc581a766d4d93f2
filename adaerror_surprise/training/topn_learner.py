"""What the two ways of training AdaErrorTopN share: the check, the stopping and the steps."""

import math

import numpy as np

from ..threads import Threads
from .driver import Record
from .ranking_check import RankingCheck
from .sgd import Sgd, Step
from .step_rules import adaerror_step
from .topn_settings import TopNSettings


class TopNLearner:
    """Most of a `driver.Learner`."""

    CHANGING: tuple[str, ...] = ("sgd", "_rng", "_valid_ndcg")
    loss_name = "train_loss"
    runaway_loss = 1e6
    sgd: Sgd
    # The defaults for the most epochs, the patience, and the epochs if nothing is held out.
    _MOST_EPOCHS: int
    _PATIENCE: int
    _UNWATCHED_EPOCHS: int

    def __init__(self, settings: TopNSettings, rng: np.random.Generator, threads: Threads) -> None:
        self._settings, self._rng, self._threads = settings, rng, threads
        self._valid_ndcg = 0.0

    def _hold_out(
        self, users: np.ndarray, items: np.ndarray, shape: tuple[int, int], tunes: bool
    ) -> np.ndarray:
        """Plan the check and the stopping, and return the positives that are held out."""
        settings = self._settings
        share = settings.validation_fraction
        if share is None and not (settings._stops_early() or tunes):
            share = 0
        self._check = RankingCheck(users, items, shape, share, self._rng)
        stops_early = settings._stops_early() and len(self._check.held_out) > 0
        total = settings._total_epochs(self._MOST_EPOCHS if stops_early else self._UNWATCHED_EPOCHS)
        patience = (settings.n_iter_no_change or self._PATIENCE) if stops_early else None
        self.stopping = settings._stopping(total, (total + 1) // 2, patience)
        return self._check.held_out

    def _plan_step(self, first: float, epsilon: float, typical_loss: float) -> Step:
        settings = self._settings
        first = first if settings.lr_all is None else settings.lr_all
        if settings.optimizer == "sgd":
            return Step("constant", first)
        return adaerror_step(settings, first, epsilon, typical_loss, doubled=False)[0]

    def _epoch(self, step_scale: float) -> Record:
        raise NotImplementedError

    def _current(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the factors in the numbering that `_hold_out` was given."""
        raise NotImplementedError

    def search_epoch(self) -> Record:
        record = self._epoch(1.0)
        if len(self._check.held_out) and math.isfinite(record["train_loss"]):
            self._valid_ndcg = self._check.ndcg(*self._current(), self._threads)
            record["valid_ndcg"] = self._valid_ndcg
        return record

    def held_out_loss(self) -> float:
        return -self._valid_ndcg
