"""A fitted model: its training data, its parts, and the sum of those that score."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from ..caching import cached_property
from ..data import Ratings
from ..kernels import ordering
from ..scoring.catalogue import Catalogue, SeenItems
from ..scoring.scorers import FactorForm
from .factors import Biases
from .items import ItemScores
from .part import Part, Signal, Sizes
from .records import Fallback, Positives

SomePart = TypeVar("SomePart", bound=Part)


class Blend:
    """The sum of some signals. It is a `Scorer`."""

    def __init__(self, signals: Iterable[Signal]) -> None:
        self.signals = sorted(signals, key=lambda signal: not signal.is_personal)

    def scores(self, users: np.ndarray) -> np.ndarray:
        first, *others = self.signals
        total = first.scores(users)
        total = total if first.is_personal else np.tile(total, (len(users), 1))
        for signal in others:
            total += signal.scores(users)
        return total

    def offsets(self, users: np.ndarray) -> np.ndarray | float:
        total: np.ndarray | float = 0.0
        for signal in self.signals:
            total += signal.offsets(users)
        return total

    def pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """A personal signal adds nothing if the user or the item is UNKNOWN."""
        total, is_known = np.zeros(len(users)), (users | items) >= 0
        for signal in self.signals:
            if signal.is_personal and not is_known.all():
                total += is_known * signal.pair_scores(np.maximum(users, 0), np.maximum(items, 0))
            else:
                total += signal.pair_scores(users, items)
        return total

    def pair_score(self, user: int, item: int) -> float:
        """For known codes only."""
        total = 0.0
        for signal in self.signals:
            total += signal.pair_score(user, item)
        return total

    def factor_form(self) -> FactorForm | None:
        first, *others = self.signals
        form = first.factor_form()
        if form is None or any(signal.is_personal for signal in others):
            return None
        nobody = np.empty(0, np.int32)
        return form._replace(bi=np.sum([s.scores(nobody) for s in others], 0)) if others else form


class RemoteRows(SeenItems, Protocol):
    """Training rows that stay where they were fitted, in shards of whole users."""

    def is_reachable(self) -> bool: ...

    def on_each_shard(self, model: "Model", work: Callable[["Model", int, int], None]) -> None:
        """Call `work` there with each shard's own model, its number, and its number of threads."""


class Model:
    """It has at most one part of each class. A change makes a new Model, which may share parts."""

    def __init__(
        self,
        data: Ratings,
        parts: Iterable[Part],
        history: pd.DataFrame,
        remote: RemoteRows | None = None,
    ) -> None:
        self.data, self.history, self.remote = data, history, remote
        self.parts = {type(part): part for part in parts}
        self._by_class: dict[type, Any] = {
            base: part for kind, part in self.parts.items() for base in kind.__mro__
        }
        self.blend = Blend(part for part in self.parts.values() if isinstance(part, Signal))
        self.positives, biases = self.find(Positives), self.find(Biases)
        self.estimates_unknown = biases is None or biases.is_fitted

    def find(self, kind: type[SomePart]) -> SomePart | None:
        return self._by_class.get(kind)

    def __getitem__(self, kind: type[SomePart]) -> SomePart:
        if (part := self._by_class.get(kind)) is None:
            raise ValueError(f"This model has no {kind.__name__}.")
        return part

    def having(self, *parts: Part) -> Self:
        """Return the model with these parts in place of those of their classes."""
        return type(self)(self.data, [*self.parts.values(), *parts], self.history, self.remote)

    def checked(self) -> Self:
        sizes = self.sizes
        parts = [part.checked(sizes) for part in self.parts.values()]
        return type(self)(self.data, parts, self.history, self.remote)

    @property
    def sizes(self) -> Sizes:
        return sizes_of(self.data)

    def entry_values(self, values: np.ndarray) -> np.ndarray:
        """Return what the parts take for these values: ratings, or weights as positives."""
        return values if self.positives is None else self.positives.weights(values)

    def training_rows(self, job: str) -> Ratings:
        if len(self.data) == 0:
            raise ValueError(f"{job} needs the training rows, which a serving-only model lacks.")
        return self.data

    @cached_property
    def positives_per_user(self) -> np.ndarray:
        likes = self.entry_values(self.data.values) > 0
        return ordering.sum_by(self.data.user_codes, self.data.n_users, likes.astype(np.float32))

    @cached_property
    def clip_range(self) -> tuple[float, float]:
        if self.positives is not None:
            return 0.0, 1.0
        lowest, highest = self.data.value_range
        return (lowest, highest) if lowest == highest else self.data.rating_scale

    @cached_property
    def catalogue(self) -> Catalogue:
        likes = None if self.positives is None else self.entry_values(self.data.values) > 0
        catalogue = Catalogue.of(self.data, likes)
        if fallback := self.find(Fallback):
            catalogue.popularity, catalogue.is_cold = fallback.popularity, fallback.is_cold
        if for_everyone := self.find(ItemScores):
            catalogue.popularity = for_everyone.values
        catalogue.seen = self.remote or catalogue.seen
        return catalogue

    def knows_seen_items(self) -> bool:
        return len(self.data) > 0 or (self.remote is not None and self.remote.is_reachable())


def sizes_of(data: Ratings) -> Sizes:
    return {"users": data.n_users, "items": data.n_items, "rows": len(data)}
