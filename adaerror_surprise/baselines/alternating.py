"""The state of a fit that solves for all users, and then for all items."""

import numpy as np

from ..engine.adjacency import RowProblems
from ..engine.learner import FixedEpochs
from ..engine.spectral import noise_level
from ..kernels import padded, pair_dots
from ..learners.fit import Fit
from ..models import Factors, Part

_START_DEVIATION = 0.1


class Alternating(FixedEpochs[list[Part]]):
    """Side 0 is the users, and side 1 the items."""

    def __init__(
        self, fit: Fit, pairs: tuple[np.ndarray, np.ndarray], k: int, n_epochs: int
    ) -> None:
        super().__init__(n_epochs)
        shape, self.k, rng, threads = fit.data.shape, k, fit.rng, fit.threads
        self.threads, self._pairs, self.noise = threads, pairs, noise_level(len(pairs[0]), shape)
        self.problems = [RowProblems(pairs[n], pairs[1 - n], shape[n]) for n in (0, 1)]
        self.factors = [padded(rng.normal(0, _START_DEVIATION, (n, self.k))) for n in shape]

    def _by_row(
        self, targets: np.ndarray, weights: np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each side's entries for `RowProblems.solve`."""
        targets, weights = targets.astype(np.float32), weights.astype(np.float32)
        return [(targets.take(side.order), weights.take(side.order)) for side in self.problems]

    def scores(self) -> np.ndarray:
        return pair_dots(self.factors[0], self._pairs[0], self.factors[1], self._pairs[1])

    def current(self) -> Factors:
        return Factors(*(side[:, : self.k].copy() for side in self.factors))
