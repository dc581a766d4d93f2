"""The one epoch loop: history, stopping, the callback and the progress bar."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

Record = dict[str, Any]

# A held-out gain smaller than this share does not count as progress.
_PROGRESS = 2e-3


class DivergenceError(FloatingPointError, ValueError):
    """The steps were too large for the data, and the loss ran away."""


class Learner(Protocol):
    """A model in training. A search, which may hold rows out, precedes the final epochs."""

    loss_name: str  # The key of the training loss in an epoch's record.
    runaway_loss: float  # A training loss that only divergence explains.

    def search_epoch(self) -> Record: ...

    def held_out_loss(self) -> float:
        """Judge the epoch that just ran; lower is better."""

    def state(self) -> list[np.ndarray]:
        """Return the arrays to copy, and later overwrite, to come back to this epoch."""

    def start_final(self, n_search_epochs: int) -> int:
        """Take back the held-out rows, and return the number of final epochs."""

    def final_epoch(self, share_done: float) -> Record: ...


@dataclass(frozen=True)
class Stopping:
    """When the search ends, and how many final epochs follow it."""

    most_epochs: int
    patience: int | None = None  # Epochs without held-out progress; None never stops early.
    least_epochs: int = 0  # The best epoch is chosen from this one on.
    tol: float | None = None  # The least fall of the training loss in an epoch.
    least_final: int = 0
    most_final: int = 0

    def final_epochs(self, wanted: int) -> int:
        return min(max(wanted, self.least_final), self.most_final)


class FixedEpochs:
    """Most of a Learner that runs a set number of epochs, and holds nothing out."""

    loss_name = "train_loss"
    runaway_loss = math.inf

    def __init__(self, n_epochs: int) -> None:
        self.stopping = Stopping(0, least_final=n_epochs, most_final=n_epochs)

    def start_final(self, n_search_epochs: int) -> int:
        return self.stopping.most_final


class _Stopped(Exception):
    """The callback asked to stop."""


def run_epochs(
    learner: Learner,
    stopping: Stopping,
    callback: Callable[[Record], object] | None,
    verbose: bool,
    total: int | None = None,
) -> pd.DataFrame:
    """Train, and return one row per epoch. A callback that returns True ends the training."""
    history: list[Record] = []
    started = time.perf_counter()

    def report(phase: str, measures: Record) -> None:
        epoch = len(history) + 1
        if not measures[learner.loss_name] < learner.runaway_loss:
            raise DivergenceError(
                f"The fit diverged in epoch {epoch}. Lower lr_all, or leave it unset."
            )
        seconds = time.perf_counter() - started
        history.append({"epoch": epoch, "phase": phase, **measures, "seconds": seconds})
        bar.set_postfix(measures, refresh=False)
        bar.update()
        if callback is not None and callback(dict(history[-1])):
            raise _Stopped

    # Overflow is reported above, with its epoch.
    with tqdm(total=total, unit="epoch", disable=not verbose) as bar, np.errstate(all="ignore"):
        try:
            n_searched = _search(learner, stopping, report) if stopping.most_epochs else 0
            n_final = learner.start_final(n_searched)
            bar.total = len(history) + n_final
            for done in range(n_final):
                report("final", learner.final_epoch(done / n_final))
        except _Stopped:
            pass
    return history_frame(history)


def history_frame(history: list[Record]) -> pd.DataFrame:
    return pd.DataFrame(history, columns=None if history else ["epoch", "phase", "seconds"])


def _search(learner: Learner, stopping: Stopping, report: Callable[[str, Record], None]) -> int:
    """Run the search, leave the learner at its best epoch, and return that epoch."""
    best_state: list[np.ndarray] = []
    best_loss = progress_loss = last_training_loss = math.inf
    best_epoch = progress_epoch = 0
    try:
        for epoch in range(1, stopping.most_epochs + 1):
            measures = learner.search_epoch()
            if stopping.patience is None or epoch < stopping.least_epochs:
                best_epoch = progress_epoch = epoch
            else:
                loss = learner.held_out_loss()
                if loss < best_loss:
                    best_epoch, best_loss = epoch, loss
                    best_state = [array.copy() for array in learner.state()]
                if loss + _PROGRESS * abs(loss) < progress_loss:
                    progress_epoch, progress_loss = epoch, loss
            report("search", measures)
            if stopping.patience is not None and epoch - progress_epoch >= stopping.patience:
                break
            fall = last_training_loss - measures[learner.loss_name]
            last_training_loss = measures[learner.loss_name]
            if stopping.tol is not None and fall <= stopping.tol:
                break
    finally:
        for array, saved in zip(learner.state(), best_state, strict=False):
            array[...] = saved
    return best_epoch
