"""Regularised SVD under any step rule."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from ..estimators.attributes import Fitted
from ..estimators.recommender import EVERY_JOB, Recommender
from ..learners.fit import Fit
from ..learners.ratings.checks import check_ratings
from ..learners.ratings.learner import RatingLearner
from ..learners.ratings.settings import RatingSettings
from ..learners.ratings.steps import OPTIMIZERS, Optimizer
from ..models import Biases, Factors
from ..parameters import choice, new_default, number


@dataclass(eq=False, repr=False)
class PlainModel(Recommender, RatingSettings):
    """AdaErrorSVD's parameters, with defaults that switch the extras off."""

    _OFFERS = EVERY_JOB

    pu, qi = Fitted(Factors, "pu"), Fitted(Factors, "qi")
    bu, bi = Fitted(Biases, "bu"), Fitted(Biases, "bi")
    new_user_bias_, new_item_bias_ = Fitted(Biases, "new_user"), Fitted(Biases, "new_item")

    n_factors: int = new_default(RatingSettings, "n_factors", 100)
    n_epochs: int | None = new_default(RatingSettings, "n_epochs", 40)
    biased: bool = choice(False, True)
    init_std_dev: float | None = new_default(RatingSettings, "init_std_dev", 0.03)
    reg_all: float | None = new_default(RatingSettings, "reg_all", 0.05)
    _: KW_ONLY
    priors: bool = choice(False, True)
    baseline_start: bool = choice(False, True)
    final_epochs: int | None = new_default(RatingSettings, "final_epochs", 0)


@dataclass(eq=False, repr=False)
class RSVD(PlainModel):
    """The AdaError paper's plain model, ``pu[u] @ qi[i]``, trained by a choice of optimiser.

    It takes every parameter of `AdaErrorSVD`, with defaults that switch the extras off.
    `RSVD.full` switches them on. With g = e q − μ p and the rate η = `lr_all`:

    ========  ==========================================================================
    sgd       p += η g
    decay     η / (1 + lr_decay × epochs done)
    two_rate  0.9 η if e² is above the last epoch's mean, else 1.1 η
    adagrad   η g / √(Σ g² + 1e-8), per parameter
    adadelta  memory 0.95 and ε = 1e-6; η scales the move and defaults to 1
    rmsprop   memory 0.9 and ε = 1e-8
    adam      memories 0.9 and 0.999, ε = 1e-8; a row's clock counts its own visits
    adaerror  as in `AdaErrorSVD`
    ========  ==========================================================================

    Examples
    --------
    >>> from adaerror_surprise import synthetic_ratings
    >>> model = RSVD(optimizer="adam", n_epochs=5).fit(synthetic_ratings(5_000, 200, 100))
    >>> len(model.history_)
    5
    """

    _: KW_ONLY
    optimizer: str = choice(*OPTIMIZERS)
    lr_decay: float = number(0.05)

    @classmethod
    def full(cls, **params: Any) -> Self:
        """Return AdaErrorSVD's default model, to be trained by the `optimizer` in `params`."""
        return cls(**vars(RatingSettings()) | params)

    def _learn(self, fit: Fit) -> None:
        if self.optimizer != "adaerror" and (self.ada_lambda or self.ada_beta or self.ada_epsilon):
            raise ValueError("ada_lambda, ada_beta and ada_epsilon need optimizer='adaerror'.")
        check_ratings(fit.data)
        fit.train(RatingLearner(fit, self, Optimizer(self.optimizer, self.lr_decay)))
