"""What the SGD factor models add to the others: checkpoints, fold-in and the noise report."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..checks import check_choice, generator_from
from ..persistence import FilePath
from ..scoring.fold_in import Entries, FoldIn
from ..scoring.scorers import FactorScorer
from ..threads import Threads
from ..training.checkpoint import Checkpoint
from .neighbours import SIDES, Neighbours
from .saving import FACTORS, Layout, Saveable
from .updates import Updatable

FACTOR_LAYOUT: Layout = {**FACTORS, "_noise": (np.float32, ("rows",))}


class FactorModel(Updatable, Neighbours, Saveable):
    def _scorer_for(self, rows: np.ndarray) -> FactorScorer:
        """Return the scorer of users whose parameters `_fold_in` gave."""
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

    def noise_report(self, by: str | None = None) -> pd.DataFrame:
        """Return the training rows with their accumulated loss as `noise`, noisiest first.

        With `by` "user" or "item", return for each its `count` of rows, their summed `noise` and
        its `mean_noise`. The sum says who most affects the fit, and the mean who is least reliable.
        """
        check_choice("by", by, (None, *SIDES))
        data = self._training_rows("noise_report")
        if by is None:
            # The bits of a float that is not negative order as the float does.
            order = _stable_order((2**31 - 1) - np.abs(self._noise).view(np.int32).astype(np.int64))
            table = data._frame(data.rows.take(order)).iloc[:, :3]
            table.columns = ["user", "item", "rating"]
            return table.assign(noise=self._noise[order].astype(float))
        ids, codes = (
            (data.users, data.user_codes) if by == "user" else (data.items, data.item_codes)
        )
        counts, sums = (np.bincount(codes, weights, len(ids)) for weights in (None, self._noise))
        columns = {by: ids.ids, "count": counts, "noise": sums, "mean_noise": sums / counts.clip(1)}
        return pd.DataFrame(columns).sort_values(
            "noise", ascending=False, kind="stable", ignore_index=True
        )


def _stable_order(keys: np.ndarray) -> np.ndarray:
    """Sorting values is several times faster than argsort, so pack the row in below its key."""
    packed = keys << 32
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= 2**32 - 1
    return packed
