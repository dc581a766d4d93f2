"""The `implicit` package's ALS, as a peer."""

from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from adaerror_surprise import Ratings


def positives(data: Ratings) -> csr_matrix:
    taken = (data.values > 0) | (data.kind == "ratings")
    cells = data.user_codes[taken], data.item_codes[taken]
    return csr_matrix((np.ones(len(cells[0]), np.float32), cells), data.shape)


def fit_als(matrix: csr_matrix, **params: Any) -> Any:
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):  # As its documentation asks.
        model = AlternatingLeastSquares(random_state=0, **params)
        model.fit(matrix, show_progress=False)
    return model
