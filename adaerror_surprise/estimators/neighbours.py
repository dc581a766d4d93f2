"""Factors by raw id, and the users or items whose factors are most alike."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from ..checks import check_count
from ..data import UNKNOWN
from ..scoring.catalogue import select_best
from .recommender import Recommender, listed

SIDES = ("user", "item")


class Neighbours(Recommender):
    """Side 0 is the users, and side 1 the items."""

    pu: np.ndarray
    qi: np.ndarray

    def user_factors(self, user: Hashable) -> np.ndarray:
        """Return a copy of the user's factors, by raw id."""
        code = self._code(0, user)
        return self.pu[code].copy()

    def item_factors(self, item: Hashable) -> np.ndarray:
        """Return a copy of the item's factors, by raw id."""
        code = self._code(1, item)
        return self.qi[code].copy()

    def similar_users(self, user: Hashable, n: int = 10) -> list[tuple[Hashable, float]]:
        """Return up to `n` of (user, cosine of the factors), most alike first."""
        return listed(self.data_.users, *self._nearest(0, self._code(0, user), n))

    def similar_items(self, item: Hashable, n: int = 10) -> list[tuple[Hashable, float]]:
        """Return up to `n` of (item, cosine of the factors), most alike first."""
        return listed(self.data_.items, *self._nearest(1, self._code(1, item), n))

    def get_neighbors(self, iid: int, k: int, user_based: bool | None = None) -> list[int]:
        """As in Surprise, by inner id: of users, unless `user_based` or `sim_options` says not."""
        side = int(not (self.sim_options["user_based"] if user_based is None else user_based))
        check_count("iid", iid, 0, self.data_.shape[side] - 1)
        best = self._nearest(side, iid, k)[0]
        return best[best >= 0].tolist()

    @cached_property
    def _lengths(self) -> list[np.ndarray]:
        lengths = (np.linalg.norm(factors, axis=1) for factors in (self.pu, self.qi))
        return [np.where(length > 0, length, 1) for length in lengths]

    def _nearest(self, side: int, code: int, n: int) -> tuple[np.ndarray, np.ndarray]:
        check_count("n", n)
        factors, lengths = (self.pu, self.qi)[side], self._lengths[side]
        cosines = (factors @ (factors[code] / lengths[code]) / lengths).clip(-1, 1)
        cosines[code] = -np.inf
        return select_best(cosines[None], min(n, len(factors)))

    def _code(self, side: int, raw_id: Hashable) -> int:
        code = (self.data_.users, self._data.items)[side].code(raw_id)
        if code == UNKNOWN:
            raise ValueError(f"The {SIDES[side]} {raw_id!r} is not in the training data.")
        return code
