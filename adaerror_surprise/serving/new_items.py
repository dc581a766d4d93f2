"""Items that join a fitted model by their features alone."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.features.table import joined, table_of
from ..learners.features.catalogue import guess
from ..models import ItemFeatures, Model
from ..models.model import sizes_of


def with_items(model: Model, given: Any) -> Model:
    """Return a new model. The old one is left as it was."""
    if (features := model.find(ItemFeatures)) is None:
        raise ValueError("add_items needs a model that was fitted with item_features=.")
    ids, frame = table_of(given, "item", "The table of items")
    if len(ids) == 0:
        return model
    if (
        frame.index.name is None
        and frame.index.equals(pd.RangeIndex(len(frame)))
        and len(frame) < model.data.n_items
    ):
        raise ValueError(
            "The items have only row numbers. Index the frame by item id, as set_index does."
        )
    items, codes = joined(model.data.items, ids, "item")
    data, rows = model.data.knowing_ids(model.data.users, items), features.encoding.encode(frame)
    others = np.setdiff1d(np.arange(model.data.n_items), codes)
    rows = features.rows.take(others).joined(rows).placed(np.append(others, codes), len(items))
    has_rows = np.append(model.item_counts > 0, np.zeros(len(items), bool))
    has_rows[data.item_codes] = True

    def extended(old: Model) -> Model:
        parts = (
            part.extended(sizes_of(data), np.empty(0, np.int32))
            for part in old.without(ItemFeatures).parts.values()
        )
        new = Model(data, [*parts, features.having(rows)], old.history)
        guess(new, 1, codes[~has_rows[codes]])
        return new

    result = extended(model)
    result.ranker.value = model.ranker.value and extended(model.ranker.value)
    return result
