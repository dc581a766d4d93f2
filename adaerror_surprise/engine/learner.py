"""What the epoch loop asks of a model in training."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

Record = dict[str, Any]  # One epoch's row of the history.


class DivergenceError(FloatingPointError, ValueError):
    """The steps were too large for the data, and the loss ran away."""


@dataclass(frozen=True)
class Stopping:
    """When the search ends, and how many final epochs follow it."""

    most_epochs: int
    patience: int | None = None  # Epochs without held-out progress; None never stops early.
    least_epochs: int = 0  # The best epoch is chosen from this one on.
    tol: float | None = None  # The least fall of the training loss in an epoch.
    least_final: int = 0
    most_final: int = 0
    expected: int | None = None  # Epochs in all, for the progress bar.

    def final_epochs(self, wanted: int) -> int:
        return min(max(wanted, self.least_final), self.most_final)


class Learner[Fitted](ABC):
    """A search, which may hold rows out, precedes the final epochs."""

    CHANGING: tuple[str, ...] = ()  # The attributes that epochs change, which a checkpoint keeps.
    loss_name = "train_loss"  # The key of the training loss in an epoch's record.
    runaway_loss = math.inf  # A training loss that only divergence explains.
    advice = "Lower lr_all."  # On divergence.
    stopping: Stopping

    @abstractmethod
    def search_epoch(self) -> Record: ...

    @abstractmethod
    def held_out_loss(self) -> float:
        """Judge the epoch that just ran; lower is better."""

    @abstractmethod
    def state(self) -> list[np.ndarray]:
        """Return the arrays to copy, and later overwrite, to come back to this epoch."""

    @abstractmethod
    def start_final(self, n_search_epochs: int) -> int:
        """Take back the held-out rows, and return the number of final epochs."""

    @abstractmethod
    def final_epoch(self, share_done: float) -> Record: ...

    @abstractmethod
    def fitted(self) -> Fitted:
        """Return what has been learned so far, sharing no array with the learner."""

    def finish(self) -> None:  # noqa: B027
        """Free what `fitted` does not need."""


class FixedEpochs[Fitted](Learner[Fitted]):
    """It runs a set number of final epochs, and has no search."""

    def __init__(self, n_epochs: int) -> None:
        self.stopping = Stopping(0, least_final=n_epochs, most_final=n_epochs, expected=n_epochs)

    def search_epoch(self) -> Record:
        return self.final_epoch(0)

    def held_out_loss(self) -> float:
        return 0.0

    def state(self) -> list[np.ndarray]:
        return []

    def start_final(self, n_search_epochs: int) -> int:
        return self.stopping.most_final
