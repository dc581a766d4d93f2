"""AdaErrorSVD's fit: the factors and biases, and then what their held-out errors show."""

import numpy as np

from ...engine.shards import ALONE
from ...models import Liking
from ..fit import Fit
from .drift import drift_of, study_drift
from .held_out import HeldOut
from .learner import RatingLearner
from .settings import RatingSettings
from .spread import deviation_of, spread_of, study_spread
from .steps import Optimizer


def learn_ratings(fit: Fit, settings: RatingSettings) -> None:
    data, is_whole = fit.data, fit.shards is ALONE
    unit = deviation_of(data, fit.shards)

    def study(held: HeldOut) -> list[np.ndarray]:
        return [study_spread(held, data, unit), *(study_drift(held, data) if is_whole else ())]

    fit.train(learner := RatingLearner(fit, settings, Optimizer(), study=study))
    findings, noise = learner.findings, learner.noise
    del learner
    weights = findings[0] if findings else None
    fit.parts.append(spread_of(fit.model(), weights, noise, unit, fit.shards))
    if findings[1:] and (drift := drift_of(fit, findings[1:])):
        fit.parts.append(drift)
    if is_whole:
        fit.parts.append(Liking(noise, int(fit.rng.integers(2**63))))
