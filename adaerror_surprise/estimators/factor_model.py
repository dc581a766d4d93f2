"""Putting a fitted factor model to work: new users, updates, neighbours and the noise report."""

import copy
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..checks import check_choice, check_count
from ..data import UNKNOWN, Ratings, as_ratings
from ..data.columns import LARGEST_RATING, parse_ratings
from ..kernels import ordering
from ..scoring.catalogue import FactorScorer, select_best
from ..scoring.fold_in import Entries, FoldIn
from ..threads import Threads
from .recommender import Items, listed
from .saving import Layout, Saveable

FACTOR_LAYOUT: Layout = {
    "pu": (np.float32, ("users", "k")),
    "qi": (np.float32, ("items", "k")),
    "_noise": (np.float32, ("rows",)),
}
_SIDES = ("user", "item")
_REFIT_SHARE = 0.1  # A row with this share of new entries is solved afresh, and others are nudged.
_MOST_SWEEPS = 8


class FactorModel(Saveable):
    """Side 0 is the users, and side 1 the items."""

    pu: np.ndarray
    qi: np.ndarray
    _noise: np.ndarray  # AdaError's accumulator for each training row.

    def _fold_in(self, side: int) -> FoldIn:
        raise NotImplementedError

    def _entry_values(self, values: np.ndarray | None, count: int) -> np.ndarray:
        """Turn ratings, or their absence, into what `_fold_in` takes."""
        raise NotImplementedError

    def _scorer_for(self, rows: np.ndarray) -> FactorScorer:
        """Return the scorer of users whose parameters `_fold_in(0)` gave."""
        raise NotImplementedError

    def _rows(self, side: int, which: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _set_rows(self, side: int, which: np.ndarray, rows: np.ndarray) -> None:
        raise NotImplementedError

    def _adopt(self, data: Ratings) -> None:
        """Replace the fitted arrays by copies that cover the new data's users and items."""
        raise NotImplementedError

    def _losses(self, data: Ratings, rows: slice) -> np.ndarray:
        raise NotImplementedError

    @cached_property
    def _user_fold_in(self) -> FoldIn:
        if len(self.qi) != self._data.n_items:
            raise ValueError("The model's item factors do not match its training data.")
        return self._fold_in(0)

    def recommend_for(
        self,
        history: Mapping[Hashable, float] | Iterable[Hashable],
        n: int = 10,
        *,
        candidates: Items = None,
        exclude: Items = None,
        include_seen: bool = False,
    ) -> list[tuple[Hashable, float]]:
        """Return `recommend`'s list for someone who was not in training, changing nothing.

        `history` is {item: rating} or its pairs, or for a top-N model also a list of items. Unknown
        items are ignored, and if nothing is left the list is of popular items.
        """
        length, barred = self._length(n), self._barred(candidates, exclude)
        ids, values = _read_history(history, self._data)
        codes = np.array([self._data.items.code(item) for item in ids], np.int32)
        known = codes >= 0
        codes, values = codes[known], self._entry_values(values, len(ids))[known]
        user = np.array([UNKNOWN], np.int32)
        if self._tells_anything(values):
            entries = Entries(np.array([0, len(codes)], np.int32), codes, values)
            scorer = self._scorer_for(self._user_fold_in.solve(entries))
            scores, offset = scorer.scores(user), scorer.offsets(user)
        else:
            scores, offset = self._catalogue.score(self._scorer(), user), 0.0
        if not include_seen:
            scores[0, codes] = -np.inf
        best, best_scores = select_best(scores, length, barred)
        return listed(self._data.items, best, best_scores.astype(float) + offset)

    def _tells_anything(self, values: np.ndarray) -> bool:
        return len(values) > 0

    def partial_fit(self, rows: Any) -> Self:
        """Take in new or changed rows, of known or new users and items, in any form `fit` takes.

        A changed rating replaces the old one, and events add to their count. Inner ids stay as
        they are. A call that fails or is interrupted leaves the model as it was.
        """
        if "_data" not in vars(self):
            return self.fit(rows)
        new, old = as_ratings(rows).merged(), self._training_rows("partial_fit")
        if len(new) == 0:
            return self
        if new.has_ratings != old.has_ratings:
            needed = "need a" if old.has_ratings else "must have no"
            raise ValueError(f"The new rows {needed} rating column, like the training data.")
        data, replaced = old.updated(new)
        added = slice(len(old) - len(replaced), None)
        model = copy.copy(self)
        with Threads(1):
            model._adopt(data)
            model._refit_rows(added, (old.user_codes[replaced], old.item_codes[replaced]))
        # As if the new rows had had their present loss all along.
        noise = (model._losses(data, added) * max(len(self.history_), 1)).astype(np.float32)
        model._noise = np.append(np.delete(self._noise, replaced), noise)
        model.trainset = data.to_trainset()
        self.__dict__ = model.__dict__
        return self

    def _refit_rows(self, added: slice, changed: tuple[np.ndarray, np.ndarray]) -> None:
        data, plans = self._data, []
        codes = (data.user_codes, data.item_codes)
        for side in (0, 1):
            counts = np.bincount(codes[side], minlength=data.shape[side])
            n_new = np.bincount(codes[side][added], minlength=data.shape[side])
            afresh = n_new > _REFIT_SHARE * counts
            afresh[changed[side]] = True
            nudged = (n_new > 0) & ~afresh
            entries = np.flatnonzero(afresh.take(codes[side]))
            new_entries = added.start + np.flatnonzero(nudged.take(codes[side][added]))
            plans.append(
                (self._group(side, entries), self._group(side, new_entries), counts - n_new)
            )

        n_sweeps = 2 + round(_MOST_SWEEPS * (1 - added.start / len(data)))
        for sweep in range(n_sweeps):
            for side, ((solved, whole), (moved, news), old_counts) in enumerate(plans):
                # A nudge counts its entries, so it happens once; by then new partners are in place.
                nudges = sweep == n_sweeps - 1 and len(moved) > 0
                if not (nudges or len(solved)):
                    continue
                fold_in = self._fold_in(side)
                self._set_rows(side, solved, fold_in.solve(whole))
                if nudges:
                    rows = fold_in.nudge(news, self._rows(side, moved), old_counts[moved])
                    self._set_rows(side, moved, rows)

    def _group(self, side: int, entries: np.ndarray) -> tuple[np.ndarray, Entries]:
        """Return the rows that these entries belong to, and the entries by row."""
        data = self._data
        own, other = (data.user_codes, data.item_codes)[:: 1 - 2 * side]
        starts, order = ordering.group_by(own[entries], entries.astype(np.int32), data.shape[side])
        rows = np.flatnonzero(np.diff(starts))
        values = self._entry_values(data.values[order], len(order))
        return rows, Entries(np.append(starts[rows], starts[-1]), other[order], values)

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
            raise ValueError(f"The {_SIDES[side]} {raw_id!r} is not in the training data.")
        return code

    def noise_report(self, by: str | None = None) -> pd.DataFrame:
        """Return the training rows with their accumulated loss as `noise`, noisiest first.

        With `by` "user" or "item", return for each its `count` of rows, their summed `noise` and
        its `mean_noise`. The sum says who most affects the fit, and the mean who is least reliable.
        """
        check_choice("by", by, (None, *_SIDES))
        data = self._training_rows("noise_report")
        if by is None:
            order = np.argsort(-self._noise, kind="stable")
            table = data.take(order).to_frame().iloc[:, :3]
            return table.assign(noise=self._noise[order].astype(float))
        ids, codes = (
            (data.users, data.user_codes) if by == "user" else (data.items, data.item_codes)
        )
        counts, sums = (np.bincount(codes, weights, len(ids)) for weights in (None, self._noise))
        columns = {by: ids.ids, "count": counts, "noise": sums, "mean_noise": sums / counts.clip(1)}
        return pd.DataFrame(columns).sort_values(
            "noise", ascending=False, kind="stable", ignore_index=True
        )

    def _training_rows(self, job: str) -> Ratings:
        if len(self.data_) == 0:
            raise ValueError(
                f"{job} needs the training rows, which a serving-only file leaves out."
            )
        return self._data


def grown(array: np.ndarray, n_rows: int) -> np.ndarray:
    """Return a copy, with rows of zeros added."""
    return np.concatenate([array, np.zeros((n_rows - len(array), *array.shape[1:]), array.dtype)])


def _read_history(history: Any, train: Ratings) -> tuple[list[Hashable], np.ndarray | None]:
    """Return the items, and their values if there are any."""
    if isinstance(history, str | bytes | pd.DataFrame) or not isinstance(history, Iterable):
        raise TypeError(f"history must be a dict or a list of items, not {type(history).__name__}.")
    # An unnamed index of integers is mere row numbers.
    if isinstance(history, pd.Series) and (history.index.name or history.index.dtype.kind != "i"):
        history = history.to_dict()
    if not isinstance(history, Mapping):
        counts: Counter[Any] = Counter(history)
        first = next(iter(counts), None)
        if isinstance(first, tuple) and not isinstance(train.items.ids[0], tuple):
            history = dict(counts.keys())
        elif train.has_ratings:
            return list(counts), None
        else:
            history = counts
    ids, values = list(history), np.array(list(history.values()))
    if values.dtype.kind not in "biuf" or not (np.abs(values) <= LARGEST_RATING).all():
        values = parse_ratings(list(history.values()), lambda row: f"The item {ids[row]!r}")
    return ids, values.astype(float)
