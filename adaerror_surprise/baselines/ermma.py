"""Expected risk minimisation for matrix approximation."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from ..engine.sgd import Sgd
from ..learners.fit import Fit
from ..learners.ratings.checks import check_ratings
from ..learners.ratings.learner import RatingLearner, Weigh
from ..learners.ratings.settings import RatingSettings
from ..learners.ratings.steps import Optimizer
from ..parameters import new_default, number
from .rsvd import PlainModel


@dataclass(eq=False, repr=False)
class ERMMA(PlainModel):
    """Expected risk minimisation for matrix approximation (Li et al. 2017).

    In each epoch a random `shrink_share` of the ratings have their error scaled by `shrink_factor`.
    The penalty is not scaled, so it counts for more than in `RSVD`. No public code is known and we
    could not check the paper, which may scale the whole step.

    It also takes the parameters of `AdaErrorSVD`.

    Parameters
    ----------
    shrink_share, shrink_factor : float
    """

    reg_all: float | None = new_default(RatingSettings, "reg_all", 0.04)
    _: KW_ONLY
    shrink_share: float = number(0.5, 0, 1)
    shrink_factor: float = number(0.6, 1e-3, 1)

    def _learn(self, fit: Fit) -> None:
        check_ratings(fit.data)
        fit.train(RatingLearner(fit, self, Optimizer("sgd"), self._weigher(fit)))

    def _weigher(self, fit: Fit) -> Weigh:
        data, rng = fit.data, fit.rng
        seed = int(rng.spawn(1)[0].integers(2**63))  # The other draws stay as in RSVD.

        def weigh(sgd: Sgd, epoch: int) -> np.ndarray:
            marked = (
                np.random.default_rng([seed, epoch]).random(len(data), np.float32)
                < self.shrink_share
            )
            return 1 - marked * np.float32(1 - self.shrink_factor)

        return weigh
