"""Fitting and listing on a Dask cluster."""

import copy
import os
import warnings
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..checks import generator_from
from ..data import Ratings
from ..kernels import ordering
from ..persistence import FilePath
from ..training.shards import Shards
from .rating_checks import check_ratings
from .sgd_ratings import SgdRatingModel


class ClusterFit(SgdRatingModel):
    def fit(
        self, trainset: Any, *, checkpoint: FilePath | None = None, checkpoint_seconds: float = 60
    ) -> Self:
        """Learn from a Trainset, Dataset, Ratings, DataFrame or sparse matrix.

        A Dask DataFrame, or the path of Parquet files, is fitted on the current Dask client, and
        gives a serving-only model.

        A fit that fails or is interrupted leaves the model as it was. With a `checkpoint` path, its
        state is written there every `checkpoint_seconds`, and the same call carries on from that
        file to the same result. The file is removed when the fit ends.
        """
        if not _is_for_cluster(trainset):
            return super().fit(
                trainset, checkpoint=checkpoint, checkpoint_seconds=checkpoint_seconds
            )
        if checkpoint is not None or self.callback is not None:
            raise ValueError("A fit on a cluster takes no checkpoint and no callback.")
        self.__dict__ = self._fitted_on_cluster(trainset).__dict__
        return self

    def _fitted_on_cluster(self, source: Any) -> Self:
        from ..cluster import gang, partitions, seen

        self._check_settings()
        client, params = gang.current_client(), self.get_params()
        if not isinstance(self.random_state, Integral):  # Shards, and attempts, need one seed.
            params["random_state"] = int(generator_from(self.random_state).integers(2**63))
        data = partitions.partition(client, source, gang.workers_of(client))
        check_ratings(data.whole)
        if data.n_merged:
            outcome = data.whole.feedback.outcome
            warnings.warn(
                f"{data.n_merged:,} rows repeat a (user, item) pair; {outcome}.", stacklevel=3
            )
        results = gang.run_together(client, partial(_fit_shard, type(self)(**params)), data.parts)

        model, whole = copy.copy(self), data.whole
        model.__dict__.update(results[0], _data=whole, trainset=whole.to_trainset())
        for name, (_, shape) in self._LAYOUT.items():
            if shape[:1] == ("users",):
                setattr(model, name, np.concatenate([result[name] for result in results]))
        model._crowd = (
            results[0]["_crowd"] / np.float32(whole.n_users),
            np.arange(whole.n_users + 1) == whole.n_users,
        )
        model._catalogue = seen.RemoteCatalogue(client, data, model._crowd)
        return model

    def _write_all_lists(self, folder: Path, prefix: str, options: tuple[Any, ...]) -> None:
        catalogue: Any = self._catalogue
        if not (hasattr(catalogue, "client") and catalogue.is_reachable()):
            return super()._write_all_lists(folder, prefix, options)
        client, data, writes = catalogue.client, catalogue.data, []
        for n, part in enumerate(data.parts):
            users, model = slice(*data.first_users[n : n + 2]), type(self)(**self.get_params())
            arrays = self.pu[users], self.qi, self.bu[users], self.bi, self._biased
            job = model, arrays, folder, f"{prefix}-{n:03}", options
            with warnings.catch_warnings(action="ignore"):  # Dask frowns on large arguments.
                writes.append(client.submit(_write_shard, part, *job, pure=False))
        client.gather(writes)
        return None


def _is_for_cluster(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return os.path.isdir(source) or "://" in str(source) or str(source).endswith(".parquet")
    return hasattr(source, "to_delayed")


def _on_worker(model: ClusterFit, part: Ratings) -> ClusterFit:
    from distributed import get_worker

    model = copy.copy(model)
    model._data, model.n_jobs = part, model.n_jobs or get_worker().state.nthreads
    return model


def _fit_shard(model: ClusterFit, part: Ratings, shards: Shards) -> dict[str, Any]:
    """Return the users' attributes, and from the first shard all the others too."""
    model = _on_worker(model, part)
    model.verbose = model.verbose and shards.index == 0
    model._fit(part, shards=shards)
    counts = shards.sum(ordering.count_by(part.item_codes, part.n_items)).astype(np.float32)
    fitted = {
        name: getattr(model, name)
        for name, (_, shape) in model._LAYOUT.items()
        if shards.index == 0 or shape[:1] == ("users",)
    }
    return fitted | {"_noise": model._noise[:0], "history_": model.history_, "_crowd": counts}


def _write_shard(part: Ratings, model: ClusterFit, arrays: tuple[Any, ...], *job: Any) -> None:
    model = _on_worker(model, part)
    model.pu, model.qi, model.bu, model.bi, model._biased = arrays
    model._write_all_lists(*job)
