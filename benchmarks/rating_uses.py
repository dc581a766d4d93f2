"""What a rating model does beyond a timeless estimate: lists, time, and how sure it is."""

from functools import partial
from pathlib import Path

import numpy as np
from surprise import get_dataset_dir

from adaerror_surprise import AdaErrorSVD, AdaErrorTopN, Ratings
from adaerror_surprise.baselines import BPMF, Popular, Trending
from adaerror_surprise.metrics import evaluate, ndcg_at

from .by_time import FILMS, cut_at, without_times
from .common import available, duration, header, load, row, seconds, split, timed

LIKED = {"ml-100k": 4, "movietweetings": 8, "filmtrust": 3.5, "ml-1m": 4}
LIKED |= {"ml-latest-small": 4, "insteval": 4}
SEEDS = range(3)


def liked_ndcgs(name: str, train: Ratings, test: Ratings, **options: bool) -> list:
    ndcg, liked = partial(ndcg_at, test=test, threshold=LIKED[name], **options), LIKED[name]
    ours = AdaErrorSVD(random_state=0).fit(train)
    peers = Popular(threshold=liked), AdaErrorTopN(threshold=liked, random_state=0)
    trend = "" if train.is_random_part else ndcg(Trending(threshold=liked).fit(train))
    return [ndcg(ours), ndcg(ours, by="rating"), *(ndcg(peer.fit(train)) for peer in peers), trend]


def lists(names: list[str]) -> None:
    header(
        "Data", "Split", "Default", '`by="rating"`', "Popularity", "`AdaErrorTopN`", "`Trending`"
    )
    for name in names:
        scores = [liked_ndcgs(name, *split(load(name), seed), drop_unknown=True) for seed in SEEDS]
        row(name, "Random", *np.mean([own[:-1] for own in scores], axis=0), "")
        if name in FILMS:
            row(name, "The log's last tenth", *liked_ndcgs(name, *cut_at(load(name), 0.9)))


def last_tenths(data: Ratings) -> tuple[Ratings, Ratings]:
    """Hold out a tenth of each user's ratings, rounded up, but never their first."""
    times = data.to_frame().groupby("user")["timestamp"]
    places, counts = times.rank(method="first"), times.transform("size")
    is_late = ((counts - places < counts / 10) & (places > 1)).to_numpy()
    return data.take(~is_late), data.take(is_late)


def with_times(names: list[str]) -> None:
    header("Data", "Split", "No times", "With times", "Fit with times / without")
    folder = Path(get_dataset_dir(), "ml-100k/ml-100k")
    for name in names:
        data = load(name)
        splits = {
            "Random": split(data, 0),
            "Each user's last tenth": last_tenths(data),
            "The log's last tenth": cut_at(data, 0.9),
        }
        if name == "ml-100k":
            splits["u1"] = tuple(
                Ratings.from_file(folder / f"u1.{end}") for end in ("base", "test")
            )
        for label, (train, test) in splits.items():
            models = [AdaErrorSVD(random_state=seed).fit(train) for seed in SEEDS]
            errors = [
                np.mean([evaluate(model, rows, "rmse")["rmse"] for model in models])
                for rows in (without_times(test), test)
            ]
            fits = seconds(
                *(partial(models[0].fit, d) for d in (train, without_times(train))), repeats=7
            )
            row(name, label, *errors, f"{fits[0] / fits[1]:.2f}")


def intervals(names: list[str]) -> None:
    header("Data", "Covered", "By thirds of users", "Log score", "`BPMF`'s coverage", "Its score")
    for name in names:
        train, test = split(load(name), 0)
        users, items = test.users.ids[test.user_codes], test.items.ids[test.item_codes]
        counts = np.bincount(train.user_codes)
        activity = np.append(counts, 0)[train.users.codes(users)]
        thirds = np.searchsorted(np.quantile(counts, [1 / 3, 2 / 3]), activity)
        cells: list[object] = []
        for model in (AdaErrorSVD(random_state=0), BPMF(random_state=0)):
            deviations = model.fit(train).predict_std(users, items)
            sizes = np.abs(model.predict_many(users, items) - test.values) / deviations
            is_covered = sizes < 1.645
            cells.append(f"{is_covered.mean():.1%}")
            if isinstance(model, AdaErrorSVD):
                cells.append(
                    ", ".join(f"{is_covered[thirds == n].mean():.1%}" for n in set(thirds))
                )
            cells.append(np.mean(sizes**2 / 2 + np.log(deviations * (2 * np.pi) ** 0.5)))
        row(name, *cells)


def list_times() -> None:
    header("MovieLens 1M", "Default", '`by="rating"`')
    model = AdaErrorSVD(random_state=0).fit(load("ml-1m"))
    user, history = model.data_.users.ids[0], dict.fromkeys(model.data_.items.ids[:50], 4)
    row("The first list", duration(timed(partial(model.recommend, user))[1]), "")
    for label, job, repeats in (
        ("One list", partial(model.recommend, user), 999),
        ("`recommend_for`, 50 ratings", partial(model.recommend_for, history), 999),
        ("Lists for all", model.recommend_many, 3),
    ):
        row(label, *map(duration, seconds(job, partial(job, by="rating"), repeats=repeats)))


def main() -> None:
    names = available(LIKED)
    lists(names)
    with_times([name for name in names if name in FILMS])
    intervals([*names, "bfi"])
    list_times()
