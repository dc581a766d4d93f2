"""A fit whose users are spread over several processes, which all run the same code in step.

Each shard has its own users and their entries, and a copy of the items. Side 0 is the users.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np


class Shards:
    """All that a learner knows of a cluster. This base class is a fit's only shard."""

    index, count = 0, 1

    def exchange(self, message: Any, to: Iterable[int], sources: Iterable[int]) -> list[Any]:
        """Send the message to some other shards, and return the next one from each source."""
        return []

    def channel(self, name: object) -> "Shards":
        """Return the same shards, for a thread whose messages must not mix with the others'."""
        return self

    def gather(self, message: Any) -> list[Any]:
        """Return every shard's message, in order."""
        others = [n for n in range(self.count) if n != self.index]
        messages = self.exchange(message, others, others)
        messages.insert(self.index, message)
        return messages

    def sum(self, value: Any) -> Any:
        """Every shard adds in the same order, so all get the same bits and decide alike."""
        first, *others = self.gather(value)
        return sum(others, first)

    def over(self, side: int) -> "Shards":
        """Return the shards that a sum over this side's rows has to cover."""
        return self if side == 0 else ALONE

    def average(self, values: np.ndarray, weights: np.ndarray | None = None) -> float:
        weights = np.ones(len(values)) if weights is None else weights
        total, weight = self.sum(np.array([np.sum(values * weights), weights.sum()], float))
        return float(total / weight)

    def generators(self, rng: np.random.Generator) -> list[np.random.Generator]:
        """Return one for draws about this shard's users, and one that all shards advance alike."""
        return [rng if self.count == 1 else rng.spawn(self.count)[self.index], rng]


ALONE = Shards()
