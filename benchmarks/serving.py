"""New users, updates, loading and the noise report, on ML-1M."""

import copy
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import surprise
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import adaerror_surprise
from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings
from adaerror_surprise.metrics import evaluate, ndcg_at

from .als import fit_als, positives
from .common import header, load, race, row, split
from .topn_speed import ALS


def by_user(data: Ratings) -> dict[str, dict[str, float]]:
    histories: dict[str, dict[str, float]] = {}
    for user, item, rating in data:
        histories.setdefault(user, {})[item] = rating
    return histories


def fold_in(train: Ratings, test: Ratings) -> None:
    newcomers = np.random.default_rng(0).choice(train.users.ids, 500, replace=False)
    is_new = np.isin(train.user_codes, train.users.codes(newcomers))
    others, histories = train.take(~is_new), by_user(train.take(is_new))
    users, items = test.codes_in(others)
    theirs = test.take((users < 0) & (items >= 0))

    model, errors = AdaErrorSVD(random_state=0).fit(others), []
    for user, truths in by_user(theirs).items():
        listed = model.recommend_for(histories[user], len(truths), candidates=truths, by="rating")
        errors += [np.clip(score, 1, 5) - truths[item] for item, score in listed]
    trained = evaluate(AdaErrorSVD(random_state=0).fit(train), theirs, "rmse")["rmse"]
    row("500 new users, RMSE", np.mean(np.square(errors)) ** 0.5, trained)

    model, gains, discounts = (
        AdaErrorTopN(random_state=0).fit(others),
        [],
        1 / np.log2(np.arange(2, 12)),
    )
    for user, truths in by_user(theirs).items():
        hits = [item in truths for item, _ in model.recommend_for(list(histories[user]))]
        gains.append(discounts @ hits / discounts[: len(truths)].sum())
    row(
        "500 new users, NDCG@10",
        np.mean(gains),
        ndcg_at(AdaErrorTopN(random_state=0).fit(train), theirs),
    )


def noise(data: Ratings) -> None:
    rng = np.random.default_rng(0)
    moved, values = rng.random(len(data)) < 0.05, data.values.copy()
    far_enough = np.abs(np.arange(1, 6) - values[moved, None]) >= 2
    values[moved] = 1 + (rng.random(far_enough.shape) * far_enough).argmax(axis=1)
    frame = data.with_values(values).to_frame().assign(moved=moved)
    model = AdaErrorSVD(random_state=0).fit(frame)
    frame = frame.merge(model.noise_report())
    residuals = np.abs(frame["rating"] - model.predict_many(frame["user"], frame["item"]))
    report, residual = (roc_auc_score(frame["moved"], x) for x in (frame["noise"], residuals))
    print(f"\nAUC for moved ratings: {report:.4f} by the report, {residual:.4f} by the residual.")


def main() -> None:
    train, test = split(load("ml-1m"), 0)
    late = np.random.default_rng(0).random(len(train)) < 0.01
    early, new = train.take(~late), train.take(late)
    models = [make(random_state=0).fit(early) for make in (AdaErrorSVD, AdaErrorTopN)]

    header("Accuracy", "Without a refit", "With one")
    fold_in(train, test)
    for model, measure in zip(models, ("rmse", "ndcg@10"), strict=True):
        both = copy.copy(model).partial_fit(new), copy.copy(model).fit(train)
        row(
            f"1% new ratings, {measure.upper()}",
            *(evaluate(m, test, measure)[measure] for m in both),
        )

    threadpool_limits(1, "blas")  # The peer is many times slower without this.
    header("Job", "Ours", "Peer", "Ratio")
    matrix, history = positives(train), dict.fromkeys(train.items.ids[:500:10], 4.0)
    peer = fit_als(matrix, **ALS)
    seen = type(matrix)(
        (np.ones(50, np.float32), np.arange(0, 500, 10), [0, 50]), (1, train.n_items)
    )
    for model in models:
        name = type(model).__name__
        race(
            f"`{name}.recommend_for`, 50 ratings, 1,000 times",
            lambda model=model: [model.recommend_for(history) for _ in range(1000)],
            "ALS",
            lambda: [peer.recommend(0, seen, recalculate_user=True) for _ in range(1000)],
        )
        update, refit = lambda m=model: copy.copy(m).partial_fit(new), copy.copy(model).fit
        race(f"`{name}.partial_fit`, 1% new", update, "refit", partial(refit, train))
    with tempfile.TemporaryDirectory() as folder:
        models[0].save(ours := Path(folder, "ours"))
        svd = surprise.SVD(n_epochs=1).fit(early.to_dataset().build_full_trainset())
        surprise.dump.dump(theirs := Path(folder, "theirs"), algo=svd)
        race(
            "`load`",
            partial(adaerror_surprise.load, ours),
            "`dump.load`",
            partial(surprise.dump.load, theirs),
        )
    noise(load("ml-1m"))
