"""A part of a fitted model: a dataclass whose fields declare their types and shapes.

Saving, checking, growing and splitting by user all follow those declarations.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy

from ..chunks import chunks
from ..kernels import picking
from ..kernels.sparse import SparseRows
from ..scoring.scorers import FactorForm

Arrays = dict[str, np.ndarray]
Sizes = dict[str, int]  # By name. "users", "items" and "rows" are the data's; parts add others.

_SCORES_AT_ONCE = 1 << 22


class Form(NamedTuple):
    dtype: Any  # Or for a part within a part, its class.
    shape: tuple[int | str, ...] = ()  # A name, as "k" or "k + 1", is one size throughout a model.
    is_sparse: bool = False


def array(dtype: type, *shape: int | str) -> Any:
    """Declare an array, or with no shape a number."""
    return field(metadata={"form": Form(dtype, shape)})


def sparse(*shape: str) -> Any:
    """Declare a CSR matrix of float32."""
    return field(metadata={"form": Form(np.float32, shape, True)})


def inner(kind: type) -> Any:
    """Declare a part within this one."""
    return field(metadata={"form": Form(kind)})


class History(NamedTuple):
    """Someone's known items, each once, with their ratings or their weights as positives."""

    items: np.ndarray
    values: np.ndarray
    guess: np.ndarray | None = None  # The row that their features suggest.


class Share(NamedTuple):
    """What a signal adds to one score, by the items of the user's history. -1 is none of them."""

    signal: str
    items: np.ndarray
    amounts: np.ndarray

    @classmethod
    def whole(cls, signal: str, amount: Any) -> Self:
        return cls(signal, np.array([-1]), np.array([amount], float))


@dataclass(eq=False)
class Part:
    KINDS: ClassVar[dict[str, type["Part"]]] = {}  # By the name that a model file gives them.
    holds_rows: ClassVar[bool] = False  # Whether it shows who had which item.

    def __init_subclass__(cls) -> None:
        Part.KINDS[cls.__name__] = cls

    @classmethod
    def forms(cls) -> Iterator[tuple[str, Form]]:
        return ((declared.name, declared.metadata["form"]) for declared in fields(cls))

    def arrays(self, prefix: str) -> Arrays:
        """Return all that it holds as plain arrays, whose names begin with the prefix."""
        found: Arrays = {}
        for name, form in self.forms():
            key, value = f"{prefix}.{name}", getattr(self, name)
            if isinstance(value, Part):
                found |= value.arrays(key)
            elif form.is_sparse:
                found |= _csr_arrays(value, key)
            else:
                found[key] = np.asarray(value, form.dtype)
        return found

    @classmethod
    def restored(cls, arrays: Arrays, prefix: str, sizes: Sizes) -> Self:
        """Undo `arrays`, or raise one of `persistence.DAMAGE`."""
        values: dict[str, Any] = {}
        for name, form in cls.forms():
            key = f"{prefix}.{name}"
            if issubclass(form.dtype, Part):  # Its own sizes are no concern of the other parts.
                shared = {size: sizes[size] for size in ("users", "items", "rows")}
                values[name] = form.dtype.restored(arrays, key, shared)
            elif form.is_sparse:
                sizes.setdefault(str(form.shape[1]), int(arrays[f"{key}.width"]))
                values[name] = _checked_matrix(arrays, key, [sizes[str(n)] for n in form.shape])
            else:
                values[name] = checked_array(key, arrays[key], form, sizes)
        return cls(**values)

    def checked(self, sizes: Sizes) -> Self:
        """Return it in its declared types, or raise ValueError for a wrong shape."""
        name = type(self).__name__
        return self.restored(self.arrays(name), name, sizes)

    def by_user(self) -> Arrays:
        """Return the arrays that have a row for each user."""
        return {n: getattr(self, n) for n, form in self.forms() if form.shape[:1] == ("users",)}

    def extended(self, sizes: Sizes, replaced: np.ndarray) -> Self:
        """Return a copy with zeros for new users, items and rows, and without the replaced rows."""
        grown = {}
        for name, form in self.forms():
            if form.is_sparse:
                own = getattr(self, name)
                n_rows, n_columns = map(sizes.get, map(str, form.shape), own.shape)
                indptr = np.pad(own.indptr, (0, n_rows - own.shape[0]), "edge")
                grown[name] = type(own)((own.data, own.indices, indptr), (n_rows, n_columns))
            elif form.shape and form.shape[0] in ("users", "items", "rows"):
                own, dropped = getattr(self, name), replaced[: None if "rows" in form.shape else 0]
                n_new = sizes[str(form.shape[0])] - len(own) + len(dropped)
                zeros = np.zeros((n_new, *own.shape[1:]), own.dtype)
                is_spliced = len(dropped) > 0
                grown[name] = (
                    picking.spliced(own, dropped, zeros)
                    if is_spliced
                    else np.concatenate([own, zeros])
                )
        return replace(self, **grown)

    def only(self, kept: Arrays) -> Self:
        """Return a copy with just these places along the sizes of these names."""
        taken = {}
        for name, form in self.forms():
            own = getattr(self, name)
            if issubclass(form.dtype, Part):
                own = own.only(kept)
            for axis, size in enumerate(map(str, form.shape)):
                if size in kept:
                    own = own[kept[size]] if axis == 0 else own.take(kept[size], axis)
            taken[name] = own
        return replace(self, **taken)

    def placed(self, codes: Arrays, sizes: Sizes) -> Self:
        """Return a copy whose users and items have these codes, in rising order, among zeros."""
        moved = {}
        for name, form in self.forms():
            if not form.shape or (side := str(form.shape[0])) not in codes:
                continue
            own = getattr(self, name)
            if form.is_sparse:
                (lengths := np.zeros(sizes[side] + 1, "i4"))[codes[side] + 1] = np.diff(own.indptr)
                arrays = (
                    own.data,
                    codes[str(form.shape[1])][own.indices],
                    lengths.cumsum(dtype="i4"),
                )
                moved[name] = type(own)(arrays, tuple(sizes[str(size)] for size in form.shape))
            else:
                moved[name] = np.zeros((sizes[side], *own.shape[1:]), own.dtype)
                moved[name][codes[side]] = own
        return replace(self, **moved)


