"""AdaError, Tables 2 and 3: precision and NDCG of Algorithm 2 and of five other methods."""

from functools import partial

from study import Study, split

from adaerror_surprise import AdaErrorTopN
from adaerror_surprise.baselines import BPR, SLIM, WRMF, AoBPR
from adaerror_surprise.metrics import evaluate

MEASURES = [f"{kind}@{n}" for kind in ("precision", "ndcg") for n in (1, 5, 10, 20)]
UNWEIGHTED = {"loss": "squared", "negative_weight": 1, "optimizer": "sgd", "lr_all": 0.01}
METHODS = {
    "RSVD": partial(AdaErrorTopN.paper, n_epochs=30, reg_all=None, **UNWEIGHTED),
    "WRMF": WRMF,
    "BPR": BPR,
    "SLIM": SLIM,
    "AoBPR": AoBPR,
    "Algorithm 2": AdaErrorTopN.paper,
    "Algorithm 2, μ by size": partial(AdaErrorTopN.paper, reg_all=None),
    "Algorithm 2, our λ and μ": partial(AdaErrorTopN, 100, 100, all_cells=True, loss="exponential"),
    "AdaErrorTopN": AdaErrorTopN,
}


def score(data: str, seed: int, epochs: int, method: str) -> dict[str, float]:
    model = METHODS[method](random_state=seed)
    if getattr(model, "n_epochs", None):
        model.n_epochs = min(model.n_epochs, epochs)
    train, test = split(data, seed)
    return evaluate(model.fit(train), test, MEASURES, ndcg_ideal="all")


if __name__ == "__main__":
    study = Study(__doc__)
    scores = study.run(score, [{"method": method} for method in METHODS])
    study.report("Tables 2 and 3", scores.groupby("method", sort=False)[MEASURES].mean())
