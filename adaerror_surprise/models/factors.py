"""Factors and biases."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import kernels
from ..scoring.scorers import FactorForm
from .part import Part, Share, Signal, array


@dataclass(eq=False)
class Factors(Signal):
    """The score is pu[u] @ qi[i]."""

    NAME = "factors"

    pu: np.ndarray = array(np.float32, "users", "k")
    qi: np.ndarray = array(np.float32, "items", "k")

    def __post_init__(self) -> None:
        self.is_shared = False  # Whether a caller holds these or the biases, and may write to them.
        self._derived: dict[Hashable, tuple[bytes, Any]] = {}

    @property
    def sides(self) -> tuple[np.ndarray, np.ndarray]:
        return self.pu, self.qi

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.pu.take(users, 0) @ self.qi.T

    def pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return kernels.pair_dots(self.pu, users, self.qi, items)

    def pair_score(self, user: int, item: int) -> float:
        return kernels.vectorised.one_dot(self.pu, user, self.qi, item)

    def factor_form(self) -> FactorForm:
        return FactorForm(self.pu, self.qi)

    def derived[Derived](
        self,
        name: str,
        side: int,
        work_out: Callable[[], Derived],
        biases: np.ndarray | None = None,
    ) -> Derived:
        """Cache something that follows from one side's factors and biases, while those stay."""
        fingerprint = b""
        if self.is_shared:
            rows = self.sides[side]
            fingerprint = (rows @ np.cos(np.arange(rows.shape[1], dtype=np.float32))).tobytes()
            fingerprint += b"" if biases is None else biases.tobytes()
        known = self._derived.get((name, side))
        if known is None or known[0] != fingerprint:
            known = self._derived[name, side] = fingerprint, work_out()
        return known[1]

    def cosines(self, side: int, code: int) -> np.ndarray:
        """Return the cosine of every row of this side with one of them."""
        rows = self.sides[side]

        def lengths_or_one() -> np.ndarray:
            lengths = np.linalg.norm(rows, axis=1)
            return np.where(lengths > 0, lengths, 1)

        lengths = self.derived("lengths", side, lengths_or_one)
        cosines = rows @ (rows[code] / lengths[code])
        cosines /= lengths
        return cosines.clip(-1, 1, out=cosines)


@dataclass(eq=False)
class Biases(Signal):
    """The score is level + bu[u] + bi[i]. With both unknown it is the level alone."""

    is_personal = False

    level: float = array(np.float64)
    bu: np.ndarray = array(np.float64, "users")
    bi: np.ndarray = array(np.float64, "items")
    new_user: float = array(np.float64)  # The bias of a user that training never saw.
    new_item: float = array(np.float64)
    is_fitted: bool = array(np.bool_)  # If not, all are zero, and say nothing of an unknown side.

    @property
    def sides(self) -> tuple[np.ndarray, np.ndarray]:
        return self.bu, self.bi

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self.bi.astype(np.float32)

    def offsets(self, users: np.ndarray) -> np.ndarray:
        return self.level + self.bu[users]

    def pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        biases = self.bu.take(users) + self.bi.take(items)
        if len(new := np.flatnonzero((users | items) < 0)):
            users, items = users[new], items[new]
            of_users = np.where(users < 0, self.new_user, self.bu[users])
            of_items = np.where(items < 0, self.new_item, self.bi[items])
            biases[new] = np.where((users & items) < 0, 0, of_users + of_items)
        return self.level + biases

    def pair_score(self, user: int, item: int) -> float:
        return self.level + (self.bu.item(user) + self.bi.item(item))

    def shares(self, user: int, item: int) -> list[Share]:
        terms = {"mean": self.level, "user bias": self.bu[user], "item bias": self.bi[item]}
        return [Share.whole(*term) for term in terms.items()]


@dataclass(eq=False)
class Draws(Part):
    """Says that the factors are posterior draws side by side, whose product is the draws' mean."""

    count: int = array(np.int64)
    noise: float = array(np.float64)  # The deviation of a rating around its true value.
    spread: float = array(np.float64)  # And around the biases.

    def deviations(
        self, factors: Factors, biases: Biases, users: np.ndarray, items: np.ndarray
    ) -> np.ndarray:
        variances = self.spread**2 + biases.bu.var() * (users < 0) + biases.bi.var() * (items < 0)
        known, n = (users >= 0) & (items >= 0), self.count
        users, items = users[known], items[known]
        mean = factors.pair_scores(users, items).astype(float)
        draws = Factors(*(side.reshape(len(side) * n, -1) for side in factors.sides))
        scores = (n * draws.pair_scores(users * n + d, items * n + d) for d in range(n))
        variances[known] = sum((each - mean) ** 2 for each in scores) / n + self.noise**2
        return np.sqrt(variances)
