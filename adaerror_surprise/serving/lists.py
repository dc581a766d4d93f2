"""Recommendation lists: for one user, for many, for a newcomer, and into files."""

from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..chunks import chunks
from ..data import IdMap
from ..data.ids import is_mixed
from ..engine.backends import device_or_cpu
from ..engine.device import CPU
from ..models import Model
from ..persistence import replacing
from ..scoring.limits import Limits
from ..threads import Threads, thread_count
from .device_lists import lists_on, scores_on
from .rules import Rules

_ROWS_PER_FILE = 2_000_000
_FEWEST_FOR_GPU = 256  # Users. For fewer, copying the items over would take longer.

Listed = list[tuple[Hashable, float]]


def for_user(model: Model, user: Hashable, rules: Rules) -> Listed:
    if not isinstance(user, Hashable):
        raise TypeError("recommend takes one user. For several, use recommend_many.")
    users = np.array([model.data.users.code(user)], np.int32)
    rules.check(model, users)
    limits = rules.length, rules.limits(model, [user]), rules.include_seen
    best, scores = model.catalogue.best(model.blend.for_lists(rules.include_seen), users, *limits)
    offset = 0.0 if model.catalogue.is_cold[users[0]] else model.blend.offsets(users)
    return listed(model.data.items, best, scores.astype(float) + offset)


def table(
    model: Model, ids: np.ndarray, users: np.ndarray, rules: Rules, n_jobs: int | None, device: str
) -> pd.DataFrame:
    """Return the lists of these users, who have those ids."""
    with Threads(thread_count(n_jobs)) as threads, device_or_cpu(device) as own:
        best, scores = _best(model, users, rules, rules.limits(model, ids), threads, own)
    found = best >= 0
    rows, places = np.nonzero(found)
    columns = {
        "user": pd.Index(ids).infer_objects().take(rows),
        "item": pd.Index(model.data.items.ids).take(best[found]),
        "rank": places + 1,
        "score": (scores + offsets(model, users)[:, None])[found],
        "fallback": model.catalogue.is_cold[users].take(rows),
    }
    return pd.DataFrame(columns, copy=False)


def _best(
    model: Model, users: np.ndarray, rules: Rules, limits: Limits, threads: Threads, device: Any
) -> tuple[np.ndarray, np.ndarray]:
    catalogue, scorer = model.catalogue, model.blend.for_lists(rules.include_seen)

    def on_cpu(places: Any) -> tuple[np.ndarray, np.ndarray]:
        own = limits.take(places)
        return catalogue.lists(
            scorer, users[places], rules.length, threads, own, rules.include_seen
        )

    if (
        device is CPU
        or len(users) < _FEWEST_FOR_GPU
        or not (scores_of := scores_on(device, scorer))
    ):
        return on_cpu(slice(None))
    is_cold, seen = catalogue.is_cold[users], None if rules.include_seen else catalogue.seen
    best, scores = (np.empty((len(users), rules.length), kind) for kind in (np.int32, np.float32))
    best[is_cold], scores[is_cold] = on_cpu(is_cold)
    shape, own = (catalogue.n_items, rules.length), limits.take(~is_cold)
    best[~is_cold], scores[~is_cold] = lists_on(
        device, scores_of, users[~is_cold], shape, own, seen
    )
    return best, scores


def write(
    model: Model,
    ids: np.ndarray | None,
    folder: Path,
    rules: Rules,
    n_jobs: int | None,
    device: str,
) -> None:
    """Write the lists of these users, or of all, as Parquet files."""
    users = model.data.users.ids if ids is None else ids
    # A Parquet column has one type, in all the files.
    as_text = {
        name: str
        for name, own in (("user", users), ("item", model.data.items.ids))
        if is_mixed(own)
    }
    job = partial(
        _write_parts, folder=folder, rules=rules, as_text=as_text, n_jobs=n_jobs, device=device
    )
    if ids is None and model.remote is not None and model.remote.is_reachable():
        model.remote.on_each_shard(model, job)
    else:
        job(model, ids=ids)


def _write_parts(
    model: Model,
    shard: int = 0,
    n_threads: int | None = None,
    *,
    folder: Path,
    rules: Rules,
    as_text: dict[str, Any],
    n_jobs: int | None,
    device: str,
    ids: np.ndarray | None = None,
) -> None:
    known = model.data.users
    ids, users = (known.ids, known.codes_of(known)) if ids is None else (ids, known.codes(ids))
    for n, part in enumerate(chunks(len(ids), max(_ROWS_PER_FILE // max(rules.length, 1), 1))):
        lists = table(model, ids[part], users[part], rules, n_jobs or n_threads, device).astype(
            as_text
        )
        with replacing(folder / f"part-{shard:03}-{n:05}.parquet") as file:
            lists.to_parquet(file, index=False)


def offsets(model: Model, users: np.ndarray) -> np.ndarray:
    return np.where(model.catalogue.is_cold[users], 0.0, model.blend.offsets(users))


def listed(ids: IdMap, best: np.ndarray, scores: np.ndarray) -> Listed:
    """Return one row's (id, score) pairs. The code -1 comes only at its end."""
    codes = [code for code in best[0].tolist() if code >= 0]
    return list(zip(map(ids.ids.item, codes), scores[0].tolist(), strict=False))
