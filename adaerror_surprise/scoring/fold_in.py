"""Fitting single users, or items, with the other side held fixed."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from .. import kernels
from ..kernels import padded


class Entries(NamedTuple):
    """Row n has the partners members[starts[n]:starts[n + 1]], and a value for each."""

    starts: np.ndarray
    members: np.ndarray
    values: np.ndarray

    @classmethod
    def of_one(cls, members: np.ndarray, values: np.ndarray) -> Self:
        return cls(np.array([0, len(members)], np.int32), members, values)

    def part(self, rows: slice) -> "Entries":
        starts = self.starts[rows.start : rows.stop + 1]
        span = slice(starts[0], starts[-1])
        return Entries(starts - starts[0], self.members[span], self.values[span])


class FoldIn(Protocol):
    def solve(self, entries: Entries) -> np.ndarray:
        """Return the parameters of rows that have just these entries."""

    def nudge(self, entries: Entries, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return the rows, which `counts` earlier entries hold in place, after these as well."""


class RowRule(NamedTuple):
    """How a fit treated a row with n entries. A pair (a, b) stands for a × n ** b."""

    penalty: float
    penalty_power: float
    bias_penalty: float
    bias_penalty_power: float
    prior_scale: float
    prior_power: float
    bias_level: float
    has_bias: float


class RatingFoldIn:
    """Ridge regression towards the who-rated-what prior. A row is its factors, then its bias.

    `partners` has the same form, and `priors` holds each partner's share of a row's prior.
    """

    def __init__(
        self,
        rule: RowRule,
        partners: np.ndarray,
        priors: np.ndarray,
        mean: float,
        typical_bias: float,
    ) -> None:
        self._rule, self._k = rule, partners.shape[1] - 1
        self._levels = mean + partners[:, -1]
        # This unit makes the bias's feature as large as the factors, whatever the rating scale.
        self._unit = float(np.sqrt(typical_bias) or 1)
        self._features, self._priors = padded(partners), padded(priors)
        self._features[:, self._k] = rule.has_bias * self._unit

    def solve(self, entries: Entries) -> np.ndarray:
        rule, counts = self._rule, np.maximum(np.diff(entries.starts), 1.0)
        rows = np.empty((len(counts), self._features.shape[1]), np.float32)
        scales = (rule.prior_scale * counts**rule.prior_power).astype(np.float32)
        kernels.vectorised.sum_rows(entries.starts, entries.members, self._priors, scales, rows)
        rows[:, self._k] = rule.has_bias * (rows[:, self._k] + rule.bias_level)
        return self._solve(entries, rows, counts, 0.0, 0.0)

    def nudge(self, entries: Entries, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        sample = self._features[entries.members[:: 1 + len(entries.members) // 2000], : self._k]
        covariance = sample.T.astype(float) @ sample / len(sample)
        # What one earlier entry adds to the curvature, along a typical partner.
        firmness = np.sum(covariance**2) / (np.trace(covariance) or 1)
        return self._solve(entries, padded(rows), counts.astype(float), firmness, 1.0)

    def _solve(
        self, entries: Entries, rows: np.ndarray, counts: np.ndarray, firm: float, firm_bias: float
    ) -> np.ndarray:
        rule, k, unit = self._rule, self._k, self._unit
        penalties = np.empty_like(rows)
        penalties[:] = (rule.penalty * counts**rule.penalty_power + firm * counts)[:, None]
        on_bias = rule.bias_penalty * counts**rule.bias_penalty_power + firm_bias * counts
        penalties[:, k] = on_bias * unit**2
        rows[:, k] /= unit
        targets = (entries.values - self._levels[entries.members]).astype(np.float32)
        kernels.vectorised.solve_rows(
            *entries[:2], targets, np.ones_like(targets), self._features, penalties, rows, rows
        )
        rows[:, k] *= unit
        return rows[:, : k + 1]


def square_roots(products: np.ndarray, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the root of a Gram matrix plus `cutoff` on its diagonal, and the root's inverse."""
    squares, axes = np.linalg.eigh(products)
    roots = np.sqrt(np.maximum(squares, 0) + max(cutoff, 1e-5 * squares[-1], 1e-12))
    return axes * roots @ axes.T, axes / roots @ axes.T


class RankingFoldIn:
    """The row problem of training/implicit.py. An entry's value is its weight as a positive.

    `products` is the weighted Gram matrix of the whole other side, divided by W.
    """

    def __init__(
        self, partners: np.ndarray, activity: np.ndarray, products: np.ndarray, cutoff: float
    ) -> None:
        self._activity, self._k = activity, partners.shape[1]
        roots = square_roots(products, cutoff)
        self._root, self._inverse_root = (root.astype(np.float32) for root in roots)
        self._features = padded(partners @ self._inverse_root)

    def solve(self, entries: Entries) -> np.ndarray:
        rows = np.zeros((len(entries.starts) - 1, self._features.shape[1]), np.float32)
        return self._solve(entries, rows)

    def nudge(self, entries: Entries, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return self._solve(entries, padded(rows @ self._root))

    def _solve(self, entries: Entries, rows: np.ndarray) -> np.ndarray:
        weights = (entries.values * self._activity[entries.members]).astype(np.float32)
        targets, penalties = np.ones_like(weights), np.ones_like(rows)
        kernels.vectorised.solve_rows(
            *entries[:2], targets, weights, self._features, penalties, rows, rows
        )
        return rows[:, : self._k] @ self._inverse_root
