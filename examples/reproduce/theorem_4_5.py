"""AdaError, Theorem 4.5: whether 1 / √(E + ε), averaged over the epochs, is at most 1 − β / λ."""

import numpy as np
from study import Study, split

from adaerror_surprise import AdaErrorSVD, Ratings


def condition(data: str, seed: int, epochs: int) -> list[dict[str, float]]:
    train = split(data, seed)[0]
    totals, records = np.zeros(len(train)), []

    def watch(model: AdaErrorSVD, record: dict[str, int]) -> None:
        report = model.noise_report()
        noise = report["noise"].to_numpy()[
            np.argsort(report["user"] * train.n_items + report["item"])
        ]
        totals[:] += (noise + model.ada_epsilon) ** -0.5
        means, bound = totals / record["epoch"], 1 - model.ada_beta / model.ada_lambda
        measures = {"share": np.mean(means <= bound), "mean": means.mean(), "bound": bound}
        records.append({"epoch": record["epoch"], **measures})

    model = AdaErrorSVD.paper(n_factors=100, n_epochs=epochs, callback=watch, random_state=seed)
    model.fit(Ratings.from_arrays(train.user_codes, train.item_codes, train.values))
    return records


if __name__ == "__main__":
    study = Study(__doc__)
    table = study.run(condition, [{}], splits=1).set_index("epoch")
    panels = {
        "Mean over the ratings": table[["mean", "bound"]],
        "Ratings that meet it": table[["share"]],
    }
    study.plot("Theorem 4.5", panels)
