"""Parts that remember a fit's objective, so that single rows of its factors can be solved later.

Side 0 is the users, and side 1 the items.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine.spectral import gram
from ..engine.whitening import Whitening
from ..threads import Threads
from .factors import Biases, Factors
from .model import Model
from .part import History, Part, array
from .row_solvers import Entries, RatingSolver, RowRule, RowSolver, WhitenedSolver

_LEAST_WEIGHT = 1e-3

Codes = Any  # An array of them, or a slice.


class FoldIn(Part, ABC):
    @abstractmethod
    def newcomer(self, model: Model, history: History) -> list[Part]:
        """Return the factors, and any biases, in which user 0 has this history."""

    @abstractmethod
    def influences(self, model: Model, history: History, user: int, item: int) -> np.ndarray:
        """Return the part of each item of a known user's history in their factors' score."""


class Refit(FoldIn):
    """A fold-in that also serves `partial_fit`."""

    @abstractmethod
    def prepare(self, model: Model) -> None:
        """Allow for new rows in a model whose parts are fresh copies, or refuse them."""

    @abstractmethod
    def solver(self, model: Model, side: int, fixed: Codes, threads: Threads) -> RowSolver:
        """Entries are to name rows of the other side by their places among `fixed`."""

    @abstractmethod
    def rows(self, model: Model, side: int, which: Codes) -> np.ndarray:
        """Return these rows' parameters, as the solver takes them."""

    @abstractmethod
    def set_rows(self, model: Model, side: int, which: Codes, rows: np.ndarray) -> None: ...

    @abstractmethod
    def changes(self, scores: np.ndarray, now: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Return the entry values whose Newton step turns the old entries into the new."""

    @abstractmethod
    def losses(self, scores: np.ndarray, entry_values: np.ndarray) -> np.ndarray:
        """Return what an epoch would add to the noise of these entries."""


@dataclass(eq=False)
class RatingFoldIn(Refit):
    rules: np.ndarray = array(np.float64, 2, len(RowRule._fields))
    # Each item's share of the prior of a user who rated it, and the reverse. The bias is last.
    user_priors: np.ndarray = array(np.float32, "items", "prior_width")
    item_priors: np.ndarray = array(np.float32, "users", "prior_width")

    def newcomer(self, model: Model, history: History) -> list[Part]:
        factors, biases = model[Factors], model[Biases]
        solver = self._of_users(model)
        row = solver.solve(Entries.of_one(history.items, history.values), history.guess)
        own = Biases(biases.level, row[:, -1].astype(float), biases.bi, 0.0, 0.0, biases.is_fitted)
        return [Factors(row[:, :-1], factors.qi), own]

    def influences(self, model: Model, history: History, user: int, item: int) -> np.ndarray:
        values = history.values - model[Biases].bu[user]
        return self._of_users(model).influences(Entries.of_one(history.items, values), item)

    def _of_users(self, model: Model) -> RatingSolver:
        return model[Factors].derived(
            "solver", 1, lambda: self._solver(model, 0, slice(None)), model[Biases].bi
        )

    def prepare(self, model: Model) -> None:
        if (biases := model[Biases]).is_fitted:  # The users' biases make up for the mean's move.
            shift, biases.level = biases.level - model.data.mean, model.data.mean
            biases.bu += shift
            biases.new_user += shift
            users, items = (RowRule(*rule) for rule in self.rules)
            self.rules = np.array([users._replace(bias_level=users.bias_level + shift), items])

    def solver(self, model: Model, side: int, fixed: Codes, threads: Threads) -> RowSolver:
        return self._solver(model, side, fixed)

    def _solver(self, model: Model, side: int, fixed: Codes) -> RatingSolver:
        biases, priors = model[Biases], (self.user_priors, self.item_priors)[side][fixed]
        rows, sizes = self.rows(model, 1 - side, fixed), np.abs(biases.sides[1 - side])
        typical_bias = sizes[np.isfinite(sizes)].mean()  # A caller may bar an item by its bias.
        n_idle = rows.shape[1] - priors.shape[1]  # A sparse fit leaves its last factors at zero.
        if n_idle < 0 or rows[:, -1 - n_idle : -1].any():
            raise ValueError("The factors no longer have the width that they were fitted with.")
        if n_idle:
            priors = np.insert(priors, [-1] * n_idle, 0, axis=1)
        return RatingSolver(RowRule(*self.rules[side]), rows, priors, biases.level, typical_bias)

    def rows(self, model: Model, side: int, which: Codes) -> np.ndarray:
        return np.column_stack(
            [model[Factors].sides[side][which], model[Biases].sides[side][which]]
        )

    def set_rows(self, model: Model, side: int, which: Codes, rows: np.ndarray) -> None:
        model[Factors].sides[side][which] = rows[:, :-1]
        model[Biases].sides[side][which] = rows[:, -1]

    def changes(self, scores: np.ndarray, now: np.ndarray, before: np.ndarray) -> np.ndarray:
        return scores + now - before

    def losses(self, scores: np.ndarray, entry_values: np.ndarray) -> np.ndarray:
        return (entry_values - scores) ** 2


def row_weights(counts: np.ndarray, power: float) -> np.ndarray:
    """Return how much each user, or item, counts: the busy less, and a typical positive's 1."""
    weights = np.maximum(counts, 1.0) ** -power
    return (weights / np.average(weights, weights=counts)).astype(np.float32)


@dataclass(eq=False)
class ImplicitFoldIn(Refit):
    """For the objective of learners/top_n/implicit.py."""

    positive_weight: float = array(np.float64)
    ridge: float = array(np.float64)
    is_exact: bool = array(np.bool_)  # If not, the factors came from another objective.
    powers: np.ndarray = array(np.float64, 2)  # Of each side's `row_weights`.

    def newcomer(self, model: Model, history: History) -> list[Part]:
        row = self._of_users(model).solve(Entries.of_one(history.items, history.values))
        return [Factors(row, model[Factors].qi)]

    def influences(self, model: Model, history: History, user: int, item: int) -> np.ndarray:
        return self._of_users(model).influences(Entries.of_one(history.items, history.values), item)

    def _of_users(self, model: Model) -> WhitenedSolver:
        return model[Factors].derived(
            "solver", 1, lambda: self.solver(model, 0, slice(None), Threads(1))
        )

    def prepare(self, model: Model) -> None:
        if not self.is_exact:
            raise ValueError("partial_fit does not work with all_cells. Fit again instead.")

    def solver(self, model: Model, side: int, fixed: Codes, threads: Threads) -> WhitenedSolver:
        factors, data = model[Factors].sides[1 - side], model.data
        counts = model.user_counts if side else model.item_counts
        weights = row_weights(counts, self.powers[1 - side])
        used = factors[:, : min(data.shape)]  # A fit leaves any further factors at zero.
        roots = np.sqrt(weights) * (counts > 0 if self.is_exact else 1)  # Guesses are no evidence.
        products = gram(used if self.is_exact else factors, roots, threads)
        whitening = Whitening.of(products / self.positive_weight, self.ridge)
        return WhitenedSolver(factors[fixed], weights[fixed], whitening)

    def rows(self, model: Model, side: int, which: Codes) -> np.ndarray:
        return model[Factors].sides[side][which]

    def set_rows(self, model: Model, side: int, which: Codes, rows: np.ndarray) -> None:
        model[Factors].sides[side][which] = rows

    def changes(self, scores: np.ndarray, now: np.ndarray, before: np.ndarray) -> np.ndarray:
        return np.maximum(now - before, 0)

    def losses(self, scores: np.ndarray, entry_values: np.ndarray) -> np.ndarray:
        return 2 * entry_values * (1 - scores) ** 2  # Users and items each visit it in an epoch.


@dataclass(eq=False)
class AlsFoldIn(FoldIn):
    """For WRMF's objective."""

    alpha: float = array(np.float64)
    ridge: float = array(np.float64)

    def regression(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the targets and weights that add a positive to the sum over all cells."""
        extra = (self.alpha * np.maximum(weights, _LEAST_WEIGHT)).astype(np.float32)
        return 1 + 1 / extra, extra

    def newcomer(self, model: Model, history: History) -> list[Part]:
        liked = history.values > 0
        targets, weights = self.regression(history.values[liked])
        row = self._of_users(model).solve(Entries.of_one(history.items[liked], weights), targets)
        return [Factors(row, model[Factors].qi)]

    def influences(self, model: Model, history: History, user: int, item: int) -> np.ndarray:
        targets, weights = self.regression(history.values)
        entries = Entries.of_one(history.items, weights)
        return targets * self._of_users(model).influences(entries, item)

    def _of_users(self, model: Model) -> WhitenedSolver:
        def make_solver() -> WhitenedSolver:
            ones = np.ones(len(qi := model[Factors].qi), np.float32)
            return WhitenedSolver(qi, ones, Whitening.of(gram(qi, ones, Threads(1)), self.ridge))

        return model[Factors].derived("solver", 1, make_solver)
