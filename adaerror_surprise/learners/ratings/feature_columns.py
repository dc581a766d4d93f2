"""Features as further columns of the who-rated-what matrix."""

import numpy as np

from ...models.encoding import Encoded
from . import constants


class FeatureColumns:
    """They are centred, so that a fold-in which lacks them still gets the expected prior.

    The matrix's rows are multiplied by `scales` afterwards, which these columns undo.
    """

    def __init__(self, rows: Encoded, weights: np.ndarray, scales: np.ndarray) -> None:
        self._rows, self.width = rows, rows.width
        self._shares = (weights / weights.sum()).astype(np.float32)
        self._scales = np.float32(constants.PRIOR_FEATURE_WEIGHT) / scales
        squares = Encoded(rows.tags.power(2), rows.vectors**2).transposed_times(weights)
        spread = squares - rows.transposed_times(weights) ** 2 / weights.sum()
        self.squares = (constants.PRIOR_FEATURE_WEIGHT**2 * spread.clip(0)).astype(np.float32)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        products = self._rows.times(coefficients)
        products -= self._shares.T @ products
        products *= self._scales
        return products

    def transposed_times(self, rows: np.ndarray) -> np.ndarray:
        rows = rows * self._scales
        rows -= self._shares * rows.sum(axis=0)
        return self._rows.transposed_times(rows)
