"""Parts that describe users or items, and that guess the factors of those who have no rows."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ..kernels.sparse import SparseRows
from .encoding import Encoded, Encoding
from .part import Part, array, inner, sparse


@dataclass(eq=False)
class Features(Part):
    """A table's rows by the model's codes. One that the table lacks is empty."""

    SIDE: ClassVar[int]  # 0 is the users, and 1 the items.

    encoding: Encoding
    tags: SparseRows
    vectors: np.ndarray

    @property
    def rows(self) -> Encoded:
        return Encoded(self.tags, self.vectors)

    def having(self, rows: Encoded) -> Self:
        return replace(self, tags=rows.tags, vectors=rows.vectors)


@dataclass(eq=False)
class UserFeatures(Features):
    SIDE = 0

    encoding: Encoding = inner(Encoding)
    tags: SparseRows = sparse("users", "user tags")
    vectors: np.ndarray = array(np.float32, "users", "user axes")


@dataclass(eq=False)
class ItemFeatures(Features):
    SIDE = 1

    encoding: Encoding = inner(Encoding)
    tags: SparseRows = sparse("items", "item tags")
    vectors: np.ndarray = array(np.float32, "items", "item axes")


@dataclass(eq=False)
class Guesses(Part):
    """A regression of the factors on the features, and of one more column.

    That is a rating model's bias, or for a ranker's item the log of 1 + its count. A ranker's user
    gets no factors of their own, but how their chances differ from everyone's, along the items'.
    """

    coefficients: np.ndarray
    level: np.ndarray

    def of(self, rows: Encoded) -> np.ndarray:
        return rows.times(self.coefficients) + self.level


@dataclass(eq=False)
class UserGuesses(Guesses):
    coefficients: np.ndarray = array(np.float32, "user features", "k + 1")
    level: np.ndarray = array(np.float32, "k + 1")


@dataclass(eq=False)
class ItemGuesses(Guesses):
    coefficients: np.ndarray = array(np.float32, "item features", "k + 1")
    level: np.ndarray = array(np.float32, "k + 1")


FEATURES, GUESSES = (UserFeatures, ItemFeatures), (UserGuesses, ItemGuesses)
