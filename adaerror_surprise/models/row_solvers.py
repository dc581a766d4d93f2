"""Least squares for single users, or items, with the other side held fixed."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from .. import kernels
from ..engine.whitening import Whitening
from ..kernels import padded
from ..kernels.sparse import View

_GUESS_WORTH = 5  # Tuned: in entries.


class Entries(NamedTuple):
    """Rows of a sparse matrix, in CSR form."""

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    @classmethod
    def of_one(cls, indices: np.ndarray, values: np.ndarray) -> Self:
        return cls(np.array([0, len(indices)], np.int32), indices, values)

    @classmethod
    def of_events(cls, events: View) -> Self:
        """Return each history's distinct items, and their numbers of events."""
        rows, items = events.cells()
        keys, counts = np.unique(rows.astype(np.int64) << 32 | items, return_counts=True)
        indptr = np.searchsorted(keys, np.arange(len(events.first) + 1) << 32).astype(np.int32)
        return cls(indptr, keys.astype(np.int32), counts.astype(float))

    def part(self, rows: slice) -> "Entries":
        indptr = self.indptr[rows.start : rows.stop + 1]
        span = slice(indptr[0], indptr[-1])
        return Entries(indptr - indptr[0], self.indices[span], self.values[span])


class RowSolver(Protocol):
    def solve(self, entries: Entries) -> np.ndarray:
        """Return the parameters of rows that have just these entries."""

    def newton_step(self, entries: Entries, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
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


class RatingSolver:
    """Ridge regression towards the who-rated-what prior. A row is its factors, then its bias.

    `fixed` has the same form, and `priors` holds each fixed row's share of a row's prior.
    """

    def __init__(
        self,
        rule: RowRule,
        fixed: np.ndarray,
        priors: np.ndarray,
        mean: float,
        typical_bias: float,
    ) -> None:
        self._rule, self._k = rule, fixed.shape[1] - 1
        self._levels = mean + fixed[:, -1]
        # This unit makes the bias's feature as large as the factors, whatever the rating scale.
        self._unit = float(np.sqrt(typical_bias) or 1)
        self._features, self._priors = padded(fixed), padded(priors)
        self._features[:, self._k] = rule.has_bias * self._unit

    def solve(self, entries: Entries, guesses: np.ndarray | None = None) -> np.ndarray:
        """The rows' `guesses` from their features give way to the prior as their entries grow."""
        rule, counts = self._rule, np.maximum(entries.indptr[1:] - entries.indptr[:-1], 1.0)
        rows = np.empty((len(counts), self._features.shape[1]), np.float32)
        scales = (rule.prior_scale * counts**rule.prior_power).astype(np.float32)
        kernels.vectorised.sum_rows(entries.indptr, entries.indices, self._priors, scales, rows)
        rows[:, self._k] = rule.has_bias * (rows[:, self._k] + rule.bias_level)
        if guesses is not None:
            shares = _GUESS_WORTH / (_GUESS_WORTH + np.diff(entries.indptr)[:, None])
            rows[:, : self._k + 1] += shares * (guesses - rows[:, : self._k + 1])
        return self._solve(entries, rows, counts, 0.0, 0.0)

    def influences(self, entries: Entries, target: int) -> np.ndarray:
        """Return each of one row's entries' part in its factors' product with a fixed row's.

        The solution is linear in the entries' values and their shares of the prior.
        """
        rule, k, count = self._rule, self._k, np.array([len(entries.values)], float)
        if not (penalty := rule.penalty * count**rule.penalty_power) > 0:
            return np.zeros(len(entries.values))
        levels, rows = self._levels[entries.indices], self._features[[target]] / np.float32(penalty)
        rows[:, k] = 0
        pull = self._solve(entries._replace(values=levels), rows, count, 0.0, 0.0)[0]
        own, priors = self._features[entries.indices, :k], self._priors[entries.indices, :k]
        of_values = (entries.values - levels) * (own @ pull[:k] + rule.has_bias * pull[k])
        return of_values + priors @ pull[:k] * (
            penalty * rule.prior_scale * count**rule.prior_power
        )

    def newton_step(self, entries: Entries, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        sample = self._features[entries.indices[:: 1 + len(entries.indices) // 2000], : self._k]
        covariance = sample.T.astype(float) @ sample / len(sample)
        # What one earlier entry adds to the curvature, along a typical fixed row.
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
        targets = (entries.values - self._levels[entries.indices]).astype(np.float32)
        kernels.vectorised.solve_rows(
            *entries[:2], targets, np.ones_like(targets), self._features, penalties, rows, rows
        )
        rows[:, k] *= unit
        return rows[:, : k + 1]


class WhitenedSolver:
    """The row problem of implicit feedback, in which `whitening` covers the sum over all cells.

    An entry's value is its weight as a positive, which `scales` multiplies for each fixed row.
    """

    def __init__(self, fixed: np.ndarray, scales: np.ndarray, whitening: Whitening) -> None:
        self._scales, self._k, self._used = scales, fixed.shape[1], len(whitening.root)
        self._root, self._inverse_root = (root.astype(np.float32) for root in whitening)
        self._features = padded(fixed[:, : self._used] @ self._inverse_root)

    def solve(self, entries: Entries, targets: np.ndarray | None = None) -> np.ndarray:
        rows = np.zeros((len(entries.indptr) - 1, self._features.shape[1]), np.float32)
        return self._solve(entries, rows, targets)

    def influences(self, entries: Entries, target: int) -> np.ndarray:
        """Return each of one row's entries' part in its score for a fixed row, at targets of 1."""
        pull = self._features[[target]]
        self._solve(entries, pull, np.zeros(len(entries.values), np.float32))
        weights = entries.values * self._scales[entries.indices]
        return weights * (self._features[entries.indices] @ pull[0])

    def newton_step(self, entries: Entries, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return self._solve(entries, padded(rows[:, : self._used] @ self._root), None)

    def _solve(self, entries: Entries, rows: np.ndarray, targets: np.ndarray | None) -> np.ndarray:
        weights = (entries.values * self._scales[entries.indices]).astype(np.float32)
        targets = np.ones_like(weights) if targets is None else targets
        kernels.vectorised.solve_rows(
            *entries[:2], targets, weights, self._features, np.ones_like(rows), rows, rows
        )
        solved = rows[:, : self._used] @ self._inverse_root
        return (
            solved if self._used == self._k else np.pad(solved, [(0, 0), (0, self._k - self._used)])
        )
