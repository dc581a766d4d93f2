"""Parts that hold items × items tables. A blend multiplies views of a history by them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import scipy

from ..kernels.sparse import SparseRows
from .part import Part, array, sparse

_STAPLE_SHARE = 2e-4  # Tuned: of all that baskets hold.


class Tables(Part, ABC):
    # The views of a history, by how much an item fades with each later one. 1 is the whole of it.
    DECAYS: ClassVar[tuple[float, ...]]

    @abstractmethod
    def tables(self) -> list[SparseRows]:
        """Row i of each holds what having the item i says for other items."""

    @abstractmethod
    def lead(self) -> tuple[float, SparseRows]:
        """Return the decay and the table that best stand for all, before any weights are known."""


@dataclass(eq=False)
class Neighbours(Tables):
    """What comes with an item, by a weak and a strong ridge."""

    DECAYS = (1.0, 0.8)

    sharp: SparseRows = sparse("items", "items")
    smooth: SparseRows = sparse("items", "items")
    n_fitted: int = array(np.int64)  # The positives that it was fitted on.

    def tables(self) -> list[SparseRows]:
        return [self.sharp, self.smooth]

    def lead(self) -> tuple[float, SparseRows]:
        return 1.0, self.smooth


@dataclass(eq=False)
class Sequence(Tables):
    """What comes just after an item, some steps after it, and before it."""

    DECAYS = (0.0, 0.6, 0.93)

    near: SparseRows = sparse("items", "items")
    far: SparseRows = sparse("items", "items")
    before: SparseRows = sparse("items", "items")
    n_fitted: int = array(np.int64)  # The events that it was fitted on.

    def tables(self) -> list[SparseRows]:
        return [self.far, _roots(self.far), self.near, self.before]

    def lead(self) -> tuple[float, SparseRows]:
        return 0.6, self.far


@dataclass(eq=False)
class Baskets(Tables):
    """The share of the baskets with an item that also hold each other one."""

    DECAYS = (1.0,)

    together: SparseRows = sparse("items", "items")
    counts: np.ndarray = array(np.float32, "items")  # Of each item's baskets.
    n_fitted: int = array(np.int64)  # The events that it was fitted on.

    def tables(self) -> list[SparseRows]:
        return [self.together, _roots(self.together)]

    def lead(self) -> tuple[float, SparseRows]:
        return 1.0, self.together

    @cached_property
    def commonness(self) -> np.ndarray:
        """A log that is near 0 for most items, and large for staples such as milk."""
        return np.log1p(self.counts / (_STAPLE_SHARE * self.counts.sum()))

    def features(self, timed: np.ndarray) -> np.ndarray:
        """Add the baskets for each user of an item, since fuel is popular but is bought alone."""
        return np.column_stack([timed, np.log1p(self.counts) - timed[:, 0], self.commonness])


def _roots(table: SparseRows) -> SparseRows:
    """They let several weak leads count for more than one strong lead."""
    return scipy.sparse.csr_array((np.sqrt(table.data), table.indices, table.indptr), table.shape)
