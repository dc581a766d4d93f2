"""The parameters that the SGD learners share, and what follows from them alone."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from ..checks import check_count
from ..engine.learner import Record, Stopping
from ..engine.sgd import Step
from ..parameters import choice, count, function, jobs, number

HUGE = 1e30  # The most that a rate or a penalty may be, which float32 can still hold.


@dataclass(eq=False, repr=False)
class SgdSettings:
    """`AdaErrorSVD` documents them."""

    _: KW_ONLY
    ada_lambda: float | None = number(None, 0, HUGE)
    ada_beta: float = number(0, 0, HUGE)
    ada_epsilon: float | None = number(None, 1 / HUGE, HUGE)
    early_stopping: bool | None = choice(None, True, False)
    validation_fraction: float | None = number(None, 0, 0.5)
    n_iter_no_change: int | None = count(None)
    final_epochs: int | None = count(None, 0)
    tol: float | None = number(None, 0, HUGE)
    callback: Callable[[Any, Record], object] | None = function()
    n_jobs: int | None = jobs()


class EpochDefaults(NamedTuple):
    most: int  # Of a search that stops early.
    unwatched: int  # Of the whole fit, if it does not.
    patience: int
    least: int = 0


class Epochs:
    """How long a fit runs, as far as the user has said."""

    def __init__(self, settings: SgdSettings, n_epochs: int | None) -> None:
        if settings.early_stopping and settings.validation_fraction == 0:
            raise ValueError("early_stopping needs a validation_fraction above 0.")
        if n_epochs is not None and settings.final_epochs is not None:
            check_count("final_epochs", settings.final_epochs, 0, n_epochs)
        self._settings, self._given = settings, n_epochs
        early = settings.early_stopping
        self.stops_early = n_epochs is None if early is None else early

    def plan(
        self, defaults: EpochDefaults, has_held_out: bool, final_of: Callable[[int], int]
    ) -> Stopping:
        """`final_of` gives the automatic number of final epochs, from the total."""
        settings, is_watched = self._settings, self.stops_early and has_held_out
        # Given final epochs count towards a given `n_epochs`, but add to an automatic one.
        total = (defaults.most if is_watched else defaults.unwatched) + (settings.final_epochs or 0)
        total = total if self._given is None else self._given
        n_final = final_of(total) if settings.final_epochs is None else settings.final_epochs
        least_final = n_final if not is_watched or settings.final_epochs is not None else 0
        patience = (settings.n_iter_no_change or defaults.patience) if is_watched else None
        least = defaults.least if is_watched else 0
        return Stopping(
            total - n_final, patience, least, settings.tol, least_final, n_final, self._given
        )


def check_first_step(settings: SgdSettings, lr_all: float | None) -> None:
    if lr_all is not None and settings.ada_lambda is not None:
        raise ValueError("lr_all and ada_lambda both set the first step: give only one.")


def divergence_advice(settings: SgdSettings, lr_all: float | None) -> str:
    if settings.ada_lambda is not None:
        return "Lower ada_lambda, or leave it unset."
    return "Give a small lr_all." if lr_all is None else "Lower lr_all, or leave it unset."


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
