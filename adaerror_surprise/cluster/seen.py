"""A catalogue whose seen items stay on the workers."""

import warnings
from typing import Any

import numpy as np

from ..data import Ratings
from ..kernels import ordering
from ..scoring.catalogue import Catalogue
from ..scoring.shortlist import Seen
from .partitions import Partitioned


class RemoteCatalogue(Catalogue):
    def __init__(self, client: Any, data: Partitioned, crowd: tuple[np.ndarray, ...]) -> None:
        super().__init__(data.whole, crowd=crowd)
        self.client, self.data = client, data
        self._groups: list[Any] = []

    def is_reachable(self) -> bool:
        if self.client.status != "running":
            warnings.warn(
                "The cluster that held the seen items is closed, so lists now include them.",
                stacklevel=2,
            )
        return bool(self.client.status == "running")

    def seen(self, users: np.ndarray) -> Seen:
        if not self.is_reachable():
            return super().seen(users)
        self._groups = self._groups or self.client.map(_by_user, self.data.parts)
        homes = np.searchsorted(self.data.first_users, users, "right") - 1
        rows, lists = np.full(len(users), -1, np.int32), [np.empty((2, 0), np.int32)]
        for home in np.unique(homes[users >= 0]):
            at = np.flatnonzero(homes == home)
            rows[at] = rows.max() + 1 + np.arange(len(at))
            own = users[at] - self.data.first_users[home]
            lists.append(self.client.submit(_seen_by, self._groups[home], own, pure=False).result())
        counts, members = map(np.concatenate, zip(*lists, strict=True))
        return Seen(rows, np.append(0, counts).cumsum(dtype=np.int32), members)


def _by_user(part: Ratings) -> tuple[np.ndarray, np.ndarray]:
    return ordering.group_by(part.user_codes, part.item_codes, part.n_users)


def _seen_by(groups: tuple[np.ndarray, np.ndarray], users: np.ndarray) -> tuple[np.ndarray, ...]:
    starts, members = groups
    lists = [members[starts[user] : starts[user + 1]] for user in users]
    return starts[users + 1] - starts[users], np.concatenate(lists)
