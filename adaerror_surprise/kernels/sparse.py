"""Sparse matrices in the form that the kernels take."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .. import kernels


def sparse_rows(values: Any, cells: Any, shape: tuple[int, int]) -> csr_array:
    """`cells` is the rows and the columns. Repeated cells add up."""
    rows, columns = cells
    return csr_array((np.full(len(rows), values, np.float32), (rows, columns)), shape)


def product(left: csr_array, right: csr_array) -> np.ndarray:
    out = np.zeros((left.shape[0], right.shape[1]), np.float32)
    kernels.vectorised.sparse_product(left, right, out)
    return out
