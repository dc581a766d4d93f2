"""A model's factors and biases as vectors, whose dot product an index can search."""

import numpy as np
import pandas as pd

from ..models import Biases, Factors, Model
from ..models.gated import GatedBlend


def vectors(model: Model) -> tuple[pd.DataFrame, pd.DataFrame]:
    blend, data, (pu, qi) = model.own_blend, model.data, model[Factors].sides
    everyone = np.arange(data.n_users, dtype=np.int32)
    ones = np.ones(data.n_users), np.ones(data.n_items)
    users, items = [pu], [qi]
    if isinstance(blend, GatedBlend):
        query, side = blend.queries(everyone), blend.items
        users = [side.user_factors(query) * (query.n_positives > 0)[:, None], ones[0]]
        items = [qi * side.scales[:, None], side.biases]
    elif biases := model.find(Biases):
        users += [ones[0], biases.offsets(everyone)]
        items += [biases.bi, ones[1]]
    return _frame(users, data.users.ids, "user"), _frame(items, data.items.ids, "item")


def _frame(columns: list[np.ndarray], ids: np.ndarray, side: str) -> pd.DataFrame:
    """Its `to_numpy` is in row order, as an index wants."""
    rows = np.hstack([column.reshape(len(ids), -1) for column in columns], dtype=np.float32)
    return pd.DataFrame(rows, pd.Index(ids, name=side, tupleize_cols=False, copy=True), copy=False)
