"""The LassoNet study, Tables 1 and 2, under the protocol of the notebook that made them.

That is one random 75/10/15 split. Ratings of 4 or more are relevant, and lists may hold items that
the user has already rated.
"""

import math
from typing import Any

import numpy as np
from study import Study, load

from adaerror_surprise import Ratings
from adaerror_surprise.baselines import BPR, RSVD, BiVAECF, ItemKNN
from adaerror_surprise.metrics import evaluate

MODELS = {
    "BiVAECF": BiVAECF(30, 400, 0.0025329, batch_size=64, anneal=False),
    "ItemKNN": ItemKNN(20, similarity="cosine", ties="lowest"),
    "MF": RSVD(150, 20, True, init_std_dev=0.01, lr_all=0.0083717, reg_all=0.02, shuffle=False),
    "BPR": BPR(120, 100, 0.009891, 0.01),
}
MEASURES = ["map", "ndcg@10", "precision@10", "recall@10"]


def auc(model: Any, scores: np.ndarray, test: Ratings, others: list[Ratings]) -> float:
    """The negatives are all the items that the user did not like in any of these parts."""

    def liked(part: Ratings) -> np.ndarray:
        cells, (users, items) = np.zeros(scores.shape, bool), part.codes_in(model.data_)
        rows = (part.values >= 4) & (users >= 0) & (items >= 0)
        cells[users[rows], items[rows]] = True
        return cells

    positives, negatives = liked(test), ~np.any([liked(part) for part in (test, *others)], axis=0)
    per_user = zip(scores, positives, negatives, strict=True)
    return np.mean([np.mean(s[p, None] > s[n]) for s, p, n in per_user if p.any() and n.any()])


def score(data: str, seed: int, epochs: int, method: str) -> list[dict[str, Any]]:
    ratings, model = load(data), MODELS[method].set_params(random_state=seed)
    rows = np.random.RandomState(1066).permutation(len(ratings))
    n_test, n_valid = (math.ceil(share * len(rows)) for share in (0.15, 0.1))
    train, valid, test = map(ratings.take, np.split(rows, [-n_test - n_valid, -n_test]))
    if hasattr(model, "n_epochs"):
        model.n_epochs = min(model.n_epochs, epochs)
    listed = model.fit(train).recommend_many(n=train.n_items, include_seen=True)
    scores = np.empty(train.shape, np.float32)
    scores[train.users.codes(listed["user"]), train.items.codes(listed["item"])] = listed["score"]
    protocol = {"threshold": 4, "include_seen": True, "drop_unknown": True}
    return [
        {"table": table, "auc": auc(model, scores, part, [train, valid])}
        | evaluate(model, part, MEASURES, **protocol)
        for table, part in (("1, validation", valid), ("2, test", test))
    ]


if __name__ == "__main__":
    study = Study(__doc__)
    scores = study.run(score, [{"method": method} for method in MODELS], splits=1)
    study.report("LassoNet tables", scores.groupby(["table", "method"])[["auc", *MEASURES]].mean())
