"""The ranker behind a rating model's lists. It learns who takes what, from every rating."""

import numpy as np

from ...models import GradedPositives, Liking, Model, Noise
from ...threads import Threads
from ..fit import Fit
from . import constants
from .blend import learn_blend
from .settings import SIGNALS, TopNSettings

_SETTINGS = TopNSettings(signals=[name for name in SIGNALS if name != "repeats"])


def fit_ranker(rater: Model, threads: Threads) -> Model:
    data, liking = rater.data, rater[Liking]
    slopes = (slope / liking.noise for slope in (constants.GRADE_SLOPE, constants.LIKING_SLOPE))
    fit = Fit(data, np.random.default_rng(liking.seed), threads)
    learn_blend(fit, fit.rank_by(GradedPositives.of_ratings(data, *slopes)), _SETTINGS)
    return fit.model().without(Noise).checked()
