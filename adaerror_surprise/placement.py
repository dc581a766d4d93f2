"""Arrays that may be NumPy's, or on a GPU CuPy's."""

from typing import Any

import numpy as np


def is_on_host(array: Any) -> bool:
    return isinstance(array, np.ndarray)


def on_host(array: Any) -> np.ndarray:
    return array if is_on_host(array) else array.get()


def beside(array: Any, other: Any) -> Any:
    """Return the array where the other one is."""
    return on_host(array) if is_on_host(other) else np.asarray(array, like=other)
