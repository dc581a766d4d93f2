"""Business rules for lists, as callers give them: candidates, exclusions and caps on groups."""

import itertools
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..checks import check_choice, check_count
from ..data import UNKNOWN, IdMap, Ratings
from ..data.columns import AUTO, places_and_values, row_number
from ..data.frames import as_pandas, frame_columns
from ..data.ids import as_column, encode
from ..data.roles import role_of
from ..kernels import ordering
from ..models import Model
from ..scoring.limits import NO_LIMITS, ItemSets, Limits
from .arguments import item_ids

_PLAIN = {list, tuple, set, frozenset, range, dict}
_FEWEST_TO_DOUBT = 5  # That fewer ids than this are all unknown may well be so.


class _ByUser(NamedTuple):
    """Sets of raw ids. Users who were given the very same list share one."""

    users: IdMap
    rows: np.ndarray  # Each one's set, and then -1 for anyone else.
    indptr: np.ndarray
    places: np.ndarray  # Among the `items`, or -1 for a gap.
    items: Any

    @classmethod
    def of_mapping(cls, name: str, given: Mapping[Any, Any], train: Ratings) -> Self:
        values = list(given.values())
        rows = pd.factorize(np.fromiter(map(id, values), np.uint64, len(values)))[0]
        lists = list(dict(zip(rows.tolist(), values, strict=True)).values())
        kinds = set(map(type, lists))
        if not kinds <= {*_PLAIN, np.ndarray}:
            lists = [item_ids(name, own, train) for own in lists]
        indptr = np.append(0, np.fromiter(map(len, lists), np.int64, len(lists)).cumsum())
        check_count(f"The number of entries in {name}", int(indptr[-1]), 0, 2**31 - 1)
        if kinds == {np.ndarray} and len({own.dtype for own in lists}) == 1:
            entries = np.concatenate(lists)
        else:
            entries = np.fromiter(itertools.chain.from_iterable(lists), object, indptr[-1])
        users = encode(np.fromiter(given, object, len(values)), "user", row_number)[1]
        places, items = places_and_values(item_ids(name, entries, train))
        return cls(users, np.append(rows, -1).astype("i4"), indptr.astype("i4"), places, items)

    @classmethod
    def of_frame(cls, name: str, frame: pd.DataFrame) -> Self:
        roles = {role_of(column) for column in (*frame.columns, *frame.index.names)}
        if "user" not in roles and ("item" in roles or frame.shape[1] != 2):
            raise ValueError(
                f"{name} has no column of users among {list(frame)!r:.200}. Call one 'user', or "
                "give just the column of items."
            )
        cells = frame_columns(frame, {"user": AUTO, "item": AUTO, "rating": None}).cells
        owners, users = encode(cells["user"], "user", lambda row: f"{row_number(row)} of {name}")
        places, items = places_and_values(cells["item"])
        indptr, places = ordering.group_by(owners, places.astype(np.int32), len(users))
        return cls(users, np.append(np.arange(len(users)), -1).astype("i4"), indptr, places, items)

    def among(self, known: IdMap) -> ItemSets:
        """Return the sets as codes, without unknown items."""
        codes = np.append(known.codes(self.items), np.int32(UNKNOWN)).take(self.places)
        if len(unknown := np.flatnonzero(codes < 0)) == 0:
            return ItemSets(self.rows, self.indptr, codes)
        indptr = self.indptr - np.searchsorted(unknown, self.indptr).astype(np.int32)
        return ItemSets(self.rows, indptr, np.delete(codes, unknown))


def _read(name: str, given: Any, train: Ratings) -> Any:
    """Return None, a column of items that holds for all users, or a `_ByUser`."""
    if given is None:
        return None
    if isinstance(given, ItemFilter):
        raise TypeError("Give a prepared filter as candidates=, and put all the rules into it.")
    if (
        isinstance(given, pd.Series)
        and len(given)
        and type(given.iloc[0]) in (list, set, np.ndarray)
    ):
        if given.index.has_duplicates:
            raise ValueError(f"{name} has several lists for one user.")
        given = given.to_dict()
    frame = given.to_frame(True) if isinstance(given, Ratings) else as_pandas(given)
    if frame is not None:
        return _ByUser.of_frame(name, frame)
    if isinstance(given, Mapping) and not all(map(pd.api.types.is_scalar, given.values())):
        return _ByUser.of_mapping(name, given, train)
    return item_ids(name, given, train).copy()


