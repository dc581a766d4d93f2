"""Users and items that have features but no rows: fitting without them, and then guessing them."""

import hashlib
import pickle
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from ...data import Ratings
from ...data.features.table import check_some_match, joined, table_of
from ...models import Biases, Content, Factors, Model
from ...models.encoding import Encoded, Encoding
from ...models.features import FEATURES, GUESSES, Features
from ...models.model import sizes_of
from ..fit import Fit
from . import constants
from .regression import learn_guesses

SIDES = ("user", "item")

# Each side's last table, by its digest: a search gives every candidate a copy of the same one.
_LAST_ENCODED: dict[str, tuple[bytes, Encoding, Encoded]] = {}


def described(data: Ratings, tables: list[Any]) -> tuple[Ratings, list[Features]]:
    """Take each side's table, or None. Return the data knowing their ids too, and their rows."""
    maps, parts = [data.users, data.items], list[Features]()
    for n, (side, table) in enumerate(zip(SIDES, tables, strict=True)):
        if table is not None:
            ids, frame = table_of(table, side, f"{side}_features")
            check_some_match(maps[n], ids, side)
            maps[n], codes = joined(maps[n], ids, side)
            encoding, rows = _encoded(frame, side)
            parts.append(FEATURES[n](encoding, *rows.placed(codes, len(maps[n]))))
    return data.knowing_ids(*maps) if parts else data, parts


def with_earlier(tables: list[Features], earlier: list[Features]) -> list[Features]:
    """For a refit on a model's own data. It may hold features that its parameters lack."""
    found = {table.SIDE: table for table in earlier}
    for table in tables:
        if (old := found.get(table.SIDE)) and old.encoding.is_same(table.encoding):
            n_rows, blank = len(table.vectors), np.flatnonzero(table.rows.lengths() == 0)
            blank = blank[blank < len(old.vectors)]
            added = old.rows.take(blank).placed(blank, n_rows)
            table = table.having(Encoded(table.tags + added.tags, table.vectors + added.vectors))
        found[table.SIDE] = table
    return [found[side] for side in sorted(found)]


def _encoded(frame: pd.DataFrame, side: str) -> tuple[Encoding, Encoded]:
    digest = hashlib.sha256()
    pickle.dump(frame, SimpleNamespace(write=digest.update), pickle.HIGHEST_PROTOCOL)
    last = _LAST_ENCODED.get(side)
    if last is None or last[0] != digest.digest():
        last = _LAST_ENCODED[side] = digest.digest(), *Encoding.fitted(frame)
    if last[2].width == 0:
        raise ValueError(f"{side}_features has no column with any value, apart from the ids.")
    return last[1:]


def drop_encoded_users() -> None:
    _LAST_ENCODED.pop("user", None)


def fitted_model(fit: Fit, learn: Callable[[Fit], None]) -> Model:
    """Run a learner. If the fit starts with features, it sees only those who have rows."""
    if not (tables := fit.model().features):
        learn(fit)
        return fit.model().checked()
    data, codes = fit.data.without_idle()
    own = replace(fit, data=data, parts=[t.having(t.rows.take(codes[t.SIDE])) for t in tables])
    learn(own)
    parts = own.model().having(*learn_guesses(own.model(), own.rng, own.threads)).parts.values()
    places, sizes = dict(zip(("users", "items"), codes, strict=True)), sizes_of(fit.data)
    placed = [part.placed(places, sizes) for part in parts if not isinstance(part, Features)]
    model = Model(fit.data, [*tables, *placed], own.history).checked()
    for table in tables:
        idle = np.delete(np.arange(len(table.vectors)), known := codes[table.SIDE])
        # Where many items have no rows, most of those are stock that nobody wants.
        n_new = constants.FEWEST_NEW + constants.NEW_PER_KNOWN * len(known)
        guess(model, table.SIDE, idle, n_new / max(len(idle), n_new))
    return model


def guess(model: Model, side: int, codes: np.ndarray, chance: float = 1.0) -> None:
    """Write what their features suggest into these rows of a model that nobody else has yet.

    A ranker's items are new with this `chance`, and a chance goes with the square of a score.
    """
    guesses = model[GUESSES[side]].of(model[FEATURES[side]].rows.take(codes))
    model[Factors].sides[side][codes] = guesses[:, :-1]
    if biases := model.find(Biases):
        biases.sides[side][codes] = guesses[:, -1]
    elif side == 1:
        model[Content].expected[codes] = guesses[:, -1].clip(constants.LEAST_EXPECTED)
        model[Content].scales[codes] = chance**0.5
