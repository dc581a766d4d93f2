"""The ranker behind a rating model's lists. It learns who takes what, from every rating."""

import numpy as np

from ...engine.device import CPU, Device
from ...models import GradedPositives, Liking, Model, Noise
from ...threads import Threads
from ..features.catalogue import fitted_model
from ..fit import Fit
from . import constants
from .blend import learn_blend
from .settings import SIGNALS, TopNSettings

_SETTINGS = TopNSettings(signals=[name for name in SIGNALS if name != "repeats"])


def fit_ranker(rater: Model, threads: Threads, device: Device = CPU) -> Model:
    data, liking = rater.data, rater[Liking]
    device.check_room(len(data), sum(data.shape), _SETTINGS.n_factors)
    slopes = [slope / liking.noise for slope in (constants.GRADE_SLOPE, constants.LIKING_SLOPE)]

    def learn(fit: Fit) -> None:
        learn_blend(fit, fit.rank_by(GradedPositives.of_ratings(fit.data, *slopes)), _SETTINGS)

    fit = Fit(
        data, np.random.default_rng(liking.seed), threads, parts=[*rater.features], device=device
    )
    return fitted_model(fit, learn).without(Noise)
