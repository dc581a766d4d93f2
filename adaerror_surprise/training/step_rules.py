"""The optimisers by name, and the step that each takes in a given epoch."""

import math
from dataclasses import dataclass

from .settings import RatingSettings, SgdSettings
from .sgd import MOMENT_RULES, Step

OPTIMIZERS = ("sgd", "decay", "two_rate", *MOMENT_RULES, "adaerror")

# The first step times the noise. Annealing and averaging remove what a bold step adds.
_BOLD_STEP, _PLAIN_STEP = 0.06, 0.008
# ε in units of the noise's variance: the number of epochs before errors start to slow a rating.
_EPSILON, _MOST_DELAY = 40, 5
_MOMENT_RATES = {"adagrad": 0.05, "adadelta": 1.0, "rmsprop": 0.001, "adam": 0.001}
_MOMENT_EPSILONS = {"adagrad": 1e-8, "adadelta": 1e-6, "rmsprop": 1e-8, "adam": 1e-8}


@dataclass(frozen=True)
class StepPlan:
    start: Step
    first_step: float  # What `start` gives a rating with a typical error, in lr_all's terms.
    slowness: float  # How many times smaller than the automatic one the first step is.
    decay: float

    def step(self, epochs_done: int, mean_loss: float, scale: float = 1.0) -> Step:
        scale /= 1 + self.decay * epochs_done
        return self.start._replace(
            rate=self.start.rate * scale, floor=self.start.floor * scale, threshold=mean_loss
        )


def adaerror_step(
    settings: SgdSettings, first: float, epsilon: float, typical_loss: float, doubled: bool
) -> tuple[Step, float]:
    """Return AdaError's constants and its first step, which is `first` unless λ is given.

    Algorithm 1 is `doubled`: it steps by twice its rate, where Surprise steps by lr_all.
    """
    factor = 2 if doubled else 1
    epsilon, floor = settings.ada_epsilon or epsilon, factor * settings.ada_beta
    root = math.sqrt(epsilon + typical_loss)
    if settings.ada_lambda is not None:
        first = factor * settings.ada_lambda / root + floor
    elif first < floor:
        raise ValueError(f"ada_beta must be at most {first / factor:g}, given the first step.")
    return Step("adaerror", (first - floor) * root, floor, epsilon), first


def plan_steps(
    settings: RatingSettings, optimizer: str, decay: float, noise: float, size: float
) -> StepPlan:
    """`noise` is a typical error, and `size` the typical value that the factors must express."""
    if optimizer in MOMENT_RULES:
        automatic = _MOMENT_RATES[optimizer] * (1 if optimizer == "adadelta" else noise**0.5)
    else:
        boldness = _PLAIN_STEP if settings.final_epochs == 0 else _BOLD_STEP
        automatic = boldness / max(noise, size / 3)
    # Rates of zero are set row by row, so that the other rows still have a step to scale.
    first = settings.lr_all or automatic

    if optimizer in MOMENT_RULES:
        start = Step(optimizer, first, epsilon=_MOMENT_EPSILONS[optimizer])
    elif optimizer == "adaerror":
        # A step that starts small cannot afford to shrink as soon.
        epsilon = _EPSILON * noise**2 * min(max(automatic / first, 1), _MOST_DELAY)
        start, first = adaerror_step(settings, first, epsilon, noise**2, doubled=True)
    else:
        start = Step("two_rate" if optimizer == "two_rate" else "constant", first)
    slowness = max(automatic / first, 1) if first else 1
    return StepPlan(start, first, slowness, decay if optimizer == "decay" else 0)
