"""AdaErrorSVD against SVD at identical arguments, on one split."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid
from surprise import SVD

from adaerror_surprise import AdaErrorSVD

from .common import available, errors, header, in_parallel, load, row, split

GRID = {
    "lr_all": [0.002, 0.005, 0.01],
    "reg_all": [0.02, 0.1, 0.4],
    "n_epochs": [5, 20, 50],
    "n_factors": [20, 100],
}
ML_1M_GRID = GRID | {"reg_all": [0.02, 0.1], "n_epochs": [5, 20], "n_factors": [50]}


def ratio(name: str, params: dict[str, Any]) -> float:
    parts = split(load(name), 0)
    ours, theirs = (errors(make(random_state=0, **params), *parts) for make in (AdaErrorSVD, SVD))
    return ours[0] / theirs[0]


def main() -> None:
    header("RMSE ÷ SVD's", "Settings", "Ours no worse in", "Median", "Worst")
    for name in available(["ml-1m", "ml-100k", "filmtrust", "movietweetings", "insteval", "bfi"]):
        grid = ParameterGrid(ML_1M_GRID if name == "ml-1m" else GRID)
        ratios = in_parallel(partial(ratio, name), grid)
        row(name, len(ratios), (ratios <= 1).sum(), np.median(ratios), ratios.max())
