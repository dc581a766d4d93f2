"""The parameters of AdaErrorTopN, which documents them, and how values become positives."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple, Self

import numpy as np

from ..checks import Seed, check_choice, check_number
from ..data import Ratings
from ..data.feedback import ABOVE_ZERO
from .settings import SgdSettings

LOSSES = ("squared", "exponential", "logistic", "hinge")


@dataclass(eq=False, repr=False)
class TopNSettings(SgdSettings):
    n_factors: int = 128
    n_epochs: int | None = None
    _: KW_ONLY
    threshold: float | None = None
    counts: bool | None = None
    reg_all: float | None = None
    lr_all: float | None = None
    negative_weight: float | None = None
    all_cells: bool = False
    loss: str = "squared"
    optimizer: str = "adaerror"
    init_std_dev: float | None = None
    random_state: Seed = None
    verbose: bool = False

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("loss", self.loss, LOSSES)
        check_choice("optimizer", self.optimizer, ("adaerror", "sgd"))
        check_choice("counts", self.counts, (None, True, False))
        check_choice("all_cells", self.all_cells, (True, False))
        if self.threshold is not None:
            check_number("threshold", self.threshold, -1e30)
        if self.negative_weight is not None:
            check_number("negative_weight", self.negative_weight, 1e-6, 1e6)
        if self.n_factors == 0:
            raise ValueError("n_factors must be at least 1.")
        if self.loss != "squared" and not self.all_cells:
            raise ValueError(
                f"loss={self.loss!r} must visit every cell: give all_cells=True, or use "
                "AdaErrorTopN.paper(loss=...)."
            )


class Positives(NamedTuple):
    """How values become weights: 0 for a row that is no positive, and on average 1 otherwise."""

    threshold: float
    counts: float
    scale: float

    def weights(self, values: np.ndarray) -> np.ndarray:
        weights = np.log1p(np.maximum(values, 0)) if self.counts else 1.0
        return np.where(values < self.threshold, 0, self.scale * weights).astype(np.float32)

    @classmethod
    def of(cls, data: Ratings, threshold: float | None, counts: bool | None) -> Self:
        # On a scale of yes and no, counts=False says that it is just a short scale of ratings.
        zero_is_no = data.kind != "ratings" or (data.feedback.zero_is_no and counts is not False)
        least = (ABOVE_ZERO if zero_is_no else -np.inf) if threshold is None else threshold
        unscaled = cls(least, data.kind != "ratings" if counts is None else counts, 1.0)
        weights = unscaled.weights(data.values)
        if not weights.any():
            reason = "above 0" if threshold is None else f"at or above the threshold {threshold:g}"
            raise ValueError(f"There are no positives: no value is {reason}.")
        return unscaled._replace(scale=np.count_nonzero(weights) / weights.sum(dtype=float))
