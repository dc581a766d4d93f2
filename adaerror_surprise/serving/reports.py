"""Looking into a model: whose factors are alike, and which rows were hard to believe."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ..checks import check_choice, check_count
from ..data import UNKNOWN
from ..models import Factors, ItemFeatures, Model, Noise
from ..scoring.limits import NO_LIMITS, Limits, select_best
from .lists import Listed, listed

SIDES = ("user", "item")


def known_code(model: Model, side: int, raw_id: Hashable) -> int:
    code = (model.data.users, model.data.items)[side].code(raw_id)
    if code == UNKNOWN:
        raise ValueError(f"The {SIDES[side]} {raw_id!r} is not in the training data.")
    return code


def nearest(
    model: Model, side: int, code: int, n: int, limits: Limits = NO_LIMITS
) -> tuple[np.ndarray, np.ndarray]:
    """Return `select_best` of the similarities with this user or item."""
    check_count("n", n)
    cosines = model[Factors].cosines(side, code)
    if side:
        cosines *= model.item_trust
    if side and (features := model.find(ItemFeatures)):  # A new item's factors are only a guess.
        if (is_new := model.item_counts == 0)[code]:
            cosines = (cosines + features.rows.cosines(code)) / 2
        elif is_new.any():
            cosines += is_new * features.rows.cosines(code) / 2
    cosines[code] = -np.inf
    return select_best(cosines[None], min(n, len(cosines)), limits)


def similar(
    model: Model, side: int, raw_id: Hashable, n: int, limits: Limits = NO_LIMITS
) -> Listed:
    ids = model.data.items if side else model.data.users
    return listed(ids, *nearest(model, side, known_code(model, side, raw_id), n, limits))


def noise_report(model: Model, by: str | None) -> pd.DataFrame:
    check_choice("by", by, (None, *SIDES))
    data = model.training_rows("noise_report")
    noise, codes = model[Noise].losses, {"user": data.user_codes, "item": data.item_codes}
    ids = {"user": data.users.ids, "item": data.items.ids}
    if by is None:
        order = _noisiest_first(noise)
        columns = {side: ids[side][codes[side][order]] for side in SIDES}
        values = {"rating": data.values[order], "noise": noise[order].astype(float)}
        return pd.DataFrame(columns | values)
    counts, sums = (np.bincount(codes[by], weights, len(ids[by])) for weights in (None, noise))
    columns = {by: ids[by], "count": counts, "noise": sums, "mean_noise": sums / counts.clip(1)}
    return pd.DataFrame(columns).sort_values(
        "noise", ascending=False, kind="stable", ignore_index=True
    )


def _noisiest_first(noise: np.ndarray) -> np.ndarray:
    """Sorting values is several times faster than argsort, so pack the row in below its key."""
    # The bits of a float that is not negative order as the float does.
    packed = (2**31 - 1) - np.abs(noise).view(np.int32).astype(np.int64) << 32
    packed |= np.arange(len(noise))
    packed.sort()
    packed &= 2**32 - 1
    return packed
