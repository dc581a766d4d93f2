"""Ridge regression of many columns on one large matrix, by conjugate gradients."""

from typing import Protocol

import numpy as np

from ..chunks import chunks
from ..threads import Threads

_COLUMNS_PER_TASK = 32


class Design(Protocol):
    def times(self, coefficients: np.ndarray, /) -> np.ndarray: ...

    def transposed_times(self, rows: np.ndarray, /) -> np.ndarray: ...


def improve_ridge(
    design: Design,
    targets: np.ndarray,
    weights: np.ndarray,
    penalty: float,
    coefficients: np.ndarray,
    n_steps: int,
    threads: Threads,
) -> None:
    """Move the coefficients towards the least of Σ weight (target − row · them)² + penalty ‖them‖².

    The rows count as less their weighted mean, so the level that goes with them is free.
    """
    weights, penalty = weights.astype(np.float32)[:, None], float(penalty)
    shares = weights[:, 0] / weights.sum()

    def gradient_of(errors: np.ndarray) -> np.ndarray:
        errors -= shares @ errors
        errors *= weights
        return design.transposed_times(errors)

    def improve(columns: slice) -> None:
        own = coefficients[:, columns].copy()
        errors = (targets[:, columns] - design.times(own)).astype(np.float32)
        rest = gradient_of(errors) - penalty * own
        direction, size = rest.copy(), _dots(rest, rest)
        least = 1e-10 * size  # What is left then is rounding error.
        for _ in range(n_steps):
            effect = gradient_of(design.times(direction)) + penalty * direction
            curvature, is_live = _dots(direction, effect), size > least
            is_live &= curvature > 0
            step = np.divide(size, curvature, out=np.zeros_like(size), where=is_live)
            own += step * direction
            rest -= step * effect
            last, size = size, _dots(rest, rest)
            direction *= np.divide(size, last, out=np.zeros_like(size), where=is_live)
            direction += rest
        coefficients[:, columns] = own

    threads.each(improve, chunks(targets.shape[1], _COLUMNS_PER_TASK))


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)
