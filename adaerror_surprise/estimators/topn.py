"""AdaErrorTopN."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from ..data import Ratings
from ..kernels import ordering
from ..scoring.fold_in import RankingFoldIn
from ..scoring.scorers import FactorScorer
from ..threads import Threads, thread_count
from ..training.all_cells import AllCellsLearner
from ..training.checkpoint import Checkpoint
from ..training.implicit import ImplicitLearner, user_weights
from ..training.spectral import gram
from ..training.topn_settings import Positives, TopNSettings
from .factor_model import FACTOR_LAYOUT, FactorModel
from .ranker import POSITIVES, FactorRanker
from .saving import Layout
from .updates import grown


@dataclass(eq=False, repr=False)
class AdaErrorTopN(FactorRanker, FactorModel, TopNSettings):
    """Top-N recommendation from clicks, purchases, counts or ratings, with AdaError steps.

    The score is ``pu[u] @ qi[i]``. The default model minimises::

        Σ_users a (W Σ_positives w (1 − score)² + Σ_items score² + λ ‖p‖²)  +  λ Σ_items ‖q‖²

    where a softens the weight of busy users, and w grows with a count. The sum over all cells is
    exact but costs only a k × k Gram matrix, which also preconditions the steps. Each positive adds
    its loss to its own E, and steps by λ' / √(E + ε) + β. Users and items take turns.

    `predict` and `test` give an item's percentile among the user's unseen items, from 0 to 1,
    against a true value of 1. Surprise's MAE is thus the mean percentile rank, and its searches
    pick the better ranker. ``details["score"]`` and `recommend` give the raw score, which is never
    clipped.

    Parameters
    ----------
    n_factors : int
        At most 10,000.
    n_epochs : int, optional
        By default the fit stops when the NDCG of held-out positives stops improving.
    threshold : float, optional
        Only rows with at least this value are positives. The others still count as seen.
    counts : bool, optional
        Treat values as counts: zero or less is no positive, and the rest weigh log(1 + count). By
        default that follows the data's `kind`. Ratings are positives of equal weight.
    reg_all : float, optional
        λ / W, the singular value below which a pattern is taken for noise; with `all_cells`, the
        paper's μ per visit. By default it is chosen on held-out positives.
    lr_all : float, optional
        The first step. 1 is about a Newton step; with `all_cells` it is the paper's η.
    negative_weight : float, optional
        The weight of an empty cell, where a positive has 1; that is 1 / W. By default it follows
        the density, and with `all_cells` it is 0.04.
    all_cells : bool
        Visit every cell of the matrix, as Algorithm 2 does, with a target of −1 in empty ones. This
        needs about 45 bytes a cell, and is refused above 100 million cells.
    loss : {"squared", "exponential", "logistic", "hinge"}
        All but "squared" need `all_cells`.
    optimizer : {"adaerror", "sgd"}
        "sgd" takes constant steps, for comparison.
    init_std_dev : float, optional
        Start from normal noise. By default the start is a shrunk SVD; with `all_cells`, 0.1.
    ada_lambda, ada_beta, ada_epsilon, early_stopping, validation_fraction, n_iter_no_change, \
final_epochs, tol, callback, random_state, verbose, n_jobs
        As in `AdaErrorSVD`. `tol` applies to the mean training loss.

    Attributes
    ----------
    pu, qi : arrays
        Factors, by inner id.
    history_ : DataFrame
        One row per epoch: epoch, phase, train_loss, valid_ndcg, penalty and seconds.

    Examples
    --------
    >>> from adaerror_surprise import AdaErrorTopN, synthetic_ratings
    >>> clicks = synthetic_ratings(5_000, 200, 100).to_frame()[["user", "item"]]
    >>> len(AdaErrorTopN(random_state=0).fit(clicks).recommend(3, n=5))
    5
    """

    _LAYOUT: ClassVar[Layout] = {
        **FACTOR_LAYOUT,
        **POSITIVES,
        "_positive_weight": (np.float64, ()),
        "_cutoff": (np.float64, ()),
        "_all_cells": (np.bool_, ()),
    }

    @classmethod
    def paper(cls, **params: Any) -> Self:
        """Return Algorithm 2 of Li et al. (WWW 2018) with its published settings.

        This is a preset of ordinary parameters, any of which `params` may replace. The paper gives
        no rank or start. Its μ is too strong for MovieLens 1M, where `reg_all=0.00015` does better.
        """
        published: dict[str, Any] = {
            "all_cells": True,
            "loss": "exponential",
            "n_factors": 100,
            "n_epochs": 1000,
            "tol": 1e-5,
            "reg_all": 0.001,
            "negative_weight": 0.04,
            "ada_lambda": None if "lr_all" in params else 0.01,
            "ada_beta": 1e-4,
            "ada_epsilon": 1e-8,
            "init_std_dev": 0.1,
            "final_epochs": 0,
        }
        return cls(**published | params)

    def _fit(self, data: Ratings, checkpoint: Checkpoint | None = None) -> None:
        self._check_settings()
        positives = Positives.of(data, self.threshold, self.counts)
        rng = self._generator(checkpoint)
        self._positives, self._all_cells = np.array(positives), bool(self.all_cells)
        with Threads(thread_count(self.n_jobs)) as threads:
            make = AllCellsLearner if self.all_cells else ImplicitLearner
            self._train(make(data, positives.weights(data.values), self, rng, threads), checkpoint)

    def _fold_in(self, side: int, partners: Any, threads: Threads) -> RankingFoldIn:
        factors = (self.qi, self.pu)[side]
        activity = self._activity if side else np.ones(len(factors), np.float32)
        products = gram(factors, np.sqrt(activity), threads) / self._positive_weight
        return RankingFoldIn(factors[partners], activity[partners], products, self._cutoff)

    @cached_property
    def _activity(self) -> np.ndarray:
        likes = self._likes().astype(np.float32)
        return user_weights(ordering.sum_by(self._data.user_codes, len(self.pu), likes))

    def _scorer_for(self, rows: np.ndarray) -> FactorScorer:
        return FactorScorer(rows, self.qi)

    def _rows(self, side: int, which: np.ndarray) -> np.ndarray:
        return (self.pu, self.qi)[side][which]

    def _set_rows(self, side: int, which: np.ndarray, rows: np.ndarray) -> None:
        (self.pu, self.qi)[side][which] = rows

    def _adopt(self, data: Ratings) -> None:
        if self._all_cells:
            raise ValueError("partial_fit does not work with all_cells. Fit again instead.")
        self.pu, self.qi = grown(self.pu, data.n_users), grown(self.qi, data.n_items)
        self._data = data

    def _changes(self, rows: np.ndarray, old_values: np.ndarray) -> np.ndarray:
        now, before = (self._entry_values(v, 0) for v in (self._data.values[rows], old_values))
        return np.maximum(now - before, 0)

    def _losses(self, data: Ratings, rows: slice) -> np.ndarray:
        scores = self._pair_scores(data.user_codes[rows], data.item_codes[rows])
        # Users and items each visit a positive once in an epoch.
        return 2 * self._entry_values(data.values[rows], 0) * (1 - scores) ** 2
