"""How much work the data is worth. Rows with few ratings use few factors, and settle soon."""

from typing import NamedTuple

import numpy as np

from ...chunks import chunks
from ...engine.schedule import Schedule
from . import constants
from .settings import RatingSettings


class Effort(NamedTuple):
    rank: int  # The factors that are trained. Any others stay at zero.
    warm_up: int = constants.WARM_UP
    patience: int = constants.PATIENCE
    haste: float = 0.0  # The share by which the thinnest rows' steps are larger.


def effort_for(schedule: Schedule, settings: RatingSettings) -> Effort:
    """A fit whose length, step or start was given takes no short cut."""
    given = settings.n_epochs, settings.lr_all, settings.ada_lambda, settings.init_std_dev
    if any(value is not None for value in given) or not settings.biased:
        return Effort(settings.n_factors)
    sizes = np.array([len(schedule.users), schedule.shape[0]])
    n_entries, n_users = schedule.shards.sum(sizes).tolist()
    sparseness = 1 - n_entries / (n_users + schedule.shape[1]) / constants.DENSE
    if sparseness <= 0:
        return Effort(settings.n_factors)
    effort = settings.n_factors, *constants.SPARSE_EPOCHS
    if settings.n_factors == RatingSettings.n_factors and n_entries >= constants.FEWEST_TO_SPARE:
        backed = _backing(schedule) / n_entries
        lesser = (less for share, less in constants.LESSER_EFFORTS.items() if backed < share)
        effort = next(lesser, effort)
    return Effort(*effort, constants.HASTE * sparseness)


def _backing(schedule: Schedule) -> float:
    """Count the ratings that factors could serve. Those of a dense core count several times."""
    totals = np.zeros(2)
    for part in chunks(len(schedule.users)):
        users, items = (schedule.counts[n].take(schedule.rows[n][part]) for n in (0, 1))
        fewer = np.minimum(users, items)
        is_backed = (fewer >= constants.BACKED_COUNT) & (users * items >= constants.BACKED_PRODUCT)
        totals += np.count_nonzero(is_backed), np.count_nonzero(fewer >= constants.CORE_COUNT)
    n_backed, n_in_core = schedule.shards.sum(totals)
    return max(n_backed, constants.CORE_WEIGHT * n_in_core)
