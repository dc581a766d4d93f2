"""Local low-rank matrix approximation."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar

import numpy as np

from ..data import Ratings
from ..estimators.saving import FACTORS, Layout
from ..kernels import pair_dots
from ..parameters import count, number
from ..threads import Threads
from .ensemble import Ensemble, Part
from .rating_method import BASELINE

_GLOBAL_PENALTY = 0.1
_LEAST_WEIGHT = 1e-6  # Where no anchor reaches, the baseline stands.


@dataclass(eq=False, repr=False)
class LLORMA(Ensemble):
    """Local low-rank matrix approximation (Lee, Kim, Lebanon and Singer 2013).

    Each anchor is a rating drawn at random. Its model weighs an entry by K(user) K(item), where
    K = ¾ max(0, 1 − (d / bandwidth)²) and d is the angle, in radians, to the anchor's vector in a
    global model of the ratings. The estimate is the mean of the local models under those weights.
    They fit the residuals of a baseline, which stands in where no anchor reaches.

    Parameters
    ----------
    n_factors, n_epochs, reg_all, lr_all, biased
        Of each local model.
    n_anchors : int
    bandwidth : float
        The paper's 0.8 leaves many entries with no anchor under our global model.
    """

    _LAYOUT: ClassVar[Layout] = {
        **BASELINE,
        **FACTORS,
        "user_kernels_": (np.float32, ("users", "anchors")),
        "item_kernels_": (np.float32, ("items", "anchors")),
    }

    reg_all: float = number(0.015)
    _: KW_ONLY
    n_anchors: int = count(30, 1, 10_000)
    bandwidth: float = number(1.5, 1e-3)

    def _learn(self, data: Ratings, rng: np.random.Generator, threads: Threads) -> None:
        codes, anchors = (
            (data.user_codes, data.item_codes),
            rng.integers(len(data), size=self.n_anchors),
        )
        # Ratings count up from the scale's bottom, so that no angle depends on where zero lies.
        heights = (data.values - data.value_range[0]) / self._unit + 1
        settings = replace(self._settings(), biased=False, reg_all=_GLOBAL_PENALTY)
        vectors = self._fit_member(np.arange(len(data)), heights, None, settings, rng, threads)[:2]
        self.user_kernels_, self.item_kernels_ = kernels = [
            _kernels(side, own[anchors], self.bandwidth)
            for side, own in zip(vectors, codes, strict=True)
        ]

        def parts() -> Iterator[Part]:
            for users, items in zip(kernels[0].T, kernels[1].T, strict=True):
                weights = users.take(codes[0]) * items.take(codes[1])
                rows = np.flatnonzero(weights)
                yield rows, weights[rows]

        # With each local model's factors scaled by its kernel, one product sums them all.
        self.pu, self.qi = (
            np.empty((n, self.n_anchors * self._width), np.float32) for n in data.shape
        )
        for n, local in enumerate(self._members(parts(), self.n_anchors, rng, threads)):
            columns = slice(n * self._width, (n + 1) * self._width)
            for joined, factors, kernel in zip((self.pu, self.qi), local, kernels, strict=True):
                joined[:, columns] = factors * kernel[:, n, None]

    def _interactions(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        weights = pair_dots(self.user_kernels_, users, self.item_kernels_, items)
        return pair_dots(self.pu, users, self.qi, items) / np.maximum(weights, _LEAST_WEIGHT)

    def _row_scores(self, users: np.ndarray) -> np.ndarray:
        weights = np.maximum(self.user_kernels_[users] @ self.item_kernels_.T, _LEAST_WEIGHT)
        baselines = self._level + self.bu[users, None] + self.bi
        return (self.pu[users] @ self.qi.T / weights + baselines).astype(np.float32)


def _kernels(vectors: np.ndarray, anchors: np.ndarray, bandwidth: float) -> np.ndarray:
    directions = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)
    angles = np.arccos(np.clip(directions @ directions[anchors].T, -1, 1))
    return (0.75 * np.maximum(1 - (angles / bandwidth) ** 2, 0)).astype(np.float32)
