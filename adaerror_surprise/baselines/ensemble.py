"""Rating methods that combine many small factor models."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..data import IdMap, Log, Ratings
from ..parameters import choice, count, number, rank
from ..threads import Threads
from ..training.driver import run_epochs
from ..training.rating_learner import RatingLearner
from ..training.settings import RatingSettings
from .rating_method import RatingMethod

Part = tuple[np.ndarray, np.ndarray | None]  # Training rows, and their weights if they differ.


@dataclass(eq=False, repr=False)
class Ensemble(RatingMethod):
    n_factors: int = rank(20)
    n_epochs: int = count(30, 0)
    reg_all: float = number(0.07)
    lr_all: float | None = number(None)
    biased: bool = choice(True, False)

    @property
    def _width(self) -> int:
        """A member's biases are two more factors."""
        return self.n_factors + 2 * self.biased

    def _members(
        self, parts: Iterable[Part], total: int, rng: np.random.Generator, threads: Threads
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Fit the residuals of each part in turn, yield its factors, and then set `history_`."""
        residuals, histories = self._residuals(), []
        for member, (rows, weights) in enumerate(
            tqdm(parts, total=total, unit="model", disable=not self.verbose)
        ):
            part = rows, residuals[rows], weights
            pu, qi, history = self._fit_member(*part, self._settings(), rng, threads)
            histories.append(history.assign(member=member))
            yield pu, qi * np.float32(self._unit)
        self.history_ = pd.concat(histories, ignore_index=True)

    def _settings(self) -> RatingSettings:
        given = {name: getattr(self, name) for name in ("lr_all", "reg_all", "biased")}
        return RatingSettings(
            self.n_factors, self.n_epochs, priors=False, validation_fraction=0, **given
        )

    def _fit_member(
        self,
        rows: np.ndarray,
        values: np.ndarray,
        weights: np.ndarray | None,
        settings: RatingSettings,
        rng: np.random.Generator,
        threads: Threads,
    ) -> tuple[np.ndarray, np.ndarray, Any]:
        """Return the factors, zero for users and items that have none of the rows, and history."""
        data = self._data
        k = settings.n_factors
        pu, qi = (np.zeros((n, k + 2 * settings.biased), np.float32) for n in data.shape)
        if len(rows) == 0:
            return pu, qi, pd.DataFrame()
        users, items = (IdMap(np.arange(n)) for n in data.shape)
        part = Ratings(users, items, Log(data.user_codes[rows], data.item_codes[rows], values))
        part = part.take(np.arange(len(rows)))
        weigh = None if weights is None else lambda sgd, _: weights.take(sgd.schedule.positions)
        learner = RatingLearner(part, settings, ("sgd", 0.0), rng, threads, weigh)
        history = run_epochs(learner, learner.stopping, None, False)
        fitted = learner.fitted()
        pu[part.users.ids, :k], qi[part.items.ids, :k] = fitted["pu"], fitted["qi"]
        if settings.biased:
            pu[part.users.ids, k], qi[part.items.ids, k] = part.mean + fitted["bu"], 1
            pu[part.users.ids, k + 1], qi[part.items.ids, k + 1] = 1, fitted["bi"]
        return pu, qi, history
