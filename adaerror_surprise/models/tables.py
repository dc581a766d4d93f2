"""Parts that hold items × items tables. A blend multiplies views of a history by them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from .part import Part, array, sparse


class Tables(Part, ABC):
    # The views of a history, by how much an item fades with each later one. 1 is the whole of it.
    DECAYS: ClassVar[tuple[float, ...]]

    @abstractmethod
    def tables(self) -> list["scipy.sparse.csr_array"]:
        """Row i of each holds what having the item i says for other items."""

    @abstractmethod
    def lead(self) -> tuple[float, "scipy.sparse.csr_array"]:
        """Return the decay and the table that best stand for all, before any weights are known."""


@dataclass(eq=False)
class Neighbours(Tables):
    """What comes with an item, by a weak and a strong ridge."""

    DECAYS = (1.0, 0.8)

    sharp: "scipy.sparse.csr_array" = sparse("items", "items")
    smooth: "scipy.sparse.csr_array" = sparse("items", "items")
    n_fitted: int = array(np.int64)  # The positives that it was fitted on.

    def tables(self) -> list["scipy.sparse.csr_array"]:
        return [self.sharp, self.smooth]

    def lead(self) -> tuple[float, "scipy.sparse.csr_array"]:
        return 1.0, self.smooth


@dataclass(eq=False)
class Sequence(Tables):
    """What comes just after an item, some steps after it, and before it."""

    DECAYS = (0.0, 0.6, 0.93)

    near: "scipy.sparse.csr_array" = sparse("items", "items")
    far: "scipy.sparse.csr_array" = sparse("items", "items")
    before: "scipy.sparse.csr_array" = sparse("items", "items")
    n_fitted: int = array(np.int64)  # The events that it was fitted on.

    def tables(self) -> list["scipy.sparse.csr_array"]:
        # Roots let several weak leads count for more than one strong lead.
        far = self.far
        roots = scipy.sparse.csr_array((np.sqrt(far.data), far.indices, far.indptr), far.shape)
        return [far, roots, self.near, self.before]

    def lead(self) -> tuple[float, "scipy.sparse.csr_array"]:
        return 0.6, self.far
