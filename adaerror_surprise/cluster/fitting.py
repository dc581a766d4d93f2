"""The rating learner on each worker's shard of users, and one model from their parts."""

import warnings
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from distributed import get_worker

from ..checks import generator_from
from ..data import Ratings
from ..engine.shards import Shards
from ..kernels import ordering
from ..learners.fit import Fit
from ..learners.ratings.checks import check_ratings
from ..learners.ratings.full import learn_ratings
from ..learners.ratings.settings import RatingSettings
from ..models import Fallback, Model, Noise, Part
from ..models.part import Arrays
from ..threads import Threads, thread_count
from . import gang, partitions
from .rows import WorkerRows


def fit_on_workers(source: Any, settings: RatingSettings) -> Model:
    client = gang.current_client()
    if not isinstance(settings.random_state, Integral):  # Shards, and attempts, need one seed.
        seed = int(generator_from(settings.random_state).integers(2**63))
        settings = replace(settings, random_state=seed)
    data = partitions.partition(client, source, gang.workers_of(client))
    check_ratings(whole := data.whole)
    if data.n_merged:
        message = f"{data.n_merged:,} rows repeat a (user, item) pair; {whole.feedback.outcome}."
        warnings.warn(message, stacklevel=4)
    (parts, history, counts), *others = gang.run_together(
        client, partial(_fit_shard, settings), data.parts
    )
    joined = [_joined(*of_shards) for of_shards in zip(parts, *others, strict=True)]
    is_cold = np.arange(whole.n_users + 1) == whole.n_users
    fallback = Fallback(counts / np.float32(whole.n_users), is_cold)
    return Model(whole, [*joined, fallback], history, WorkerRows(client, data))


def _joined(first: Part, *others: Arrays) -> Part:
    shards = first.by_user(), *others
    return replace(first, **{name: np.concatenate([s[name] for s in shards]) for name in shards[0]})


def _fit_shard(
    settings: RatingSettings, data: Ratings, shards: Shards
) -> tuple[list[Part], pd.DataFrame, np.ndarray] | list[Arrays]:
    """Return the first shard's parts, history and item counts; of any other, its users' arrays."""
    rng, is_first = generator_from(settings.random_state), shards.index == 0
    with Threads(thread_count(settings.n_jobs or get_worker().state.nthreads)) as threads:
        fit = Fit(data, rng, threads, settings.verbose and is_first, shards=shards)
        learn_ratings(fit, settings)
    counts = shards.sum(ordering.count_by(data.item_codes, data.n_items)).astype(np.float32)
    parts = [part for part in fit.parts if not isinstance(part, Noise)]
    return (parts, fit.history, counts) if is_first else [part.by_user() for part in parts]
