"""A catalogue whose seen items stay on the workers."""

import warnings
from typing import Any

import numpy as np

from .. import kernels
from ..data import Ratings
from ..kernels import ordering
from ..scoring.catalogue import Catalogue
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

    def strike_seen(self, scores: np.ndarray, users: np.ndarray) -> None:
        super().strike_seen(scores, users)
        if not self.is_reachable():
            return
        self._groups = self._groups or self.client.map(_by_user, self.data.parts)
        homes = np.searchsorted(self.data.first_users, users, "right") - 1
        for home in np.unique(homes[users >= 0]):
            own = users[homes == home] - self.data.first_users[home]
            seen = self.client.submit(_seen_by, self._groups[home], own, pure=False).result()
            places = np.where(homes == home, np.cumsum(homes == home) - 1, -1).astype(np.int32)
            kernels.vectorised.strike_out(scores, places, *seen)


def _by_user(part: Ratings) -> tuple[np.ndarray, np.ndarray]:
    return ordering.group_by(part.user_codes, part.item_codes, part.n_users)


def _seen_by(groups: tuple[np.ndarray, np.ndarray], users: np.ndarray) -> tuple[np.ndarray, ...]:
    starts, members = groups
    lists = [members[starts[user] : starts[user + 1]] for user in users]
    return np.cumsum([0, *map(len, lists)], dtype=np.int32), np.concatenate(lists)
