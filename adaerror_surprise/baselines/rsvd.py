"""Regularised SVD under any step rule."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from ..checks import check_choice, check_number
from ..estimators.sgd_ratings import SgdRatingModel
from ..training.settings import RatingSettings
from ..training.step_rules import OPTIMIZERS


@dataclass(eq=False, repr=False)
class PlainModel(SgdRatingModel):
    """AdaErrorSVD's parameters, with defaults that switch the extras off."""

    n_factors: int = 100
    n_epochs: int | None = 40
    biased: bool = False
    init_std_dev: float | None = 0.03
    reg_all: float | None = 0.05
    _: KW_ONLY
    priors: bool = False
    baseline_start: bool = False
    final_epochs: int | None = 0

    def _optimizer(self) -> tuple[str, float]:
        return "sgd", 0.0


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
    optimizer: str = "sgd"
    lr_decay: float = 0.05

    @classmethod
    def full(cls, **params: Any) -> Self:
        """Return AdaErrorSVD's default model, to be trained by the `optimizer` in `params`."""
        return cls(**vars(RatingSettings()) | params)

    def _optimizer(self) -> tuple[str, float]:
        check_choice("optimizer", self.optimizer, OPTIMIZERS)
        check_number("lr_decay", self.lr_decay)
        if self.optimizer != "adaerror" and (self.ada_lambda or self.ada_beta or self.ada_epsilon):
            raise ValueError("ada_lambda, ada_beta and ada_epsilon need optimizer='adaerror'.")
        return self.optimizer, self.lr_decay