class Signal(Part, ABC):
    """A part that scores. A model's score is the sum of its signals'."""

    # If not, it ranks the items alike for everyone, and also takes the code UNKNOWN.
    is_personal: ClassVar[bool] = True
    NAME: ClassVar[str] = ""  # In explanations; by default the class's.

    @abstractmethod
    def scores(self, users: np.ndarray) -> np.ndarray:
        """Return a new float32 row of all items' scores for each user.

        A signal that is not personal returns its one row, which need not be new.
        """

    @abstractmethod
    def pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return the score of each pair of codes, with the user's offset."""

    def pair_score(self, user: int, item: int) -> float:
        """The same for one pair of known codes."""
        return float(self.pair_scores(np.array([user], np.int32), np.array([item], np.int32))[0])

    def shares(self, user: int, item: int) -> list[Share]:
        """Return the terms of `pair_score`."""
        return [Share.whole(self.NAME or type(self).__name__, self.pair_score(user, item))]

    def offsets(self, users: np.ndarray) -> np.ndarray | float:
        """Return what `scores` leaves out because it is the same for all of a user's items."""
        return 0.0

    def factor_form(self) -> FactorForm | None:
        return None

    def for_newcomer(self, history: History) -> "Signal":
        """Return the signal in which user 0 has this history. Factors leave that to a `FoldIn`."""
        return self

    def _rows_from_pairs(self, users: np.ndarray, n_items: int) -> np.ndarray:
        """`scores`, for a signal that can only give pairs."""
        items = np.tile(np.arange(n_items, dtype=np.int32), len(users))
        scores = self.pair_scores(np.repeat(users, n_items), items)
        return scores.astype(np.float32).reshape(len(users), n_items)


def pairs_from_rows(
    rows_of: Callable[[np.ndarray], np.ndarray], users: np.ndarray, items: np.ndarray, n_items: int
) -> np.ndarray:
    """`pair_scores`, for what can only give whole rows."""
    order, scores = np.argsort(users), np.empty(len(users), np.float32)
    distinct, indptr, rows = np.unique(users[order], return_index=True, return_inverse=True)
    indptr = np.append(indptr, len(users))
    for block in chunks(len(distinct), max(_SCORES_AT_ONCE // n_items, 1)):
        span = slice(indptr[block.start], indptr[block.stop])
        pairs = order[span]
        scores[pairs] = rows_of(distinct[block])[rows[span] - block.start, items[pairs]]
    return scores


def checked_field(name: str, given: Any, form: Form, sizes: Sizes) -> Any:
    """Return what a caller gives for a field, in its declared type."""
    if not form.is_sparse:
        return checked_array(name, given, form, sizes)
    matrix, shape = scipy.sparse.csr_array(given), [sizes[str(size)] for size in form.shape]
    if list(matrix.shape) != shape:
        raise ValueError(f"{name} must have the shape {tuple(shape)}, not {matrix.shape}.")
    return _checked_matrix(_csr_arrays(matrix, name), name, shape)


def _csr_arrays(matrix: SparseRows, key: str) -> Arrays:
    arrays = {f"{key}.{name}": getattr(matrix, name) for name in ("data", "indices", "indptr")}
    return arrays | {f"{key}.width": np.asarray(matrix.shape[1])}


def checked_array(name: str, given: Any, form: Form, sizes: Sizes) -> Any:
    """Return it in the declared type. A size that is not yet known is taken from it."""

    def fits(size: int | str, length: int) -> bool:
        if isinstance(size, int):
            return size == length
        base, plus_one, _ = size.partition(" + 1")
        return sizes.setdefault(base, length - bool(plus_one)) == length - bool(plus_one)

    given = np.asarray(given)
    if given.ndim != len(form.shape) or not all(map(fits, form.shape, given.shape)):
        wanted = tuple(sizes.get(str(size), size) for size in form.shape)
        raise ValueError(f"{name} must have the shape {wanted}, not {given.shape}.")
    typed = given.astype(form.dtype, "C", "same_kind", copy=False)
    return typed if typed.ndim else typed.item()


def _checked_matrix(arrays: Arrays, key: str, shape: list[int]) -> SparseRows:
    data, indices, indptr = (
        arrays[f"{key}.{name}"].astype(dtype, "C", "same_kind", copy=False)
        for name, dtype in (("data", np.float32), ("indices", np.int32), ("indptr", np.int32))
    )
    matrix = scipy.sparse.csr_array((data, indices, indptr), tuple(shape))
    matrix.check_format()
    if (np.diff(indptr) < 0).any():  # SciPy does not look if there are no entries.
        raise ValueError(f"{key} is not a sparse matrix.")
    return matrix
