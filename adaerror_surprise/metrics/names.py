"""The names of the measures."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..scoring.measures import PER_USER

ERRORS = ("rmse", "mae", "mse")
RATING_MEASURES = (*ERRORS, "fcp")
RANKING_MEASURES = (*PER_USER, "coverage")
_ALIASES = {"hr": "hit_rate", "hit": "hit_rate", "hitrate": "hit_rate"}
_NEED_LENGTH = ("precision", "recall", "hit_rate", "coverage")


class Measure(NamedTuple):
    name: str  # As it was given, in lower case.
    kind: str
    length: float  # Of the list; infinite if it is not cut.

    @property
    def higher_is_better(self) -> bool:
        return self.kind not in ERRORS


def parse_measures(names: str | Iterable[str]) -> list[Measure]:
    measures = {m.name: m for m in map(_parse, [names] if isinstance(names, str) else names)}
    if not measures:
        raise ValueError("Give at least one measure, such as 'rmse' or 'ndcg@10'.")
    return list(measures.values())


def _parse(given: str) -> Measure:
    name = str(given).lower()
    kind, cut, length = name.partition("@")
    kind = _ALIASES.get(kind, kind)
    if kind not in RATING_MEASURES + RANKING_MEASURES:
        raise ValueError(
            f"Unknown measure {given!r}. Choose from {', '.join(RATING_MEASURES)}, auc, or with a "
            "list length, as in 'ndcg@10': precision, recall, ndcg, map, mrr, hit_rate, coverage."
        )
    if cut and kind in (*RATING_MEASURES, "auc"):
        raise ValueError(f"The measure {given!r} takes no list length: use {kind!r}.")
    if (cut or kind in _NEED_LENGTH) and not re.fullmatch(r"[1-9][0-9]{0,11}", length):
        raise ValueError(f"The measure {given!r} needs a list length, as in '{kind}@10'.")
    return Measure(name, kind, int(length) if cut else math.inf)
