"""From a Dask DataFrame or Parquet files to a Ratings on each worker, with users kept whole."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

import dask
import dask.dataframe
import numpy as np
import pandas as pd

from ..data import IdMap, Ratings
from ..data.ids import compact


class Partitioned(NamedTuple):
    parts: list[Any]  # Futures of Ratings, which all have the same items.
    whole: Ratings  # Every user and item, with the mean and the range, but no rows.
    first_users: np.ndarray  # Where each part's users begin among them, and the end.
    n_merged: int


def partition(client: Any, source: Any, workers: list[str]) -> Partitioned:
    if isinstance(source, str | os.PathLike):
        source = dask.dataframe.read_parquet(source)
    split = dask.delayed(_split, nout=len(workers))
    frames = [list(split(frame, n, len(workers))) for n, frame in enumerate(source.to_delayed())]
    pieces = client.compute([piece for frame in frames for piece in frame])
    parts = [
        client.submit(_join, *pieces[n :: len(workers)], workers=[worker], allow_other_workers=True)
        for n, worker in enumerate(workers)
    ]
    del pieces  # Each is freed once it is joined.
    summaries = client.gather(client.map(_summary, parts))
    parts = [part for part, summary in zip(parts, summaries, strict=True) if summary]
    if not parts:
        raise ValueError("The training set is empty: there are no ratings to learn from.")
    headers, sizes = zip(*filter(None, summaries), strict=True)

    users = IdMap(compact(np.concatenate([header.users.ids for header in headers])))
    items = IdMap(compact(pd.unique(np.concatenate([header.items.ids for header in headers]))))
    ranges = np.array([header.value_range for header in headers])
    mean = float(np.average([header.mean for header in headers], weights=sizes))
    whole = replace(headers[0], users=users, items=items)
    whole._assume(mean, (float(ranges.min()), float(ranges.max())))
    common = items, mean, whole.value_range
    parts = [client.submit(_recode, part, *common, pure=False) for part in parts]
    first_users = np.cumsum([0, *(header.n_users for header in headers)])
    return Partitioned(parts, whole, first_users, sum(header.n_merged for header in headers))


def _split(frame: pd.DataFrame, number: int, n_parts: int) -> list[pd.DataFrame | None]:
    if frame.empty:
        return [None] * n_parts
    try:
        data = Ratings.from_frame(frame, duplicates="keep")
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None
    # As text, an id has the same hash whatever type its partition gave it.
    homes = pd.util.hash_array(data.users.ids.astype(str).astype(object)) % n_parts
    table = data.to_frame().drop(columns=[] if data.has_ratings else "rating")
    return [table[(homes == n).take(data.user_codes)] for n in range(n_parts)]


def _join(*pieces: pd.DataFrame | None) -> Ratings | None:
    if not any(piece is not None and len(piece) for piece in pieces):
        return None
    return replace(Ratings.from_frame(pd.concat(pieces), duplicates="last"), timestamps=None)


def _summary(part: Ratings | None) -> tuple[Ratings, int] | None:
    if part is None:
        return None
    rows = {name: getattr(part, name)[:0].copy() for name in ("user_codes", "item_codes", "values")}
    return replace(part, **rows)._assume(part.mean, part.value_range), len(part)


def _recode(part: Ratings, items: IdMap, mean: float, value_range: tuple[float, float]) -> Ratings:
    item_codes = items.codes_of(part.items)[part.item_codes]
    return replace(part, items=items, item_codes=item_codes)._assume(mean, value_range)
