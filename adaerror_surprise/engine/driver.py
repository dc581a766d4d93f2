"""The one epoch loop: history, stopping, the callback and the progress bar."""

import tempfile
import time
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from .checkpoint import Checkpoint
from .learner import DivergenceError, Learner, Record
from .search import Search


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
    callback: Callable[[Record], object] | None = None,
    verbose: bool = False,
    checkpoint: Checkpoint | None = None,
) -> pd.DataFrame:
    """Train, and return one row per epoch. A callback that returns True ends the training."""
    stopping, total = learner.stopping, learner.stopping.expected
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
                raise DivergenceError(f"The fit diverged in epoch {epoch}. {learner.advice}")
            run.history.append(
                {"epoch": epoch, **measures, "seconds": time.perf_counter() - started}
            )
            bar.total = total if run.n_final is None else run.search.epoch + run.n_final
            if verbose:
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