def _read_groups(groups: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the items, and a number for each one's group, or -1 for a gap."""
    if isinstance(groups, pd.Series):
        items, labels = groups.index.to_flat_index(), groups
    elif isinstance(groups, Mapping):
        items, labels = as_column(groups), as_column(groups.values())
    else:
        raise TypeError(f"groups must be a dict or a Series by item, not {type(groups).__name__}.")
    try:
        return items, places_and_values(labels)[0].astype(np.int32)
    except ValueError:
        raise ValueError("groups must give each item one group, not a list of them.") from None


class ItemFilter:
    """Rules that were read once, for many lists. `prepare_filter` makes one."""

    def __init__(
        self, train: Ratings, candidates: Any, exclude: Any, groups: Any, per_group: int | None
    ) -> None:
        if (groups is None) != (per_group is None):
            raise ValueError("Give groups= and per_group= together.")
        if per_group is not None:
            check_count("per_group", per_group, 1)
        self._given = _read("candidates", candidates, train), _read("exclude", exclude, train)
        self._groups = None if groups is None else _read_groups(groups)
        self._per_group, self.excludes = min(per_group or 0, 2**31 - 1), exclude is not None
        self._by_user = [given if isinstance(given, _ByUser) else None for given in self._given]
        self._coded = train.items, self._limits_among(train.items)
        for name, given in zip(("candidates", "exclude"), self._given, strict=True):
            items = given.items if isinstance(given, _ByUser) else given
            if items is not None:
                train.items.check_zeros(name, items)
            if items is not None and _are_all_unknown(items, train.items):
                warnings.warn(
                    f"The model knows none of the items of {name}=. Its own are like "
                    f"{train.items.ids.item(0)!r}.",
                    stacklevel=4,
                )
        for own in filter(None, self._by_user):
            train.users.check_zeros("A rule", own.users.ids)
            if _are_all_unknown(own.users.ids, train.users):
                warnings.warn(
                    f"The model knows none of the users of a rule, such as "
                    f"{own.users.ids.item(0)!r}. Are the right columns in use?",
                    stacklevel=4,
                )

    @property
    def users(self) -> np.ndarray | None:
        """Those who have candidates of their own, if the candidates are by user."""
        return None if self._by_user[0] is None else self._by_user[0].users.ids

    def limits(self, known: IdMap, users: Any = None) -> Limits:
        """Return the rules by these items' codes, for users with these raw ids."""
        coded = self._coded  # Once, since another thread may change it.
        if coded[0] is not known:
            coded = self._coded = known, self._limits_among(known)
        if not any(self._by_user):
            return coded[1]
        if users is None:
            raise TypeError("Here the rules must hold for everyone: give lists of items.")
        sets = (
            own and each and each.take(_codes(own.users, users))
            for own, each in zip(self._by_user, coded[1][3:], strict=True)
        )
        return Limits(*coded[1][:3], *sets)

    def _limits_among(self, known: IdMap) -> Limits:
        excluded = None
        for is_excluded, given in enumerate(self._given):
            if given is not None and not isinstance(given, _ByUser):
                if excluded is None:  # It has one more, for the code UNKNOWN.
                    excluded = np.full(len(known) + 1, not is_excluded)
                excluded[known.codes(given)] = is_excluded
        return Limits(
            None if excluded is None else excluded[:-1],
            None if self._groups is None else _groups_among(known, *self._groups),
            self._per_group,
            *(own and own.among(known) for own in self._by_user),
        )


def _are_all_unknown(ids: Any, known: IdMap) -> bool:
    if len(ids) < _FEWEST_TO_DOUBT or known.code(next(iter(ids))) >= 0:
        return False
    return bool(known.codes(ids).max() < 0)


def _codes(known: IdMap, ids: Any) -> np.ndarray:
    """One id is looked up far quicker alone."""
    return np.array([known.code(*ids)]) if len(ids) == 1 else known.codes(ids)


def _groups_among(known: IdMap, items: Any, numbers: np.ndarray) -> np.ndarray:
    known.check_zeros("groups", items)
    codes, groups = known.codes(items), np.full(len(known) + 1, -1, np.int32)
    if codes.max(initial=UNKNOWN) < 0:
        raise ValueError(
            f"groups names none of the model's items, which are like {known.ids.item(0)!r}. "
            "Index it by item."
        )
    groups[codes] = numbers
    if (differs := (groups[codes] != numbers) & (codes >= 0)).any():
        item = known.ids.item(codes[differs.argmax()])
        raise ValueError(f"groups puts the item {item!r} in more than one group.")
    return groups[:-1]


class Rules(NamedTuple):
    """What a list may hold."""

    length: int
    include_seen: bool
    filter: ItemFilter | None

    @classmethod
    def of(
        cls,
        train: Ratings,
        n: int,
        candidates: Any,
        exclude: Any = None,
        groups: Any = None,
        per_group: int | None = None,
        include_seen: bool = False,
    ) -> Self:
        check_count("n", n)
        check_choice("include_seen", include_seen, (False, True))
        has_others = exclude is not None or groups is not None or per_group is not None
        if has_others or not (candidates is None or isinstance(candidates, ItemFilter)):
            candidates = ItemFilter(train, candidates, exclude, groups, per_group)
        return cls(min(n, train.n_items), include_seen, candidates)

    def limits(self, model: Model, users: Any = None) -> Limits:
        return NO_LIMITS if self.filter is None else self.filter.limits(model.data.items, users)

    def check(self, model: Model, users: np.ndarray) -> None:
        """Refuse lists for known users that a model without their rows would get wrong."""
        if model.knows_seen_items() or users.max(initial=UNKNOWN) < 0:
            return
        if not (self.include_seen or (self.filter and self.filter.excludes)):
            raise ValueError(
                "A serving-only model does not know what users have seen, and would list it. Give "
                "their items as exclude=, or include_seen=True."
            )
        if self.include_seen and model.lacks_habits():
            raise ValueError(
                "A serving-only model does not know what users take again. Give their history to "
                "recommend_for, or save the whole model."
            )
