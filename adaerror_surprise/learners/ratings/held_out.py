"""What the held-out ratings show, at the last moment before they rejoin the fit."""

from typing import NamedTuple

import numpy as np

from ...chunks import chunks
from ...engine.sgd import Sgd


class HeldOut(NamedTuple):
    """All is in the schedule's order and numbering, and with biases ratings are less their mean."""

    sgd: Sgd  # The held-out entries' accumulators are zero.
    entries: np.ndarray
    errors: np.ndarray

    @property
    def codes(self) -> list[np.ndarray]:
        return [side[self.entries] for side in self.sgd.schedule.rows]

    @property
    def estimates(self) -> np.ndarray:
        return self.sgd.targets[self.entries] - self.errors.astype(float)

    def errors_of(self, entries: np.ndarray) -> np.ndarray:
        errors = np.empty(len(entries), np.float32)
        for part in chunks(len(entries)):
            errors[part] = self.sgd.errors(entries[part])
        return errors
