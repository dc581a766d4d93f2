"""LassoNet's residual network, its slopes and its steps."""

from collections.abc import Sequence

import numpy as np

from .. import kernels
from ..neural import dense_layers, torch

_MOMENTUM = 0.9


class Network:
    """f(x) = x Θ + g(x), for a ReLU network g.

    `entry` is Θ and g's first weights side by side, with a row for each feature still in use. The
    other weights are views of one vector, so that a step is a few operations.
    """

    def __init__(
        self, n_features: int, hidden: Sequence[int], n_outputs: int, generator: torch.Generator
    ) -> None:
        (first, bias), *layers = dense_layers([n_features, *hidden, n_outputs], generator)
        skip = dense_layers([n_features, n_outputs], generator)[0][0]
        parts = [bias, *(part for layer in layers for part in layer)]
        self.features, self._n_outputs = np.arange(n_features), n_outputs
        self.entry = torch.hstack([skip, first]).detach()
        self._rest = torch.cat([part.detach().ravel() for part in parts])
        self._rest.grad = torch.zeros_like(self._rest)
        self._parts, self._slopes = (
            [
                view.view(part.shape)
                for view, part in zip(flat.split([p.numel() for p in parts]), parts, strict=True)
            ]
            for flat in (self._rest, self._rest.grad)
        )
        self._velocities = [torch.zeros_like(weights) for weights in self.weights]

    @property
    def weights(self) -> list[torch.Tensor]:
        return [self.entry, self._rest]

    @property
    def skip(self) -> torch.Tensor:
        return self.entry[:, : self._n_outputs]

    @property
    def first(self) -> torch.Tensor:
        return self.entry[:, self._n_outputs :]

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """Return the outputs, which live in a buffer that `backward` uses again."""
        self._joined = inputs @ self.entry
        outputs, values = self._joined.tensor_split([self._n_outputs], dim=1)
        values, self._hidden = values + self._parts[0], []
        for weights, biases in zip(self._parts[1::2], self._parts[2::2], strict=True):
            self._hidden.append(values.relu_())
            values = torch.addmm(biases, values, weights)
        return outputs.add_(values)

    def backward(self, inputs: torch.Tensor) -> None:
        """Set each weight's `grad`, once the outputs have been overwritten by the loss's slopes."""
        joined = self._joined
        slopes = joined[:, : self._n_outputs]
        for n in reversed(range(len(self._hidden))):
            hidden = self._hidden[n]
            torch.mm(hidden.T, slopes, out=self._slopes[2 * n + 1])
            torch.sum(slopes, 0, out=self._slopes[2 * n + 2])
            slopes = (slopes @ self._parts[2 * n + 1].T).mul_(hidden.sign_())
        torch.sum(slopes, 0, out=self._slopes[0])
        joined[:, self._n_outputs :] = slopes
        self.entry.grad = inputs.T @ joined

    def momentum_step(self, rate: float) -> None:
        for weights, velocity in zip(self.weights, self._velocities, strict=True):
            assert weights.grad is not None
            weights.sub_(
                torch.add(weights.grad, velocity, alpha=_MOMENTUM, out=velocity), alpha=rate
            )

    def shrink(self, step: float, hierarchy: float) -> float:
        """Take the proximal step, and return the sum of the skip weights' norms."""
        entry = self.entry.cpu()  # Itself, unless it is on a GPU.
        norms = kernels.vectorised.hierarchical_prox(
            entry.numpy(), self._n_outputs, step, hierarchy
        )
        self.entry.copy_(entry)
        return norms

    def keep(self, rows: torch.Tensor) -> None:
        """Drop the other features for good."""
        self.entry, self._velocities[0] = self.entry[rows], self._velocities[0][rows]
        self.features = self.features[rows.numpy(force=True)]

    def arrays(self) -> list[np.ndarray]:
        """Return copies of Θ, and then of each layer's weights and biases."""
        return [part.numpy(force=True).copy() for part in (self.skip, self.first, *self._parts)]
