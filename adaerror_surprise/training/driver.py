"""The one epoch loop: history, stopping, the callback and the progress bar."""

import math
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from .checkpoint import Checkpoint
from .search import Search, Stopping

Record = dict[str, Any]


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


class FixedEpochs:
    """Most of a Learner that runs a set number of epochs, and holds nothing out."""

    loss_name = "train_loss"
    runaway_loss = math.inf

    def __init__(self, n_epochs: int) -> None:
        self.stopping = Stopping(0, least_final=n_epochs, most_final=n_epochs)

    def start_final(self, n_search_epochs: int) -> int:
        return self.stopping.most_final


class _Run:
    CHANGING = ("history", "search", "n_final")

    def __init__(self, search: Search) -> None:
        self.history: list[Record] = []
        self.search = search
        self.n_final: int | None = None

    def epochs(self, learner: Learner) -> Iterator[Record]:
        """Run the epochs that are left."""
        while not self.search.is_over:
            yield {"phase": "search", **self.search.run_epoch(learner)}
        if self.n_final is None:
            self.search.go_back(learner)
            self.n_final = learner.start_final(self.search.best_epoch)
        for done in range(len(self.history) - self.search.epoch, self.n_final):
            yield {"phase": "final", **learner.final_epoch(done / self.n_final)}

    def resume(self, learner: Learner, checkpoint: Checkpoint) -> None:
        checkpoint.restore("run", self)
        if self.n_final is not None:
            learner.start_final(self.search.best_epoch)
        checkpoint.restore("learner", learner)


def run_epochs(
    learner: Learner,
    stopping: Stopping,
    callback: Callable[[Record], object] | None,
    verbose: bool,
    total: int | None = None,
    checkpoint: Checkpoint | None = None,
) -> pd.DataFrame:
    """Train, and return one row per epoch. A callback that returns True ends the training."""
    with (
        tempfile.SpooledTemporaryFile() as file,
        tqdm(total=total, unit="epoch", disable=not verbose) as bar,
        np.errstate(all="ignore"),  # Overflow is reported below, with its epoch.
    ):
        run = _Run(Search(stopping, file))
        if checkpoint is not None:
            run.resume(learner, checkpoint)
            bar.update(len(run.history))
        started = time.perf_counter() - (run.history[-1]["seconds"] if run.history else 0)
        for measures in run.epochs(learner):
            epoch = len(run.history) + 1
            if not measures[learner.loss_name] < learner.runaway_loss:
                raise DivergenceError(
                    f"The fit diverged in epoch {epoch}. Lower lr_all, or leave it unset."
                )
            run.history.append(
                {"epoch": epoch, **measures, "seconds": time.perf_counter() - started}
            )
            bar.total = total if run.n_final is None else run.search.epoch + run.n_final
            bar.set_postfix(measures, refresh=False)
            bar.update()
            if callback is not None and callback(dict(run.history[-1])):
                run.search.go_back(learner)
                break
            if checkpoint is not None:
                checkpoint.write_if_due(run=run, learner=learner)
    return history_frame(run.history)


def history_frame(history: list[Record]) -> pd.DataFrame:
    return pd.DataFrame(history, columns=None if history else ["epoch", "phase", "seconds"])
