"""Shards of users on Dask's workers. It needs the `dask` extra, and is imported on use."""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError("Fitting on a cluster needs Dask: install the `dask` extra.") from error
