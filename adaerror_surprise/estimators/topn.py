"""AdaErrorTopN."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from ..engine.backends import DEVICES
from ..learners.fit import Fit
from ..learners.top_n.all_cells import AllCellsLearner
from ..learners.top_n.blend import learn_blend
from ..learners.top_n.settings import TopNSettings
from ..models import Completion, Factors
from ..parameters import choice
from .attributes import Fitted
from .recommender import EVERY_JOB, Recommender


@dataclass(eq=False, repr=False)
class AdaErrorTopN(Recommender, TopNSettings):
    """Top-N recommendation from clicks, purchases, counts or ratings, with AdaError steps.

    The score is a blend of signals: factors, items that go with the user's own, popularity, and
    where the data has times, trends, what follows the latest items, and habits. Their weights are
    learned on held-out events, and a signal that does not help is dropped.

    The factors' score is ``pu[u] @ qi[i]``, and they minimise::

        Σ_positives a b W w (1 − score)² + Σ_cells a b score² + λ (Σ_users a ‖p‖² + Σ_items b ‖q‖²)

    where a and b soften the weight of busy users and items, and w grows with a count. The sum over
    all cells is exact but costs only a k × k Gram matrix, which also preconditions the steps. Each
    positive adds its loss to its own E, and steps by λ' / √(E + ε) + β. Users and items take turns.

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
    signals : "auto", or one or a list of names
        Those that the blend may use: "factors", "popularity", "neighbours", "content", "trend",
        "sequence", "repeats" and "baskets". "factors" alone is the plain factor model, and so is
        `all_cells`.
    horizon : {"period", "next"}
        With times, whether lists aim at the coming days or at the user's very next event.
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
    device : {"cpu", "cuda"}
        "cuda" trains the factors, and makes `recommend_many`'s lists, on an NVIDIA GPU. It needs
        the `gpu` extra. One seed then gives close results, but not the same bits.
    item_features, user_features : frame indexed by raw id, optional
        Categories, numbers, lists of tags, short text or vectors, with any gaps. Those in a table
        are served even if the data has no row for them.
    ada_lambda, ada_beta, ada_epsilon, early_stopping, validation_fraction, n_iter_no_change, \
final_epochs, tol, callback, random_state, verbose, n_jobs
        As in `AdaErrorSVD`. `tol` applies to the mean training loss.

    Attributes
    ----------
    pu, qi : arrays
        Factors, by inner id.
    signals_ : dict
        The signals in use, each with its share of the differences between likely items.
    history_ : DataFrame
        One row per epoch: epoch, phase, train_loss, valid_ndcg, penalty and seconds.

    Examples
    --------
    >>> from adaerror_surprise import AdaErrorTopN, synthetic_ratings
    >>> clicks = synthetic_ratings(5_000, 200, 100).to_frame()[["user", "item"]]
    >>> len(AdaErrorTopN(random_state=0).fit(clicks).recommend(3, n=5))
    5
    """

    _: KW_ONLY
    item_features: Any = None
    user_features: Any = None
    device: str = choice(*DEVICES)

    _OFFERS = (*EVERY_JOB, "features", "devices")

    pu, qi = Fitted(Factors, "pu"), Fitted(Factors, "qi")

    @property
    def signals_(self) -> dict[str, float]:
        """The signals in use, each with its share of the differences between likely items."""
        mixture = self.model_.mixture
        shares = {"factors": 1.0} if mixture is None else mixture.shares()
        completion = self.model_.find(Completion)
        return shares | ({"baskets": completion.shares()["baskets"]} if completion else {})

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
            "ada_lambda": 0.01 if params.get("lr_all") is None else None,
            "ada_beta": 1e-4,
            "ada_epsilon": 1e-8,
            "init_std_dev": 0.1,
            "final_epochs": 0,
        }
        return cls(**published | params)

    def _learn(self, fit: Fit) -> None:
        if self.loss != "squared" and not self.all_cells:
            raise ValueError(
                f"loss={self.loss!r} must visit every cell: give all_cells=True, or use "
                "AdaErrorTopN.paper(loss=...)."
            )
        if self.all_cells and self.blends:
            raise ValueError("all_cells=True fits the factors alone: leave signals unset.")
        confidences = fit.choose_positives(self.threshold, self.counts)
        if self.all_cells:
            fit.train(AllCellsLearner(fit, confidences, self))
        else:
            learn_blend(fit, confidences, self)
