"""AdaErrorSVD on one and two Dask workers of one thread each, beside one machine."""

import tempfile
from functools import partial

from adaerror_surprise import AdaErrorSVD, synthetic_ratings
from adaerror_surprise.metrics import evaluate

from .common import SHAPES, duration, header, load, row, split, timed


def main() -> None:
    import dask.dataframe
    from distributed import Client

    header("Data", "Where", "RMSE", "Fit", "Epochs", "Seconds an epoch")
    sets = {"ml-1m": load("ml-1m"), "10M synthetic": synthetic_ratings(10**7, *SHAPES[10**7])}
    for name, data in sets.items():
        train, test = split(data, 0)

        def report(where: str, source: object) -> None:
            model, time = timed(partial(AdaErrorSVD(random_state=0, n_jobs=1).fit, source))
            n_epochs, in_epochs = len(model.history_), model.history_["seconds"].max()
            rmse = evaluate(model, test, "rmse")["rmse"]  # noqa: B023
            row(name, where, rmse, duration(time), n_epochs, f"{in_epochs / n_epochs:.3f}")  # noqa: B023

        report("In memory, one thread", train)
        with tempfile.TemporaryDirectory() as folder:
            dask.dataframe.from_pandas(train.to_frame(), 8).to_parquet(folder)
            for n_workers in (1, 2):
                with Client(
                    n_workers=n_workers, threads_per_worker=1, dashboard_address=None
                ) as client:
                    client.run(exec, "import adaerror_surprise, dask.dataframe")
                    report(f"From Parquet, workers: {n_workers}", folder)
