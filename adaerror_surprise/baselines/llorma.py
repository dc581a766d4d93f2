"""Local low-rank matrix approximation."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from ..learners.fit import Fit
from ..models import Factors, LocalFactors
from ..parameters import count, number
from .ensemble import Ensemble, Subset, fit_member
from .method import fit_biases

_GLOBAL_PENALTY = 0.1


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

    reg_all: float = number(0.015)
    _: KW_ONLY
    n_anchors: int = count(30, 1, 10_000)
    bandwidth: float = number(1.5, 1e-3)

    def _learn(self, fit: Fit) -> None:
        data, residuals = fit.data, fit_biases(fit)
        codes = data.user_codes, data.item_codes
        anchors = fit.rng.integers(len(data), size=self.n_anchors)
        # Ratings count up from the scale's bottom, so that no angle depends on where zero lies.
        heights = (data.values - data.value_range[0]) / residuals.unit + 1
        settings = replace(self._settings(), biased=False, reg_all=_GLOBAL_PENALTY)
        vectors = fit_member(fit, np.arange(len(data)), heights, None, settings)[:2]
        kernels = [
            _kernels(side, own[anchors], self.bandwidth)
            for side, own in zip(vectors, codes, strict=True)
        ]

        def subsets() -> Iterator[Subset]:
            for users, items in zip(kernels[0].T, kernels[1].T, strict=True):
                weights = users.take(codes[0]) * items.take(codes[1])
                rows = np.flatnonzero(weights)
                yield rows, weights[rows]

        # With each local model's factors scaled by its kernel, one product sums them all.
        pu, qi = (np.empty((n, self.n_anchors * self._width), np.float32) for n in data.shape)
        for n, local in enumerate(self._members(fit, residuals, subsets(), self.n_anchors)):
            columns = slice(n * self._width, (n + 1) * self._width)
            for joined, factors, kernel in zip((pu, qi), local, kernels, strict=True):
                joined[:, columns] = factors * kernel[:, n, None]
        fit.parts.append(LocalFactors(Factors(pu, qi), Factors(*kernels)))


def _kernels(vectors: np.ndarray, anchors: np.ndarray, bandwidth: float) -> np.ndarray:
    directions = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)
    angles = np.arccos(np.clip(directions @ directions[anchors].T, -1, 1))
    return (0.75 * np.maximum(1 - (angles / bandwidth) ** 2, 0)).astype(np.float32)
