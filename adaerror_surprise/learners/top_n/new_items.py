"""The gates for items with no rows, learned on items whose rows are set aside whole."""

import numpy as np

from ...models import Factors, Gate, ItemFeatures
from ...models.mixture import NewItems, is_known
from ..features import constants as feature_constants
from ..features.regression import guess_items
from . import constants
from .trial import Sources
from .weighing import Weighing


def learn_new_items(
    known: Weighing, gates: dict[str, Gate], allowed: set[str], rng: np.random.Generator
) -> NewItems:
    """`gates` are those for known items, beside whose scores the new ones' have to stand."""
    trial, sources, model = known.trial, known.sources, known.sources.model
    if (features := model.find(ItemFeatures)) is None:
        return NewItems.closed()
    items = rng.permutation(np.flatnonzero(is_known(trial.item_features)))
    as_new, counts = items[: int(constants.NEW_SHARE * len(items))], sources.counts.copy()
    counts[as_new] = 0
    guesses = guess_items(features.rows, model[Factors].qi, counts, sources.threads)
    guessed, expected = guesses.of(features.rows), np.zeros((len(counts), 1), np.float32)
    expected[as_new, 0] = guessed[as_new, -1].clip(feature_constants.LEAST_EXPECTED)

    factors = Factors(model[Factors].pu, np.ascontiguousarray(guessed[:, :-1]))
    sources = Sources(model.having(factors), {}, counts, sources.threads)
    new = Weighing(trial._replace(item_features=expected), sources, rng)
    names = ["popularity", *(name for name in ("factors", "content") if name in allowed)]
    found = new.signals(names, constants.MIXTURE_STRENGTH)

    # A chance goes with a power of the score, so compare the hits at the top of both lists.
    (own_score, own_hits), (score, hits) = new.top_of_lists(found), known.top_of_lists(gates)
    odds = (own_hits + 1) / (hits + 1 / constants.NEW_ODDS)
    scale = score / own_score if score > 0 and own_score > 0 else 1.0
    for gate in found.values():
        gate.weights *= scale * odds ** (1 / constants.LOGIT_POWER)
    return NewItems(*(found.get(name, Gate.closed()) for name, _ in NewItems.forms()))
