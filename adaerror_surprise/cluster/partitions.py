"""From a Dask DataFrame or Parquet files to a Ratings on each worker, with users kept whole."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

import dask
import fsspec
import numpy as np
import pandas as pd

from ..data import IdMap, Ratings
from ..data.ids import checked_map
from ..data.io.parquet import open_dataset, ranges_in, read_fragment


class Partitioned(NamedTuple):
    parts: list[Any]  # Futures of Ratings, which all have the same items.
    whole: Ratings  # Every user and item, with the mean and the range, but no rows.
    first_users: np.ndarray  # Where each part's users begin among them, and the end.
    n_merged: int


def partition(client: Any, source: Any, workers: list[str]) -> Partitioned:
    is_path = isinstance(source, str | os.PathLike)
    frames = _parquet_frames(os.fspath(source)) if is_path else source.to_delayed()
    # Workers that each judged their own values could disagree about the kind.
    kind, split = dask.delayed(_kind)(frames[0]), dask.delayed(_split, nout=len(workers))
    frames = [list(split(frame, n, len(workers), kind)) for n, frame in enumerate(frames)]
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

    users = checked_map(np.concatenate([header.users.ids for header in headers]), "user")
    items = checked_map(pd.unique(np.concatenate([header.items.ids for header in headers])), "item")
    ranges = np.array([header.value_range for header in headers])
    mean = float(np.average([header.mean for header in headers], weights=sizes))
    whole = replace(headers[0], users=users, items=items)
    whole._assume(mean, (float(ranges.min()), float(ranges.max())))
    common = items, mean, whole.value_range
    parts = [client.submit(_recode, part, *common, pure=False) for part in parts]
    first_users = np.cumsum([0, *(header.n_users for header in headers)])
    return Partitioned(parts, whole, first_users, sum(header.n_merged for header in headers))


def _parquet_frames(source: str) -> list[Any]:
    filesystem, _, paths = fsspec.get_fs_token_paths(source)
    dataset = open_dataset(paths[0] if len(paths) == 1 else paths, filesystem)
    pieces = [
        piece
        for file in dataset.get_fragments()
        for piece in ([file] if ranges_in(file.physical_schema) else file.split_by_row_group())
    ]
    return [dask.delayed(read_fragment)(piece, dataset.schema) for piece in pieces] or [[]]


def _ratings(frame: Any, number: int, kind: str | None = None) -> Ratings:
    try:
        return Ratings.from_frame(frame, kind=kind, duplicates="keep")
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None


def _kind(frame: Any) -> str | None:
    return _ratings(frame, 0).kind if len(frame) else None


def _split(frame: Any, number: int, n_parts: int, kind: str | None) -> list[pd.DataFrame | None]:
    if len(frame) == 0:
        return [None] * n_parts
    data = _ratings(frame, number, kind)
    # As text, an id has the same hash whatever type its partition gave it.
    homes = pd.util.hash_array(data.users.ids.astype(str).astype(object)) % n_parts
    table = data.to_frame()
    return [table[(homes == n).take(data.user_codes)] for n in range(n_parts)]


def _join(*pieces: pd.DataFrame | None) -> Ratings | None:
    if not any(piece is not None and len(piece) for piece in pieces):
        return None
    data = Ratings.from_frame(pd.concat(pieces), duplicates="keep")
    data = data.merged(data.feedback.rule)
    rows = replace(data.rows, timestamps=None)
    return replace(data, log=rows, duplicates="keep")._knowing(n_merged=data.n_merged)


def _summary(part: Ratings | None) -> tuple[Ratings, int] | None:
    if part is None:
        return None
    header = replace(part, log=part.log.take(np.empty(0, int)), source=None)
    return header._knowing(n_merged=part.n_merged)._assume(part.mean, part.value_range), len(part)


def _recode(part: Ratings, items: IdMap, mean: float, value_range: tuple[float, float]) -> Ratings:
    log = part.log.recoded(None, items.codes_of(part.items))
    return replace(part, items=items, log=log)._assume(mean, value_range)
