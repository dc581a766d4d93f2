"""The plain sum of a model's signals."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..scoring.scorers import FactorForm
from .part import History, Part, Share, Signal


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

    def shares(self, user: int, item: int) -> list[Share]:
        return [share for signal in self.signals for share in signal.shares(user, item)]

    def factor_form(self) -> FactorForm | None:
        first, *others = self.signals
        form = first.factor_form()
        if form is None or any(signal.is_personal for signal in others):
            return None
        nobody = np.empty(0, np.int32)
        return form._replace(bi=np.sum([s.scores(nobody) for s in others], 0)) if others else form

    def for_lists(self, include_seen: bool) -> "Blend":
        """Return a scorer that may spare itself the scores of seen items, if none is listed."""
        return self

    def for_newcomer(self, solved: Iterable[Part], history: History, visit: np.ndarray) -> "Blend":
        """Return the blend in which user 0 has this history. `solved` is a fold-in's parts."""
        own: dict[type, Any] = {type(part): part for part in solved}
        return Blend(own.get(type(s)) or s.for_newcomer(history) for s in self.signals)
