"""Rating methods that combine many small factor models."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..data import IdMap, Log, Ratings
from ..learners.fit import Fit
from ..learners.ratings.learner import RatingLearner
from ..learners.ratings.settings import RatingSettings
from ..learners.ratings.steps import Optimizer
from ..models import Biases, Factors
from ..parameters import choice, count, number, rank
from .method import RatingMethod, Residuals

Subset = tuple[np.ndarray, np.ndarray | None]  # Training rows, and their weights if they differ.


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
        self, fit: Fit, residuals: Residuals, subsets: Iterable[Subset], total: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Fit the residuals of each subset in turn, yield its factors, and then set the history."""
        histories, bar = [], tqdm(subsets, total=total, unit="model", disable=not fit.verbose)
        for member, (rows, weights) in enumerate(bar):
            pu, qi, history = fit_member(
                fit, rows, residuals.values[rows], weights, self._settings()
            )
            histories.append(history.assign(member=member))
            yield pu, qi * np.float32(residuals.unit)
        fit.history = pd.concat(histories, ignore_index=True)

    def _settings(self) -> RatingSettings:
        given = {name: getattr(self, name) for name in ("lr_all", "reg_all", "biased")}
        return RatingSettings(
            self.n_factors, self.n_epochs, priors=False, validation_fraction=0, **given
        )


def fit_member(
    fit: Fit,
    rows: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray | None,
    settings: RatingSettings,
) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """Return the factors, zero for users and items that have none of the rows, and the history."""
    data, k = fit.data, settings.n_factors
    pu, qi = (np.zeros((n, k + 2 * settings.biased), np.float32) for n in data.shape)
    if len(rows) == 0:
        return pu, qi, pd.DataFrame()
    log = Log(data.user_codes[rows], data.item_codes[rows], values)
    subset = Ratings(IdMap(np.arange(data.n_users)), IdMap(np.arange(data.n_items)), log)
    own = Fit(subset.take(np.arange(len(rows))), fit.rng, fit.threads)
    weigh = None if weights is None else lambda sgd, _: weights.take(sgd.schedule.positions)
    own.train(RatingLearner(own, settings, Optimizer("sgd"), weigh))
    model, users, items = own.model(), own.data.users.ids, own.data.items.ids
    pu[users, :k], qi[items, :k] = model[Factors].sides
    if settings.biased:
        pu[users, k], qi[items, k] = model[Biases].level + model[Biases].bu, 1
        pu[users, k + 1], qi[items, k + 1] = 1, model[Biases].bi
    return pu, qi, own.history
