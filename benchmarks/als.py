"""The `implicit` package's ALS, as a peer."""

from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from adaerror_surprise import Ratings


def positives(data: Ratings) -> csr_matrix:
    ones = np.ones(len(data), np.float32)
    return csr_matrix((ones, (data.user_codes, data.item_codes)), data.shape)


def fit_als(matrix: csr_matrix, **params: Any) -> Any:
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):  # As its documentation asks.
        model = AlternatingLeastSquares(random_state=0, **params)
        model.fit(matrix, show_progress=False)
    return model
