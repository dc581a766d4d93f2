"""Coordinates in which a sum over all cells of a matrix is a plain L2 penalty."""

from typing import NamedTuple, Self

import numpy as np


class Whitening(NamedTuple):
    """With H = gram + ridge I, a row p becomes p H^½ and its partner q becomes q H^−½.

    Their product is unchanged, and pᵀ H p is the square of the new row's length.
    """

    root: np.ndarray
    inverse_root: np.ndarray

    @classmethod
    def of(cls, gram: np.ndarray, ridge: float) -> Self:
        squares, axes = np.linalg.eigh(gram)
        roots = np.sqrt(np.maximum(squares, 0) + max(ridge, 1e-5 * squares[-1], 1e-12))
        return cls(axes * roots @ axes.T, axes / roots @ axes.T)
