"""Sparse matrices in the form that the kernels take."""

from typing import Any

import numpy as np
import scipy

from .. import kernels


def sparse_rows(values: Any, cells: Any, shape: tuple[int, int]) -> "scipy.sparse.csr_array":
    """`cells` is the rows and the columns. Repeated cells add up."""
    rows, columns = cells
    return scipy.sparse.csr_array((np.full(len(rows), values, np.float32), (rows, columns)), shape)


def csr_arrays(matrix: "scipy.sparse.csr_array") -> tuple[np.ndarray, ...]:
    return matrix.indptr, matrix.indices, matrix.data


def product(left: "scipy.sparse.csr_array", right: "scipy.sparse.csr_array") -> np.ndarray:
    if left.shape[1] != right.shape[0]:
        raise ValueError(f"Matrices of shapes {left.shape} and {right.shape} have no product.")
    out = np.zeros((left.shape[0], right.shape[1]), np.float32)
    kernels.vectorised.sparse_product(csr_arrays(left), csr_arrays(right), out)
    return out
