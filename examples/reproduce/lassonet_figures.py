"""The LassoNet study's figures: the path and the importances, for each model and hidden size.

The study fits its models on one data set and looks them up by another's ids, and clips BPR's scores
to the rating scale. Here they are fitted on the data that they complete, and nothing is clipped.
"""

from typing import Any

import pandas as pd
from lassonet_tables import MODELS
from matplotlib.figure import Figure
from study import Study, load

from adaerror_surprise.cold_start import ItemSelector, LassoNet
from adaerror_surprise.model_selection import train_validation_test_split

N_ITEMS = 1243


def path(data: str, seed: int, epochs: int, method: str, hidden: int) -> dict[str, Any]:
    train = train_validation_test_split(load(data), random_state=seed)[0]
    model = MODELS[method].set_params(n_epochs=min(MODELS[method].n_epochs, epochs))
    network = LassoNet(hidden_layer_sizes=(hidden,), validation_fraction=0.25)
    network.set_params(max_iter=(min(epochs, 1000), min(epochs, 100)))
    settings = {"estimator": model, "lassonet": network, "random_state": seed}
    selector = ItemSelector(1, "completed", candidates=N_ITEMS, **settings).fit(train)
    network = selector.lassonet_
    popular = [selector.candidates_[n] for n in network.ranking_ if n < 100]
    return {"path": network.path_, "importances": network.feature_importances_, "last": popular[:5]}


if __name__ == "__main__":
    study = Study(__doc__)
    cases = [{"method": m, "hidden": hidden} for m in ("BPR", "BiVAECF") for hidden in (100, 500)]
    runs = study.run(path, cases, splits=1)
    figure = Figure((9, 3.4), layout="constrained")
    paths, importances = figure.subplots(1, 2)
    for run in runs.itertuples():
        label = f"{run.method}, {run.hidden} hidden units"
        paths.plot(run.path["n_features"], run.path["valid_loss"], label=label)
        importances.plot(sorted(run.importances, reverse=True))
    paths.set(xlabel="Items left", ylabel="Held-out squared error")
    paths.legend(fontsize="small")
    importances.set(xlabel="Items, by importance", ylabel="λ at which it leaves", yscale="log")
    study.save("LassoNet figures", figure)
    last = pd.DataFrame(runs["last"].tolist(), pd.MultiIndex.from_frame(runs[["method", "hidden"]]))
    study.report("Last of the 100 most rated", last)
