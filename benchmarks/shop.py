"""What rules and explanations cost, whether explanations are true, and lists through an index."""

from functools import partial

import numpy as np

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN

from .common import available, duration, header, load, row, seconds

N_USERS = 200  # Of those whose single lists are timed or explained.


def for_each(job, arguments):
    return lambda: [job(*each) for each in arguments]


def costs(name: str, model: AdaErrorSVD | AdaErrorTopN) -> None:
    rng, users, items = np.random.default_rng(0), model.data_.users.ids, model.data_.items.ids
    markets = [items[rng.random(len(items)) < 0.6] for _ in range(5)]
    groups = {
        "groups": dict(zip(items, rng.zipf(1.5, len(items)) % 50, strict=True)),
        "per_group": 2,
    }
    stock = {"candidates": {user: markets[n % 5] for n, user in enumerate(users.tolist())}}
    blocked = {"exclude": {user: rng.choice(items, 20).tolist() for user in users.tolist()}}
    batches = [{}, groups, stock, blocked, groups | stock | blocked]
    plain, *ruled = seconds(
        *(partial(model.recommend_many, **rules) for rules in batches), repeats=5
    )

    some = [(user,) for user in users[:N_USERS].tolist()]
    prepared = model.prepare_filter(rng.permutation(items)[: int(0.98 * len(items))].tolist())
    one, filtered, explained = seconds(
        for_each(model.recommend, some),
        for_each(partial(model.recommend, candidates=prepared), some),
        for_each(model.explain, [(user, model.recommend(user, 1)[0][0]) for (user,) in some]),
        repeats=9,
    )
    ratios = (
        [f"{time / plain:.2f}" for time in ruled],
        [f"{t / one:.2f}" for t in (filtered, explained)],
    )
    row(
        name,
        f"`{type(model).__name__}`",
        duration(plain),
        *ratios[0],
        duration(one / N_USERS),
        *ratios[1],
    )


def removals(name: str, model: AdaErrorSVD | AdaErrorTopN) -> None:
    """Score a user's first item from their history: whole, and without one item of it."""
    rng, drops = np.random.default_rng(0), []
    log = model.data_.to_frame()
    histories = (
        log.sort_values("timestamp", kind="stable") if "timestamp" in log else log
    ).groupby("user")
    for user in rng.choice(model.data_.users.ids, N_USERS, replace=False):
        events = histories.get_group(user).iloc[:, 1:3].itertuples(index=False, name=None)
        events, item = list(events), model.recommend(user, 1)[0][0]
        named = model.explain(user, item)["item"].dropna()
        if len(own := list(dict(events))) > 5 and len(named):
            rests = (
                [e for e in events if e[0] != gone]
                for gone in (None, named.iloc[0], own[rng.integers(len(own))])
            )
            whole, *less = (
                model.recommend_for(r, candidates=[item], basket=False)[0][1] for r in rests
            )
            drops.append(1 - np.array(less) / whole)
    row(name, f"`{type(model).__name__}`", *(f"{drop:.1%}" for drop in np.mean(drops, axis=0)))


def through_an_index(model: AdaErrorSVD | AdaErrorTopN, by: str | None) -> None:
    import faiss

    users, items = model.vectors(for_lists=by is None)
    index = faiss.IndexHNSWFlat(items.shape[1], 32, faiss.METRIC_INNER_PRODUCT)
    index.add(items.to_numpy())
    exact, kept = model.recommend_many(by=by), []
    for n in (100, 300, 500):
        index.hnsw.efSearch = n
        found = items.index.to_numpy()[index.search(users.to_numpy(), n)[1]]
        lists = model.recommend_many(candidates=dict(zip(users.index, found, strict=True)), by=by)
        kept.append(f"{len(lists.merge(exact, on=['user', 'item'])) / len(exact):.1%}")
    row(f"`{type(model).__name__}`", by or "default", *kept)


def main() -> None:
    kinds = [("ml-1m", AdaErrorSVD), ("ml-1m", AdaErrorTopN)]
    kinds += [(name, AdaErrorTopN) for name in available(["online-retail", "gowalla"])]
    models = [(name, kind(random_state=0).fit(load(name))) for name, kind in kinds]
    header(
        "Data",
        "Model",
        "All lists",
        "Groups",
        "Stock",
        "Exclusions",
        "All three",
        "One list",
        "A prepared filter",
        "`explain`",
    )
    for name, model in models:
        costs(name, model)
    header("Data", "Model", "Without the item named first", "Without a random one")
    for name, model in models:
        removals(name, model)
    header("Model", "Order", "100 retrieved", "300", "500")
    for (_, model), by in zip([models[0], *models], ("rating", None, None), strict=False):
        through_an_index(model, by)
