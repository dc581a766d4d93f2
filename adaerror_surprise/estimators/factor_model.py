"""What the SGD factor models add to the others: fold-in, updates and the noise report."""

import copy
import itertools
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..checks import check_choice, generator_from
from ..data import Ratings, as_ratings
from ..data.repeats import stable_order
from ..kernels import ordering, picking
from ..persistence import FilePath
from ..scoring.fold_in import Entries, FoldIn
from ..scoring.scorers import FactorScorer
from ..threads import Threads, thread_count
from ..training.checkpoint import Checkpoint
from .neighbours import SIDES, Neighbours
from .newcomers import Newcomers
from .saving import FACTORS, Layout, Saveable

FACTOR_LAYOUT: Layout = {**FACTORS, "_noise": (np.float32, ("rows",))}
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


class FactorModel(Newcomers, Neighbours, Saveable):
    """Side 0 is the users, and side 1 the items."""

    _noise: np.ndarray  # AdaError's accumulator for each training row.

    def _fold_in(self, side: int, partners: Any, threads: Threads) -> FoldIn:
        """Entries are to name their members by their places among `partners`."""
        raise NotImplementedError

    def _scorer_for(self, rows: np.ndarray) -> FactorScorer:
        """Return the scorer of users whose parameters `_fold_in` gave."""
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

    def fit(
        self, trainset: Any, *, checkpoint: FilePath | None = None, checkpoint_seconds: float = 60
    ) -> Self:
        """Learn from a Trainset, Dataset, Ratings, DataFrame or sparse matrix.

        A fit that fails or is interrupted leaves the model as it was. With a `checkpoint` path, its
        state is written there every `checkpoint_seconds`, and the same call carries on from that
        file to the same result. The file is removed when the fit ends.
        """
        if checkpoint is None:
            return self._refit(trainset)
        file = Checkpoint(checkpoint, checkpoint_seconds)
        self._refit(trainset, checkpoint=file)
        file.remove()
        return self

    def _generator(self, checkpoint: Checkpoint | None) -> np.random.Generator:
        if checkpoint is None:
            return generator_from(self.random_state)
        return checkpoint.begin(self, self._data)

    @cached_property
    def _user_fold_in(self) -> FoldIn:
        if len(self.qi) != self._data.n_items:
            raise ValueError("The model's item factors do not match its training data.")
        return self._fold_in(0, slice(None), Threads(1))

    def _scores_for(self, items: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, Any]:
        entries, row = Entries.of_one(items, values), np.zeros(1, np.int32)
        scorer = self._scorer_for(self._user_fold_in.solve(entries))
        return scorer.scores(row), scorer.offsets(row)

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

    def noise_report(self, by: str | None = None) -> pd.DataFrame:
        """Return the training rows with their accumulated loss as `noise`, noisiest first.

        With `by` "user" or "item", return for each its `count` of rows, their summed `noise` and
        its `mean_noise`. The sum says who most affects the fit, and the mean who is least reliable.
        """
        check_choice("by", by, (None, *SIDES))
        data = self._training_rows("noise_report")
        if by is None:
            # The bits of a float that is not negative order as the float does.
            order = stable_order((2**31 - 1) - np.abs(self._noise).view(np.int32).astype(np.int64))
            table = data._rows(order).to_frame().iloc[:, :3]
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
