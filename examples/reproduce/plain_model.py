"""The AdaError paper's plain model under each optimiser, for Figures 1 to 7."""

from typing import Any

import numpy as np
import pandas as pd
from study import Study, split

from adaerror_surprise import DivergenceError
from adaerror_surprise.baselines import RSVD
from adaerror_surprise.metrics import evaluate

ADAPTIVE = ("adaerror", "adagrad", "rmsprop", "adam")
STEPS, PENALTIES = (0.001, 0.005, 0.01, 0.05), (0.01, 0.02, 0.05)
DEFAULTS = {"step": 0.01, "penalty": 0.02, "rank": 100, "beta": 1e-4, "train_share": 0.9}


def curve(data: str, seed: int, epochs: int, optimizer: str, **given: Any) -> list[dict[str, Any]]:
    """Return each epoch's errors. A twentieth of the training rows are kept for validation."""
    train, test = split(data, seed, given["train_share"])
    steps = {"lr_all": given["step"]}
    if optimizer == "adaerror":
        steps = {"ada_lambda": given["step"], "ada_beta": given["beta"], "ada_epsilon": 1e-8}
    records: list[dict[str, Any]] = []
    model = RSVD(given["rank"], epochs, init_std_dev=0.01, reg_all=given["penalty"], **steps)
    model.set_params(optimizer=optimizer, tol=1e-5, validation_fraction=0.05, random_state=seed)
    model.callback = lambda now, record: records.append(record | evaluate(now, test, "rmse"))
    try:
        model.fit(train)
    except DivergenceError:
        records.append({"epoch": len(records) + 1, "valid_rmse": np.inf, "rmse": np.nan})
    return [
        {key: r.get(key) for key in ("epoch", "train_rmse", "valid_rmse", "rmse")} for r in records
    ]


def curves(study: Study, cases: list[dict[str, Any]]) -> pd.DataFrame:
    return study.run(curve, [DEFAULTS | case for case in cases])


def best_epochs(epochs: pd.DataFrame) -> pd.DataFrame:
    return epochs.loc[epochs.groupby(["optimizer", "seed", *DEFAULTS])["valid_rmse"].idxmin()]


def best_value(study: Study, optimizer: str, name: str, values: tuple[float, ...]) -> float:
    """Choose a setting on the validation rows."""
    fits = best_epochs(curves(study, [{"optimizer": optimizer, name: value} for value in values]))
    return float(fits.groupby(name)["valid_rmse"].mean().idxmin())


def sensitivity(
    study: Study, title: str, name: str, cases: list[dict[str, Any]], **style: Any
) -> None:
    """Plot the test error where the paper's rule stops, and where validation would have."""
    epochs = curves(study, cases)
    fits = {
        "Test RMSE at the last epoch": epochs.groupby(["optimizer", "seed", *DEFAULTS]).tail(1),
        "Test RMSE at the best epoch": best_epochs(epochs),
    }
    panels = {label: rows.pivot_table("rmse", name, "optimizer") for label, rows in fits.items()}
    study.plot(title, panels, **style)
