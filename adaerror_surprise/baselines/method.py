"""What the baselines with their own training share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..checks import Seed
from ..engine.learner import Record
from ..estimators.attributes import Fitted
from ..estimators.recommender import Recommender
from ..learners.fit import Fit
from ..learners.ratings.biases import Pattern, fit_baseline
from ..learners.ratings.checks import check_ratings
from ..models import Biases
from ..parameters import choice, function, jobs, number


@dataclass(eq=False, repr=False, kw_only=True)
class Method(Recommender):
    random_state: Seed = None
    verbose: bool = False
    n_jobs: int | None = jobs()


@dataclass(eq=False, repr=False, kw_only=True)
class WithEpochs:
    callback: Callable[[Any, Record], object] | None = function()


@dataclass(eq=False, repr=False, kw_only=True)
class RankingMethod(Method):
    """Rows become positives as in AdaErrorTopN."""

    threshold: float | None = number(None, -1e30, 1e30)
    counts: bool | None = choice(None, True, False)

    def _positives(self, fit: Fit) -> np.ndarray:
        return fit.choose_positives(self.threshold, self.counts)


class RatingMethod(Method):
    """It fits what a mean and two biases leave over, and that only for known users and items."""

    bu, bi = Fitted(Biases, "bu"), Fitted(Biases, "bi")


class Residuals(NamedTuple):
    """What the biases leave over, in units of its deviation, so that no setting needs a scale."""

    biases: Biases
    unit: float
    values: np.ndarray


def fit_biases(fit: Fit) -> Residuals:
    """Add a mean and two biases to the fit."""
    check_ratings(data := fit.data)
    pairs = data.user_codes, data.item_codes
    baseline = fit_baseline(Pattern(pairs, data.shape), data.values - data.mean)
    (bu, bi), unit = baseline.biases, baseline.noise or 1.0
    fit.parts.append(biases := Biases(data.mean + baseline.offset, bu, bi, 0.0, 0.0, True))
    return Residuals(biases, unit, (data.values - biases.pair_scores(*pairs)) / unit)
