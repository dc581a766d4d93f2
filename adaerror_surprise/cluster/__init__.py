"""Fits on Dask, which drives the ordinary learners. It needs the `dask` extra on first use."""

import os
from typing import Any

from ..learners.ratings.settings import RatingSettings
from ..models import Model


class DaskCluster:
    """The `Cluster` that `AdaErrorSVD.fit` hands its Dask frames and Parquet paths to."""

    def takes(self, source: Any) -> bool:
        if isinstance(source, str | os.PathLike):
            return os.path.isdir(source) or "://" in str(source) or str(source).endswith(".parquet")
        return hasattr(source, "to_delayed")

    def fit(self, source: Any, settings: RatingSettings) -> Model:
        try:
            import distributed  # noqa: F401
        except ImportError as error:
            raise ImportError(
                "Fitting on a cluster needs the `dask` extra. To fit on this machine alone, load "
                "the data with Ratings.from_file."
            ) from error
        from .fitting import fit_on_workers

        return fit_on_workers(source, settings)
