"""LassoNet's path from a dense network to an empty one."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..engine.learner import DivergenceError, Record
from ..neural import generator_for, torch, torch_device
from .network import Network

_FIRST_SHRINKAGE = 2e-5  # Of the weakest feature, in one epoch at the first λ.
_MOST_REUSES, _STALE = 5, 0.02
_MOST_IMPUTATIONS, _SETTLED = 5, 0.01
_NEGLIGIBLE = 1e-9  # The share of the targets' variance that float32 could not fit anyway.


class Path:
    """The first `n_train` rows train the network, and the others, if any, judge it.

    With `missing`, the inputs are the targets, and those cells are filled in again at each λ.
    """

    def __init__(
        self,
        settings: Any,
        inputs: np.ndarray,
        targets: np.ndarray,
        n_train: int,
        missing: np.ndarray | None,
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._n_train, self._n_outputs = settings, n_train, targets.shape[1]
        self._judged = slice(n_train if n_train < len(inputs) else 0, None)
        width = targets.shape[1] + sum(settings.hidden_layer_sizes)
        device = torch_device(settings.device, 2 * inputs.size + 5 * sum(inputs.shape) * width)
        self._missing = None if missing is None else torch.as_tensor(missing, device=device)
        self.basis: np.ndarray | None = None
        self._unexplained = 0.0
        if missing is None:
            targets = self._compress(targets)
        self._inputs, self.targets = (
            torch.tensor(a, dtype=torch.float32, device=device) for a in (inputs, targets)
        )
        hidden, generator = settings.hidden_layer_sizes, generator_for(rng, device)
        self.network = Network(inputs.shape[1], hidden, targets.shape[1], generator)

    def _compress(self, targets: np.ndarray) -> np.ndarray:
        """The objective is the same in any basis of the outputs, so take their own span."""
        _, sizes, axes = np.linalg.svd(targets[: self._n_train], full_matrices=False)
        rank = max(np.count_nonzero(sizes**2 > _NEGLIGIBLE * np.sum(sizes**2)), 1)
        if rank == self._n_outputs:
            return targets
        self.basis, judged = axes[:rank], targets[self._judged]
        self._unexplained = float(np.mean((judged - judged @ self.basis.T @ self.basis) ** 2))
        return targets @ self.basis.T

    def steps(self) -> Iterator[Record]:
        """Train at each λ in turn, and yield a record when the network stands at it."""
        settings, network = self._settings, self.network
        adam = torch.optim.Adam(network.weights, settings.learning_rate, fused=True)
        yield self._settle(0.0, adam.step, settings.max_iter[0], settings.n_iter_no_change[0])
        move = partial(network.momentum_step, settings.learning_rate)
        for penalty in self._penalties():
            if len(network.features) == 0:
                return
            yield self._settle(penalty, move, settings.max_iter[1], settings.n_iter_no_change[1])

    def _penalties(self) -> Iterator[float]:
        settings, network = self._settings, self.network
        if settings.lambdas is not None:
            yield from map(float, settings.lambdas)
            return
        # A proximal step takes its size off this.
        masses = network.skip.norm(dim=1) + settings.M * network.first.abs().sum(1)
        penalty = _FIRST_SHRINKAGE * max(min(masses.tolist(), default=0), 1e-3)
        penalty /= settings.learning_rate
        while True:
            yield penalty
            penalty *= settings.path_multiplier

    def _settle(self, penalty: float, move: Callable[[], Any], most: int, patience: int) -> Record:
        n_epochs = 0
        for _ in range(_MOST_IMPUTATIONS):
            loss, n_run = self._train(penalty, move, most, patience)
            n_epochs += n_run
            if self._missing is None or self._impute(self._missing) < _SETTLED:
                break
        alive = self.network.skip.any(dim=1)
        if not alive.all():
            self.network.keep(alive)
            self._inputs = self._inputs[:, alive]
        counts = {"n_features": len(self.network.features), "n_epochs": n_epochs}
        return {"lambda": penalty, "valid_loss": loss, **counts}

    def _train(
        self, penalty: float, move: Callable[[], Any], most: int, patience: int
    ) -> tuple[float, int]:
        """Train at one λ, and return the held-out loss and the number of epochs.

        Past the dense fit the slopes change slowly, so they are reused for a few epochs, unless the
        held-out errors have moved.
        """
        settings, network, n = self._settings, self.network, self._n_train
        inputs, targets = self._inputs[self._judged], self.targets[self._judged]
        errors_then, due = targets, 0
        norms, best, best_epoch = float(network.skip.norm(dim=1).sum()), math.inf, 0
        for epoch in range(most + 1):
            errors = network.forward(inputs).sub_(targets)
            size = float(torch.linalg.vector_norm(errors))
            loss = size**2 / len(errors) / self._n_outputs + self._unexplained
            if not math.isfinite(loss):
                raise DivergenceError(
                    f"The fit diverged at λ = {penalty:g}. Lower learning_rate, or standardize."
                )
            objective = loss + penalty * norms
            if objective < settings.tol * best:
                best, best_epoch = objective, epoch
            if epoch == most or epoch - best_epoch >= patience:
                break
            if epoch >= due or float(torch.dist(errors, errors_then)) > _STALE * size:
                errors_then, due = errors, epoch + (_MOST_REUSES if penalty else 1)
                network.forward(self._inputs[:n]).sub_(self.targets[:n]).mul_(
                    2 / n / self._n_outputs
                )
                network.backward(self._inputs[:n])
            move()
            norms = network.shrink(penalty * settings.learning_rate, settings.M)
        return loss, epoch

    def _impute(self, missing: torch.Tensor) -> float:
        """Put the network's outputs into the missing cells, and return their relative change."""
        filled = torch.where(missing, self.network.forward(self._inputs), self.targets)
        change = float((filled - self.targets).norm() / self.targets.norm().clamp(min=1e-30))
        self.targets, self._inputs = filled, filled[:, self.network.features.tolist()]
        return change
