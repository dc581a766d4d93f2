"""One fit: what its learners need, and the parts that they have made so far."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..data import Ratings
from ..engine.checkpoint import Checkpoint
from ..engine.device import CPU, Device
from ..engine.driver import history_frame, run_epochs
from ..engine.learner import Learner, Record
from ..engine.shards import ALONE, Shards
from ..models import Model, Part, Positives
from ..models.rows import Rows
from ..threads import Threads


@dataclass
class Fit:
    data: Ratings
    rng: np.random.Generator
    threads: Threads
    verbose: bool = False
    callback: Callable[[Model, Record], object] | None = None
    checkpoint: Checkpoint | None = None
    shards: Shards = ALONE
    parts: list[Part] = field(default_factory=list)
    history: pd.DataFrame = field(default_factory=lambda: history_frame([]))
    rows: Rows | None = None
    device: Device = CPU

    def choose_positives(self, threshold: float | None, counts: bool | None) -> np.ndarray:
        return self.rank_by(Positives.of(self.data, threshold, counts))

    def rank_by(self, positives: Positives) -> np.ndarray:
        """Make the model a ranker, and return each row's weight as a positive."""
        self.parts.append(positives)
        self.rows = Rows(self.data, positives)
        return positives.weights(self.data.values)

    def train(self, learner: Learner[list[Part]]) -> None:
        """Run the learner's epochs, and add its parts."""

        def after_epoch(record: Record) -> object:
            assert self.callback is not None
            return self.callback(self.model().having(*learner.fitted()), record)

        callback = None if self.callback is None else after_epoch
        self.history = run_epochs(learner, callback, self.verbose, self.checkpoint)
        learner.finish()
        self.parts += learner.fitted()

    def model(self) -> Model:
        return Model(self.data, self.parts, self.history, rows=self.rows)
