"""The mean of the parameters over epochs, which cancels the jitter of SGD."""

import numpy as np

from ..chunks import row_chunks


class Average:
    CHANGING = ("_means", "_count")

    def __init__(self) -> None:
        self._means: list[np.ndarray] = []
        self._count = 0

    def add(self, arrays: list[np.ndarray]) -> None:
        self._count += 1
        self._means = self._means or [
            np.zeros(array.shape, array.dtype, like=array) for array in arrays
        ]
        for mean, array in zip(self._means, arrays, strict=True):
            for part in row_chunks(array):
                mean[part] += (array[part] - mean[part]) / self._count

    def mean(self, otherwise: list[np.ndarray]) -> list[np.ndarray]:
        return self._means or otherwise
