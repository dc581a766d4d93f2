"""Training rows that stay on the workers."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from distributed import get_worker

from ..data import Ratings
from ..kernels import ordering
from ..models import Model, Part
from ..scoring.limits import ItemSets
from .partitions import Partitioned


class WorkerRows:
    """A model's `RemoteRows`."""

    def __init__(self, client: Any, data: Partitioned) -> None:
        self.client, self.data = client, data
        self._groups: list[Any] = []

    def is_reachable(self) -> bool:
        return bool(self.client.status == "running")

    def on_each_shard(self, model: Model, work: Callable[[Model, int, int], None]) -> None:
        jobs = []
        for n, rows in enumerate(self.data.parts):
            users = slice(*self.data.first_users[n : n + 2])
            signals = [
                replace(signal, **{name: own[users] for name, own in signal.by_user().items()})
                for signal in model.plain.signals
            ]
            with warnings.catch_warnings(action="ignore"):  # Dask frowns on large arguments.
                jobs.append(self.client.submit(_on_shard, work, rows, signals, n, pure=False))
        self.client.gather(jobs)

    def of(self, users: np.ndarray) -> ItemSets:
        if not self.is_reachable():
            warnings.warn("The cluster that held the seen items is closed.", stacklevel=2)
            return ItemSets.nothing(len(users))
        self._groups = self._groups or self.client.map(_by_user, self.data.parts)
        homes = np.searchsorted(self.data.first_users, users, "right") - 1
        rows, lists = np.full(len(users), -1, np.int32), [np.empty((2, 0), np.int32)]
        for home in np.unique(homes[users >= 0]):
            at = np.flatnonzero(homes == home)
            rows[at] = rows.max() + 1 + np.arange(len(at))
            own = users[at] - self.data.first_users[home]
            lists.append(self.client.submit(_seen_by, self._groups[home], own, pure=False).result())
        counts, indices = map(np.concatenate, zip(*lists, strict=True))
        return ItemSets(rows, np.insert(counts, 0, 0).cumsum(dtype=np.int32), indices)


def _on_shard(
    work: Callable[[Model, int, int], None], rows: Ratings, signals: list[Part], n: int
) -> None:
    work(Model(rows, signals, pd.DataFrame()), n, get_worker().state.nthreads)


def _by_user(part: Ratings) -> tuple[np.ndarray, np.ndarray]:
    return ordering.group_by(part.user_codes, part.item_codes, part.n_users)


def _seen_by(groups: tuple[np.ndarray, np.ndarray], users: np.ndarray) -> tuple[np.ndarray, ...]:
    indptr, indices = groups
    lists = [indices[indptr[user] : indptr[user + 1]] for user in users]
    return indptr[users + 1] - indptr[users], np.concatenate(lists)
