"""Shards of users on Dask's workers. It needs the `dask` extra, and is imported on use."""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        "Fitting on a cluster needs the `dask` extra. To fit on this machine alone, load the data "
        "with Ratings.from_file."
    ) from error
