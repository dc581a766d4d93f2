"""Expected risk minimisation for matrix approximation."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from ..data import Ratings
from ..parameters import check_parameters, number
from ..training.rating_learner import Weigh
from ..training.sgd import Sgd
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

    reg_all: float | None = 0.04
    _: KW_ONLY
    shrink_share: float = number(0.5, 0, 1)
    shrink_factor: float = number(0.6, 1e-3, 1)

    def _weigher(self, data: Ratings, rng: np.random.Generator) -> Weigh:
        check_parameters(self)
        seed = int(
            rng.spawn(1)[0].integers(2**63)
        )  # Leaves the other draws as RSVD would have them.

        def weigh(sgd: Sgd, epoch: int) -> np.ndarray:
            marked = (
                np.random.default_rng([seed, epoch]).random(len(data), np.float32)
                < self.shrink_share
            )
            return 1 - marked * np.float32(1 - self.shrink_factor)

        return weigh
