"""The epochs up to the best one: when to stop, and how to go back."""

import math
import tempfile
from typing import Any

import numpy as np

from ..placement import is_on_host
from .learner import Learner, Record, Stopping

_PROGRESS = 2e-3  # A held-out gain smaller than this share does not count as progress.
_MOST_KEPT_BYTES = 1 << 28  # A larger copy of the best epoch waits on disk.


class Search:
    """Where the search of a learner stands. The best epoch's state is in `file`."""

    CHANGING = ("epoch", "is_over", "best_epoch", "_best_loss", "_progress", "_last_loss", "_kept")

    def __init__(self, stopping: Stopping, file: tempfile.SpooledTemporaryFile) -> None:
        self._stopping, self._file = stopping, file
        self._copies: list[np.ndarray] = []  # In place of the file, for a state on a GPU.
        self.epoch, self.is_over = 0, stopping.most_epochs == 0
        self.best_epoch, self._best_loss, self._last_loss = 0, math.inf, math.inf
        self._progress: list[Any] = [0, math.inf]  # The last epoch to make progress, and its loss.

    @property
    def _kept(self) -> np.ndarray:
        self._file.seek(0)
        return np.frombuffer(self._file.read(), np.uint8)

    @_kept.setter
    def _kept(self, content: np.ndarray) -> None:
        self._keep([content])

    def _keep(self, arrays: list[np.ndarray]) -> None:
        if not all(map(is_on_host, arrays)):
            self._copies = [array.copy() for array in arrays]
            return
        self._file.seek(0)
        try:
            if sum(array.nbytes for array in arrays) > _MOST_KEPT_BYTES:
                self._file.rollover()
            for array in arrays:
                self._file.write(_bytes(array))
        except OSError as error:
            message = f"{error.strerror}. Set TMPDIR to a folder with room for the best epoch"
            raise OSError(error.errno, message, tempfile.gettempdir()) from None

    def run_epoch(self, learner: Learner) -> Record:
        stopping, measures = self._stopping, learner.search_epoch()
        self.epoch += 1
        if stopping.patience is None or self.epoch < stopping.least_epochs:
            self.best_epoch = self._progress[0] = self.epoch
        else:
            loss = learner.held_out_loss()
            if loss < self._best_loss:
                self.best_epoch, self._best_loss = self.epoch, loss
                self._keep(learner.state())
            if loss + _PROGRESS * abs(loss) < self._progress[1]:
                self._progress = [self.epoch, loss]
        fall = self._last_loss - measures[learner.loss_name]
        self._last_loss = measures[learner.loss_name]
        self.is_over = (
            self.epoch >= stopping.most_epochs
            or self.epoch - self._progress[0] >= (stopping.patience or math.inf)
            or (stopping.tol is not None and fall <= stopping.tol)
        )
        return measures

    def go_back(self, learner: Learner) -> None:
        """Leave the learner at its best epoch."""
        if self._best_loss < math.inf:
            self._file.seek(0)
            for n, array in enumerate(learner.state()):
                if self._copies:
                    array[...] = self._copies[n]
                else:
                    self._file.readinto(_bytes(array))
            self._best_loss, self._copies = math.inf, []
            self._file.truncate(0)


def _bytes(array: np.ndarray) -> memoryview:
    return array.reshape(-1, copy=False).view(np.uint8).data
