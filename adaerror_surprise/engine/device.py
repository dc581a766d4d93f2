"""Where a fit's factors live and its heavy passes run. This base class is the processor."""

from typing import Any, Self

import numpy as np

from .. import kernels
from ..kernels import ordering


class Device:
    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Give back any memory."""

    @property
    def kernels(self) -> Any:
        return kernels.vectorised

    def check_room(self, n_entries: int, n_rows: int, n_factors: int) -> None:
        """Refuse a fit that would run out of the device's own memory."""

    def put(self, array: Any) -> Any:
        return array

    def zeros(self, n_rows: int, width: int) -> Any:
        """Return float32 rows that are padded, or one wide."""
        return (
            np.zeros((n_rows, 1), np.float32) if width == 1 else kernels.padded_zeros(n_rows, width)
        )

    def pair_dots(
        self, left: Any, left_rows: np.ndarray, right: Any, right_rows: np.ndarray
    ) -> np.ndarray:
        return kernels.pair_dots(left, left_rows, right, right_rows)

    def sum_by(self, keys: np.ndarray, n_keys: int, values: Any, picks: Any = None) -> np.ndarray:
        return ordering.sum_by(keys, n_keys, values, picks)


CPU = Device()
