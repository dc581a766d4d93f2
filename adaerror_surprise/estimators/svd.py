"""AdaErrorSVD."""

from collections.abc import Hashable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from ..engine.backends import DEVICES
from ..learners.fit import Fit
from ..learners.ratings.checks import check_ratings
from ..learners.ratings.full import learn_ratings
from ..learners.ratings.settings import RatingSettings, rating_settings
from ..models import Biases, Factors, Model
from ..parameters import check_parameters, choice
from ..persistence import FilePath
from ..serving import estimates
from .attributes import Fitted
from .recommender import EVERY_JOB, Recommender


class Cluster(Protocol):
    def takes(self, source: Any) -> bool: ...

    def fit(self, source: Any, settings: RatingSettings) -> Model: ...


@dataclass(eq=False, repr=False)
class AdaErrorSVD(Recommender, RatingSettings):
    """Matrix factorisation of ratings with AdaError steps: a replacement for Surprise's SVD.

    The estimate is ``mean + bu[u] + bi[i] + pu[u] @ qi[i]``. Each rating keeps the sum E of its
    squared errors, and one visit with error e does::

        E += e²
        η  = λ / √(E + ε) + β
        p += 2η (e q − μ_u (p − z_u))        q += 2η (e p − μ_i (q − z_i))

    and likewise for the biases. A rating that stays hard to fit thus gets small steps. z is a
    prior that is regressed on who rated what. The shrink 2ημ is capped at 1, since with a tiny ε
    a well-fitted rating's first step could otherwise flip a vector's sign.

    Given a time, the estimate also follows the user's mood and drift, and the item's. Lists go by
    the chance that the user takes an item and likes it, for which the first list fits a ranker.

    Every parameter left at None is chosen from the data, whatever the rating scale. A value that
    you give is used as given.

    Parameters
    ----------
    n_factors : int
        At most 10,000. More than the default 64 gains a little accuracy on large data. On very
        sparse data the default trains only the first 16 or 32, and leaves the rest at zero.
    n_epochs : int, optional
        The number of passes. By default the fit stops when held-out ratings stop improving.
    biased : bool
        False leaves out the mean and the biases.
    init_mean, init_std_dev : float
        The normal distribution that the factors start from.
    lr_all, lr_bu, lr_bi, lr_pu, lr_qi : float, optional
        The first step, 2η, for a rating with a typical error. Later steps are smaller.
    reg_all, reg_bu, reg_bi, reg_pu, reg_qi : float, optional
        The penalty μ per visit. By default it is learned, and differs for each user and item.
    random_state : int, RandomState or Generator, optional
        One seed gives the same bits for any `n_jobs`, on one instruction set.
    verbose : bool
        Show a progress bar.
    ada_lambda, ada_beta, ada_epsilon : float, optional
        The paper's λ, β and ε. Give `ada_lambda` or `lr_all`, not both. ε defaults to 40 times the
        variance of the noise, and up to 200 times for a small `lr_all`. A smaller ε resists false
        ratings more, and fits clean ones less.
    priors : bool
        False shrinks towards zero, instead of towards what is typical given who rated what.
    baseline_start : bool
        Start from a fitted model of biases alone, not from zero.
    shuffle : bool
        Visit the blocks of ratings in a new order each epoch.
    early_stopping : bool, optional
        Stop on held-out ratings and go back to the best epoch; `n_epochs` is then an upper limit.
        By default it is on unless `n_epochs` is given.
    validation_fraction : float, optional
        The share held out to learn the penalty and when to stop. By default a tenth, at most
        50,000 ratings, and none below 500 ratings.
    n_iter_no_change : int, optional
        How many epochs may pass without a held-out gain of 0.2%. By default 5; fewer on sparse
        data, and more for a small `lr_all`.
    final_epochs : int, optional
        The last epochs, in which the held-out ratings rejoin, the step is annealed and the
        parameters are averaged. They count towards `n_epochs`, and by default are half of it.
    tol : float, optional
        End the search when the training RMSE falls by no more than this in an epoch.
    callback : callable, optional
        Called as ``callback(model, record)`` after each epoch, with a model that can predict and
        the epoch's row of `history_`. Returning True ends the fit there.
    n_jobs : int, optional
        Threads. By default all cores, or a joblib worker's share of them.
    device : {"cpu", "cuda"}
        "cuda" trains the factors, and makes `recommend_many`'s lists, on an NVIDIA GPU. It needs
        the `gpu` extra. One seed then gives close results, but not the same bits.
    item_features, user_features : frame indexed by raw id, optional
        Categories, numbers, lists of tags, short text or vectors, with any gaps. Those in a table
        are served even if the data has no row for them.

    Attributes
    ----------
    pu, qi, bu, bi : arrays
        Factors and biases, by inner id.
    new_user_bias_, new_item_bias_ : float
        The bias of a user or item that training never saw.
    history_ : DataFrame
        One row per epoch: epoch, phase, train_rmse, valid_rmse, penalty and seconds.

    Examples
    --------
    >>> from adaerror_surprise import AdaErrorSVD, synthetic_ratings
    >>> model = AdaErrorSVD(random_state=0).fit(synthetic_ratings(5_000, 200, 100))
    >>> 1 <= model.predict(3, 7).est <= 5
    True
    >>> model.predict("nobody", 7).details
    {'was_impossible': False, 'unknown': 'user'}
    """

    _: KW_ONLY
    item_features: Any = None
    user_features: Any = None
    device: str = choice(*DEVICES)

    _OFFERS = (*EVERY_JOB, "features", "devices")
    cluster: ClassVar[Cluster]  # The package sets it, since clusters are a layer above this one.

    pu, qi = Fitted(Factors, "pu"), Fitted(Factors, "qi")
    bu, bi = Fitted(Biases, "bu"), Fitted(Biases, "bi")
    new_user_bias_, new_item_bias_ = Fitted(Biases, "new_user"), Fitted(Biases, "new_item")

    @classmethod
    def paper(cls, **params: Any) -> Self:
        """Return Algorithm 1 of Li et al. (WWW 2018) with its published settings.

        This is a preset of ordinary parameters, any of which `params` may replace. The paper
        gives no starting distribution; this one is N(0, 0.01²).
        """
        published: dict[str, Any] = {
            "n_factors": 500,
            "n_epochs": 1000,
            "tol": 1e-5,
            "reg_all": 0.02,
            "ada_lambda": 0.01 if params.get("lr_all") is None else None,
            "ada_beta": 1e-4,
            "ada_epsilon": 1e-8,
            "init_std_dev": 0.01,
            "biased": False,
            "priors": False,
            "baseline_start": False,
            "shuffle": False,
            "final_epochs": 0,
        }
        return cls(**published | params)

    def fit(
        self, trainset: Any, *, checkpoint: FilePath | None = None, checkpoint_seconds: float = 60
    ) -> Self:
        """Learn from the data. A fit that fails or is interrupted leaves the model as it was.

        Parameters
        ----------
        trainset : Trainset, Dataset, Ratings, frame, sparse matrix or list of tuples
            A Dask DataFrame, or the path of Parquet files, is fitted on the current Dask client,
            and gives a serving-only model.
        checkpoint : path, optional
            Keep the fit's state there, so that after a crash the same call carries on to the same
            result. The file is removed when the fit ends.
        checkpoint_seconds : float
            The time between writes.

        Returns
        -------
        self
        """
        if not self.cluster.takes(trainset):
            return super().fit(
                trainset, checkpoint=checkpoint, checkpoint_seconds=checkpoint_seconds
            )
        if checkpoint is not None or self.callback is not None:
            raise ValueError("A fit on a cluster takes no checkpoint and no callback.")
        if self.item_features is not None or self.user_features is not None or self.device != "cpu":
            raise ValueError("A fit on a cluster takes no features, and no GPU.")
        check_parameters(self)
        return self._adopt(self.cluster.fit(trainset, rating_settings(self)))

    def predict_std(self, users: Iterable[Hashable], items: Iterable[Hashable]) -> np.ndarray:
        """Say how far each rating is likely to be from its estimate.

        Parameters
        ----------
        users, items : sequences of raw ids, of one length

        Returns
        -------
        ndarray
            A standard deviation for each pair. About nine ratings in ten lie within 1.645 of them
            of the timeless estimate. It is larger for users and items with few or noisy ratings.

        Examples
        --------
        >>> model.predict_std([3, "nobody"], [7, 7]).shape
        (2,)
        """
        return estimates.deviations(self.model_, *self._codes(users, items))

    def _learn(self, fit: Fit) -> None:
        check_ratings(fit.data)
        learn_ratings(fit, self)
