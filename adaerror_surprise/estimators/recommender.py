"""Recommendation lists, for every estimator."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_count
from ..data.ids import IdMap, as_column
from ..persistence import FilePath, new_folder, replacing
from ..scoring.catalogue import Catalogue
from ..scoring.scorers import Scorer
from ..threads import Threads, thread_count
from .base import Estimator

_ROWS_PER_FILE = 2_000_000

Items = Iterable[Hashable] | None


class Recommender(Estimator):
    n_jobs: int | None
    _crowd: tuple[np.ndarray, ...] | None = None  # Only a model with no training rows has one.

    def _scorer(self) -> Scorer:
        raise NotImplementedError

    @cached_property
    def _catalogue(self) -> Catalogue:
        crowd = None if len(self.data_) else self._crowd
        return Catalogue(self._data, self._likes(), crowd, self._popularity())

    def _popularity(self) -> np.ndarray | None:
        """Return the items' scores for an unknown user, if not the share of users who have each."""
        return None

    def _likes(self) -> np.ndarray | None:
        """Mark the training rows that speak for their item, if not all do."""
        return None

    def recommend(
        self,
        user: Hashable,
        n: int = 10,
        *,
        candidates: Items = None,
        exclude: Items = None,
        include_seen: bool = False,
    ) -> list[tuple[Hashable, float]]:
        """Return up to `n` of (item, score), best first.

        Scores are not clipped, and equal ones keep the order of the training data. An unknown
        user gets the most popular items, scored by the share of users who have them.

        Parameters
        ----------
        candidates, exclude : collections of items, optional
            The only items to consider, and items to leave out. Unknown items are never listed.
        include_seen : bool
            Also consider the items that the user had in training.
        """
        users = np.array([self.data_.users.code(user)], np.int32)
        catalogue, scorer, length = self._catalogue, self._scorer(), self._length(n)
        barred = self._barred(candidates, exclude)
        best, scores = catalogue.best(scorer, users, length, barred, include_seen)
        scores = scores + catalogue.offsets(scorer, users)
        return listed(self._data.items, best, scores)

    def recommend_many(
        self,
        users: Iterable[Hashable] | None = None,
        n: int = 10,
        *,
        candidates: Items = None,
        exclude: Items = None,
        include_seen: bool = False,
        to_parquet: FilePath | None = None,
    ) -> Any:
        """Return `recommend`'s lists for some or all users: user, item, rank (from 1), score.

        `to_parquet` names a new or empty folder. The lists then go there instead, a part at a time,
        and an empty file `_SUCCESS` follows the last.
        """
        if users is None:
            ids, codes = self.data_.users.ids, np.arange(self._data.n_users, dtype=np.int32)
        else:
            ids = np.asarray(as_column(users))
            codes = self.data_.users.codes(ids)
        options = self._length(n), self._barred(candidates, exclude), include_seen
        if to_parquet is None:
            return self._lists(ids, codes, *options)
        with new_folder(to_parquet) as folder:
            if users is None:
                self._write_all_lists(folder, "part", options)
            else:
                self._write_lists(ids, codes, folder, "part", options)
        return None

    def _write_all_lists(self, folder: Path, prefix: str, options: tuple[Any, ...]) -> None:
        codes = np.arange(self._data.n_users, dtype=np.int32)
        self._write_lists(self._data.users.ids, codes, folder, prefix, options)

    def _write_lists(
        self,
        ids: np.ndarray,
        codes: np.ndarray,
        folder: Path,
        prefix: str,
        options: tuple[Any, ...],
    ) -> None:
        size = max(_ROWS_PER_FILE // max(options[0], 1), 1)
        for n, first in enumerate(range(0, len(codes), size)):
            table = self._lists(ids[first : first + size], codes[first : first + size], *options)
            with replacing(folder / f"{prefix}-{n:05}.parquet") as file:
                table.to_parquet(file, index=False)

    def _lists(
        self,
        ids: np.ndarray,
        codes: np.ndarray,
        length: int,
        barred: np.ndarray | None,
        include_seen: bool,
    ) -> pd.DataFrame:
        catalogue, scorer = self._catalogue, self._scorer()
        with Threads(thread_count(self.n_jobs)) as threads:
            best, scores = catalogue.lists(scorer, codes, length, threads, barred, include_seen)
        scores = scores + catalogue.offsets(scorer, codes)[:, None]
        found = best >= 0
        rows, places = np.nonzero(found)
        columns = {
            "user": pd.Index(ids).infer_objects().take(rows),
            "item": pd.Index(self._data.items.ids).take(best[found]),
            "rank": places + 1,
            "score": scores[found],
        }
        return pd.DataFrame(columns, copy=False)

    def _length(self, n: int) -> int:
        check_count("n", n)
        return min(n, self.data_.n_items)

    def _barred(self, candidates: Items, exclude: Items) -> np.ndarray | None:
        if candidates is None and exclude is None:
            return None
        # One entry more, for the code -1.
        barred = np.full(self._data.n_items + 1, candidates is not None)
        if candidates is not None:
            barred[self._data.items.codes(candidates)] = False
        if exclude is not None:
            barred[self._data.items.codes(exclude)] = True
        return barred[:-1]


def listed(ids: IdMap, best: np.ndarray, scores: np.ndarray) -> list[tuple[Hashable, float]]:
    """Return one row's (id, score) pairs. The code -1 comes only at its end."""
    codes = [code for code in best[0].tolist() if code >= 0]
    return list(zip(map(ids.ids.item, codes), scores[0].tolist(), strict=False))
