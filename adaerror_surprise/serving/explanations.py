"""What a score is made of: by signal, and by item of the user's history."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ..models import Factors, FoldIn, Forecast, Model
from ..models.liking import LikedBlend
from ..models.part import Share
from .reports import known_code

_COLUMNS = pd.Index(["signal", "item", "contribution"])


def explain(model: Model, user: Hashable, item: Hashable) -> pd.DataFrame:
    codes = model.data.users.code(user), known_code(model, 1, item)
    shares = (_of_stranger if model.catalogue.is_cold[codes[0]] else _of_user)(model, *codes)
    return _table(shares, model.data.items.ids)


def _of_stranger(model: Model, user: int, item: int) -> list[Share]:
    forecast, popularity = model.find(Forecast), model.catalogue.popularity[item]
    name = "trend" if forecast and forecast.strangers.is_open else "popularity"
    score = model.catalogue.score(model.blend, np.array([user], np.int32))[0, item]
    return [Share.whole(name, popularity), Share.whole("user features", score - popularity)]


def _of_user(model: Model, user: int, item: int) -> list[Share]:
    shares = model.own_blend.shares(user, item)
    fold_in = model.find(FoldIn)  # type: ignore[type-abstract]
    factors = next((share for share in shares if share.signal == Factors.NAME), None)
    if fold_in and factors and (plain := model[Factors].pair_score(user, item)):
        history = model.rows.history(user)
        if len(history.items):
            amounts = fold_in.influences(model, history, user, item) * (factors.amounts / plain)
            # What is left is how the trained factors differ from those that the history implies.
            factors.amounts[0] -= amounts.sum()
            shares.append(Share(Factors.NAME, history.items, amounts))
    return model.blend.liked(shares, user, item) if isinstance(model.blend, LikedBlend) else shares


def _table(shares: list[Share], ids: np.ndarray) -> pd.DataFrame:
    names = list(dict.fromkeys(share.signal for share in shares))
    numbers = [names.index(share.signal) for share in shares]
    signals = np.repeat(numbers, [len(share.items) for share in shares])
    items = np.concatenate([share.items for share in shares])
    # A signal's part that belongs to no item is ranked like an item of its own.
    owners, rows = np.unique(np.where(items < 0, -1 - signals, items), return_inverse=True)
    amounts = np.concatenate([share.amounts for share in shares])
    cells = np.bincount(rows * len(names) + signals, amounts, len(owners) * len(names))
    grid: np.ndarray = cells.reshape(len(owners), len(names))
    rows, signals = np.nonzero(grid if grid.any() else np.ones((1, 1)))
    order = np.lexsort((-grid[rows, signals], rows, -grid.sum(axis=1)[rows]))
    rows, signals = rows[order], signals[order]

    labels = np.empty((len(rows), 2), object)
    labels[:, 0] = np.array(names, object)[signals]
    is_item = owners[rows] >= 0
    labels[is_item, 1] = ids[owners[rows[is_item]]]
    table = pd.DataFrame(labels, columns=_COLUMNS[:2], dtype=object, copy=False)
    table.insert(2, "contribution", grid[rows, signals])
    return table
