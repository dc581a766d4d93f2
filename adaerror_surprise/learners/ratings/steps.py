"""The optimisers by name, and the step that each takes in a given epoch."""

from dataclasses import dataclass
from typing import NamedTuple

from ...engine.sgd import MOMENT_RULES, Step
from ..settings import adaerror_step
from . import constants
from .settings import RatingSettings

OPTIMIZERS = ("sgd", "decay", "two_rate", *MOMENT_RULES, "adaerror")


class Optimizer(NamedTuple):
    name: str = "adaerror"
    decay: float = 0.0  # Of the rate, for the optimiser of that name.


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


def plan_steps(settings: RatingSettings, rule: Optimizer, noise: float, size: float) -> StepPlan:
    """`noise` is a typical error, and `size` the typical value that the factors must express."""
    optimizer, decay = rule
    if optimizer in MOMENT_RULES:
        automatic = constants.MOMENT_RATES[optimizer] * (
            1 if optimizer == "adadelta" else noise**0.5
        )
    else:
        boldness = constants.PLAIN_STEP if settings.final_epochs == 0 else constants.BOLD_STEP
        automatic = boldness / max(noise, size / 3)
    # Rates of zero are set row by row, so that the other rows still have a step to scale.
    first = settings.lr_all or automatic

    if optimizer in MOMENT_RULES:
        start = Step(optimizer, first, epsilon=constants.MOMENT_EPSILONS[optimizer])
    elif optimizer == "adaerror":
        # A step that starts small cannot afford to shrink as soon.
        epsilon = (
            constants.EPSILON * noise**2 * min(max(automatic / first, 1), constants.MOST_DELAY)
        )
        start, first = adaerror_step(settings, first, epsilon, noise**2, doubled=True)
    else:
        start = Step("two_rate" if optimizer == "two_rate" else "constant", first)
    slowness = max(automatic / first, 1) if first else 1
    return StepPlan(start, first, slowness, decay if optimizer == "decay" else 0)
