"""The state of a fit that solves for all users, and then for all items."""

from typing import Any

import numpy as np

from ..kernels import padded, pair_dots
from ..threads import Threads
from ..training.driver import FixedEpochs
from ..training.partners import RowProblems
from ..training.spectral import noise_level

_START_DEVIATION = 0.1


class Alternating(FixedEpochs):
    """Side 0 is the users, and side 1 the items."""

    def __init__(
        self,
        model: Any,
        pairs: tuple[np.ndarray, np.ndarray],
        rng: np.random.Generator,
        threads: Threads,
        extra_columns: int = 0,
    ) -> None:
        super().__init__(model.n_epochs)
        shape, self.k = model.data_.shape, model.n_factors + extra_columns
        self.threads, self._pairs, self.noise = threads, pairs, noise_level(len(pairs[0]), shape)
        self.problems = [RowProblems(pairs[n], pairs[1 - n], shape[n]) for n in (0, 1)]
        self.factors = [padded(rng.normal(0, _START_DEVIATION, (n, self.k))) for n in shape]

    def _by_row(self, targets: np.ndarray, weights: np.ndarray) -> list[tuple[np.ndarray, Any]]:
        """Return each side's entries for `RowProblems.solve`."""
        targets, weights = targets.astype(np.float32), weights.astype(np.float32)
        return [(targets.take(side.order), weights.take(side.order)) for side in self.problems]

    def scores(self) -> np.ndarray:
        return pair_dots(self.factors[0], self._pairs[0], self.factors[1], self._pairs[1])

    def fitted(self) -> dict[str, Any]:
        pu, qi = (side[:, : self.k].copy() for side in self.factors)
        return {"pu": pu, "qi": qi}
