"""AdaError, Table 1: the RMSE of Algorithm 1 and of seven other methods, at our defaults."""

import pandas as pd
from study import Study, split

from adaerror_surprise import AdaErrorSVD, baselines
from adaerror_surprise.metrics import evaluate

PUBLISHED = {
    "BPMF": (0.8197, 0.8421),
    "DFC": (0.8067, 0.8453),
    "LLORMA": (0.7855, 0.8275),
    "GSMF": (0.8012, 0.8420),
    "WEMAREC": (0.7775, 0.8143),
    "SMA": (0.7682, 0.8036),
    "ERMMA": (0.7670, 0.8018),
    "Algorithm 1": (0.7644, 0.7980),
    "AdaErrorSVD": (None, None),
}


def score(data: str, seed: int, epochs: int, method: str) -> dict[str, float]:
    ours = {"Algorithm 1": AdaErrorSVD.paper, "AdaErrorSVD": AdaErrorSVD}
    model = (ours.get(method) or getattr(baselines, method))(random_state=seed)
    model.n_epochs = model.n_epochs and min(model.n_epochs, epochs)
    train, test = split(data, seed)
    return evaluate(model.fit(train), test, "rmse")


if __name__ == "__main__":
    study = Study(__doc__)
    scores = study.run(score, [{"method": method} for method in PUBLISHED])
    table = pd.DataFrame(PUBLISHED, ["published, ML-10M", "published, Netflix"], dtype=float).T
    study.report("Table 1", table.assign(ours=scores.groupby("method")["rmse"].mean()))
