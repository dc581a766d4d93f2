"""Lists for people who were not in the training data."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..data import UNKNOWN, Ratings
from ..data.ids import as_column
from ..data.values import LARGEST_RATING, parse_values
from ..scoring.catalogue import select_best
from .recommender import Items, Recommender, listed


class Newcomers(Recommender):
    def _scores_for(self, items: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return one row of scores, and their offset, for a user with these entries."""
        raise NotImplementedError

    def _entry_values(self, values: np.ndarray | None, count: int) -> np.ndarray:
        """Turn ratings, or their absence, into what `_scores_for` takes."""
        if values is None and count:
            raise ValueError("A rating model needs {item: rating}. For clicks, use AdaErrorTopN.")
        return np.empty(0) if values is None else values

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
        ids, values = read_history(history, self._data)
        codes = np.array([self._data.items.code(item) for item in ids], np.int32)
        known = codes >= 0
        codes, values = codes[known], self._entry_values(values, len(ids))[known]
        if self._tells_anything(values):
            scores, offset = self._scores_for(codes, values)
        else:
            nobody = np.array([UNKNOWN], np.int32)
            scores, offset = self._catalogue.score(self._scorer(), nobody), 0.0
        if not include_seen:
            scores[0, codes] = -np.inf
        best, best_scores = select_best(scores, length, barred)
        return listed(self._data.items, best, best_scores.astype(float) + offset)

    def _tells_anything(self, values: np.ndarray) -> bool:
        return len(values) > 0


def read_history(history: Any, train: Ratings) -> tuple[list[Hashable], np.ndarray | None]:
    """Return the items, and their values if there are any."""
    if isinstance(history, str | bytes | pd.DataFrame) or not isinstance(history, Iterable):
        raise TypeError(f"history must be a dict or a list of items, not {type(history).__name__}.")
    # An unnamed index of integers is mere row numbers.
    if isinstance(history, pd.Series) and (history.index.name or history.index.dtype.kind != "i"):
        history = history.to_dict()
    if not isinstance(history, Mapping):
        counts: Counter[Any] = Counter(as_column(history).tolist())
        first = next(iter(counts), None)
        if isinstance(first, tuple) and not isinstance(train.items.ids[0], tuple):
            history = dict(counts.keys()) if train.kind == "ratings" else _totals(counts)
        elif train.has_ratings:
            return list(counts), None
        else:
            history = counts
    ids, values = list(history), np.array(list(history.values()))
    if values.dtype.kind not in "biuf" or not (np.abs(values) <= LARGEST_RATING).all():
        values = parse_values(list(history.values()), lambda row: f"The item {ids[row]!r}")
    return ids, values.astype(float)


def _totals(pairs: Counter[Any]) -> dict[Hashable, float]:
    """Add up (item, count) pairs, each as often as it came."""
    totals: dict[Hashable, float] = {}
    for (item, count), n in pairs.items():
        totals[item] = totals.get(item, 0) + n * float(count)
    return totals
