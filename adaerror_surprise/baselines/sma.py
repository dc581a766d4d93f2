"""Stable matrix approximation."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from ..engine.sgd import Sgd, root_mean_square
from ..learners.fit import Fit
from ..learners.ratings.checks import check_ratings
from ..learners.ratings.learner import RatingLearner, Weigh
from ..learners.ratings.settings import RatingSettings
from ..learners.ratings.steps import Optimizer
from ..parameters import count, new_default, number
from .rsvd import PlainModel

_LEAST_RMSE = 0.3  # Of the ratings' deviation. Weights are 1 / RMSE, and must not run away.


@dataclass(eq=False, repr=False)
class SMA(PlainModel):
    """Stable matrix approximation (Li, Chen, Lv, Yan, Shang and Chu 2016).

    It minimises the RMSE over all ratings plus that over K subsets which lean towards hard ones. A
    rating is easy if an `RSVD` of the same settings fits it to within its RMSE. Easy ratings join a
    pool with probability `easy_share` and hard ones with the rest, and each subset leaves out a Kth
    of the pool; we could not check this against the paper. As in the authors' code, a rating weighs
    1 / RMSE + Σ 1 / (2 K RMSE_s) over its subsets s. The RMSEs are refreshed each epoch.

    It also takes the parameters of `AdaErrorSVD`.

    Parameters
    ----------
    n_subsets : int
    easy_share : float
    """

    reg_all: float | None = new_default(RatingSettings, "reg_all", 0.12)
    _: KW_ONLY
    n_subsets: int = count(3, 0, 100)
    easy_share: float = number(0.8, 0, 1)

    def _learn(self, fit: Fit) -> None:
        check_ratings(fit.data)
        fit.train(RatingLearner(fit, self, Optimizer("sgd"), self._weigher(fit)))

    def _weigher(self, fit: Fit) -> Weigh:
        data, rng = fit.data, fit.rng
        plain = Fit(data, rng, fit.threads)
        plain.train(RatingLearner(plain, self, Optimizer("sgd")))
        estimates = plain.model().plain.pair_scores(data.user_codes, data.item_codes)
        errors = np.abs(data.values - estimates)
        chances = np.where(errors <= root_mean_square(errors), self.easy_share, 1 - self.easy_share)
        k, least = self.n_subsets, _LEAST_RMSE * (data.values.std() or 1)
        # The subset that leaves each rating out, or k for none.
        left_out = np.where(
            rng.random(len(data)) < chances, rng.integers(k or 1, size=len(data)), k
        )
        sizes = np.maximum(len(data) - np.bincount(left_out, minlength=k + 1)[:k], 1)

        def weigh(sgd: Sgd, epoch: int) -> np.ndarray:
            parts = left_out.take(sgd.schedule.positions)
            squares = np.bincount(parts, sgd.errors(slice(None)) ** 2, k + 1)
            whole = max(np.sqrt(squares.sum() / len(data)), least)
            shares = 1 / (2 * k * np.maximum(np.sqrt((squares.sum() - squares[:k]) / sizes), least))
            return (1 / whole + shares.sum() - np.append(shares, 0)).astype(np.float32).take(parts)

        return weigh
