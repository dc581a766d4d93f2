"""Basket completion: from a few items of a later basket, list the rest of it."""

import numpy as np
import pandas as pd
import scipy

from adaerror_surprise import AdaErrorTopN, Ratings

from .by_time import SHOPS, cut_at, times_of
from .common import available, header, load, row

N_BASKETS, LENGTH = 3_000, 10
DISCOUNTS = 1 / np.log2(np.arange(2, LENGTH + 2))


def baskets_of(data: Ratings) -> list[np.ndarray]:
    """Return the distinct items that a user bought at one time."""
    log = data.log
    frame = pd.DataFrame({"user": log.user_codes, "time": times_of(data), "item": log.item_codes})
    groups = frame[log.values > 0].drop_duplicates().groupby(["user", "time"])["item"]
    return [data.items.ids[items] for items in groups.agg(list)]


def tasks(test: Ratings, train: Ratings, size: int) -> list[tuple[list, set]]:
    """Show so many known items of each basket that has more. The rest count, known or not."""
    rng, found = np.random.default_rng(size), []
    baskets = baskets_of(test)
    for n in rng.permutation(len(baskets)):
        items = rng.permutation(baskets[n])
        shown = items[train.items.codes(items) >= 0][:size].tolist()
        if len(shown) == size < len(items):
            found.append((shown, set(items.tolist()) - set(shown)))
        if len(found) == N_BASKETS:
            break
    return found


def rules(train: Ratings) -> dict:
    """Co-occurrence counts the shared baskets: as they are, as a share, or as a cosine."""
    baskets = [train.items.codes(items) for items in baskets_of(train)]
    indptr, codes = np.cumsum([0, *map(len, baskets)]), np.concatenate(baskets)
    matrix = scipy.sparse.csr_array(
        (np.ones(len(codes)), codes, indptr), (len(baskets), train.n_items)
    )
    counts, by_item = matrix.sum(axis=0).clip(1), matrix.T.tocsr()

    def rule(given_power: float | None, listed_power: float = 0):
        def listed(shown: list) -> list:
            given, scores = train.items.codes(shown), 1e-9 * counts
            if given_power is not None:
                together = counts[given] ** -given_power @ (by_item[given] @ matrix)
                scores += together * counts**-listed_power
            scores[given] = -1
            best = np.argpartition(-scores, LENGTH)[:LENGTH]
            return train.items.ids[best[np.argsort(-scores[best])]].tolist()

        return listed

    return {
        "Popularity": rule(None),
        "Counts": rule(0),
        "Shares": rule(1),
        "Cosine": rule(0.5, 0.5),
    }


def ndcg(lister, some: list[tuple[list, set]]) -> float:
    gains = (
        sum(d for d, item in zip(DISCOUNTS, lister(shown), strict=False) if item in rest)
        / DISCOUNTS[: len(rest)].sum()
        for shown, rest in some
    )
    return float(np.mean(list(gains)))


def ours(model: AdaErrorTopN, **options):
    return lambda shown: [item for item, _ in model.recommend_for(shown, LENGTH, **options)]


def main() -> None:
    names = "`AdaErrorTopN`", "By lift", "As a history", "Popularity", "Counts", "Shares", "Cosine"
    header("Data", "Items shown", *names)
    for name in available(SHOPS):
        train, test = cut_at(load(name), 0.9)
        model = AdaErrorTopN(random_state=0).fit(train)
        listers = (
            ours(model),
            ours(model, by="lift"),
            ours(model, basket=False),
            *rules(train).values(),
        )
        for size in (1, 2, 5):
            some = tasks(test, train, size)
            row(name, size, *(ndcg(lister, some) for lister in listers))
