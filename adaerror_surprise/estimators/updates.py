"""`partial_fit`, for a model that can solve single rows with the other side held fixed."""

import copy
import itertools
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..data import Ratings, as_ratings
from ..data.appending import appended
from ..kernels import ordering, picking
from ..scoring.fold_in import Entries, FoldIn
from ..threads import Threads, thread_count
from .newcomers import Newcomers

_REFIT_SHARE = 0.1  # A row with this share of new entries is solved afresh, and others are nudged.
_SHORT_ROW = 200  # So is one with a changed entry, up to this length.
_MOST_SWEEPS = 8
_ROWS_PER_TASK = 1024


class _Update(NamedTuple):
    """Some rows' entries, whose members are places among `partners`."""

    rows: np.ndarray
    partners: np.ndarray
    entries: Entries

    @classmethod
    def of(cls, rows: np.ndarray, partners: np.ndarray, values: np.ndarray) -> Self:
        (rows, distinct), (members, partners) = pd.factorize(rows), pd.factorize(partners)
        starts, order = ordering.group_by(
            rows.astype(np.int32), np.arange(len(rows), dtype=np.int32), len(distinct)
        )
        return cls(
            distinct, partners, Entries(starts, members.astype(np.int32)[order], values[order])
        )


class Updatable(Newcomers):
    """Side 0 is the users, and side 1 the items."""

    _noise: np.ndarray  # AdaError's accumulator for each training row.

    def _fold_in(self, side: int, partners: Any, threads: Threads) -> FoldIn:
        """Entries are to name their members by their places among `partners`."""
        raise NotImplementedError

    def _rows(self, side: int, which: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _set_rows(self, side: int, which: np.ndarray, rows: np.ndarray) -> None:
        raise NotImplementedError

    def _adopt(self, data: Ratings) -> None:
        """Replace the fitted arrays by copies that cover the new data's users and items."""
        raise NotImplementedError

    def _changes(self, rows: np.ndarray, old_values: np.ndarray) -> np.ndarray:
        """Return the entry values whose nudge turns the old values into these rows' own."""
        raise NotImplementedError

    def _losses(self, data: Ratings, rows: slice) -> np.ndarray:
        raise NotImplementedError

    def partial_fit(self, rows: Any) -> Self:
        """Take in new or changed rows, of known or new users and items, in any form `fit` takes.

        The latest rating of a pair wins, and counts and events add to their total. Rows with no
        time happen at the end of the training data. Inner ids stay as they are. A call that fails
        or is interrupted leaves the model as it was.
        """
        if "_data" not in vars(self):
            return self.fit(rows)
        old = self._training_rows("partial_fit")
        new = as_ratings(rows, "keep").like(old.feedback)
        if len(new) == 0:
            return self
        if old.kind == "ratings" and not new.has_ratings:
            raise ValueError("The new rows need a rating column, like the training data.")
        if new.feedback.rule != old.feedback.rule:
            raise ValueError(
                f"The new rows are {new.kind}, but the model was fitted on {old.kind}. If they are "
                f"the same, load them as a Ratings with kind={old.kind!r}."
            )
        data, replaced = appended(old, new)
        added = slice(len(old) - len(replaced), None)
        model = copy.copy(self)
        with Threads(thread_count(self.n_jobs)) as threads:
            model._adopt(data)
            keys = pd.Index(data.pair_keys(data.user_codes[added], data.item_codes[added]))
            places = keys.get_indexer(
                data.pair_keys(old.user_codes[replaced], old.item_codes[replaced])
            )
            model._refit_rows(added, added.start + places, old.values[replaced], threads)
        # As if the new rows had had their present loss all along.
        noise = (model._losses(data, added) * max(len(self.history_), 1)).astype(np.float32)
        model._noise = picking.spliced(self._noise, replaced, noise)
        model.trainset = data.to_trainset()
        self.__dict__ = model.__dict__
        return self

    def _refit_rows(
        self, added: slice, changed: np.ndarray, old_values: np.ndarray, threads: Threads
    ) -> None:
        """`changed` is those of the added rows that replace one with `old_values`."""
        data, plans = self._data, {}
        news = self._entry_values(data.values[added], 0).copy()
        news[changed - added.start] = self._changes(changed, old_values)

        def plan(side: int) -> None:
            own, other = (data.user_codes, data.item_codes)[:: 1 - 2 * side]
            counts = ordering.count_by(own, data.shape[side])
            n_new = ordering.count_by(own[added], data.shape[side])
            afresh = n_new > _REFIT_SHARE * counts
            afresh[own[changed]] |= counts[own[changed]] <= _SHORT_ROW
            whole = picking.entries_of(own if afresh.any() else own[:0], afresh)
            fresh = picking.entries_of(own[added], ~afresh)
            plans[side] = (
                _Update.of(own[whole], other[whole], self._entry_values(data.values[whole], 0)),
                _Update.of(own[added][fresh], other[added][fresh], news[fresh]),
                counts - n_new,
            )

        threads.each(plan, (0, 1))
        n_sweeps = 2 + round(_MOST_SWEEPS * (1 - added.start / len(data)))
        for sweep, side in itertools.product(range(n_sweeps), (0, 1)):
            solved, moved, old_counts = plans[side]
            self._apply(side, solved, threads)
            # A nudge counts its entries, so it happens once; by then new partners are in place.
            if sweep == n_sweeps - 1:
                self._apply(side, moved, threads, old_counts)

    def _apply(
        self, side: int, update: _Update, threads: Threads, old_counts: np.ndarray | None = None
    ) -> None:
        """Solve the rows afresh, or with the counts of their other entries nudge them."""
        if len(update.rows) == 0:
            return
        fold_in = self._fold_in(side, update.partners, threads)

        def fit_part(first: int) -> None:
            part = slice(first, first + _ROWS_PER_TASK)
            which, entries = update.rows[part], update.entries.part(part)
            if old_counts is None:
                rows = fold_in.solve(entries)
            else:
                rows = fold_in.nudge(entries, self._rows(side, which), old_counts[which])
            self._set_rows(side, which, rows)

        threads.each(fit_part, range(0, len(update.rows), _ROWS_PER_TASK))

    def _training_rows(self, job: str) -> Ratings:
        if len(self.data_) == 0:
            raise ValueError(
                f"{job} needs the training rows, which a serving-only file leaves out."
            )
        return self._data


def grown(array: np.ndarray, n_rows: int) -> np.ndarray:
    """Return a copy, with rows of zeros added."""
    return np.concatenate([array, np.zeros((n_rows - len(array), *array.shape[1:]), array.dtype)])
