"""The top-N model beside the simple rules, on the period that follows training."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from adaerror_surprise import AdaErrorTopN, Ratings
from adaerror_surprise.baselines import BuyAgain, Popular, Trending
from adaerror_surprise.data.times import as_numbers
from adaerror_surprise.learners.top_n.settings import SIGNALS
from adaerror_surprise.metrics import ndcg_at

from .common import available, header, load, row, seconds

SHOPS = ("online-retail", "complete-journey")
FILMS = ("movietweetings", "ml-100k", "ml-latest-small")
OTHER_CUTS = (0.53, 0.63, 0.73, 0.83)  # No constant was chosen at these.
OURS = {
    "Default": "auto",
    **{
        f"No {name}": [s for s in SIGNALS if s != name] for name in ("trend", "sequence", "repeats")
    },
    "No factors": SIGNALS[1:],
}
DAY = 86_400


def times_of(data: Ratings) -> np.ndarray:
    return as_numbers(data.log.timestamps)


def without_times(data: Ratings) -> Ratings:
    return replace(data, log=replace(data.log, timestamps=None))


def cut_at(data: Ratings, share: float) -> tuple[Ratings, Ratings]:
    """Return the events before that share of the log, and the next tenth."""
    times = times_of(data)
    cut, end = np.quantile(times, [share, min(share + 0.1, 1)], method="higher")
    return data.take_events(times < cut), data.take_events((cut <= times) & (times <= end))


def best_rule(train: Ratings, test: Ratings, repeats: bool) -> float:
    """Choose in hindsight: popularity, or a trend or a habit at one of five half-lives."""
    times = times_of(train)
    spans = np.maximum(times.max() - np.quantile(times, [0.995, 0.98, 0.92, 0.7, 0]), 1)
    kinds = (Trending, BuyAgain) if repeats else (Trending,)
    rules = [Popular(), *(kind(half_life=f"{span:.0f}s") for kind in kinds for span in spans)]
    return max(ndcg_at(rule.fit(train), test, include_seen=repeats) for rule in rules)


def targets(name: str) -> dict[str, bool]:
    return {"new items": False} | ({"with repeats": True} if name in SHOPS else {})


def last_tenth(names: list[str]) -> None:
    header("Data", "Targets", "Best rule", *OURS, "No times")
    for name in names:
        train, test = cut_at(load(name), 0.9)
        models = [AdaErrorTopN(signals=s, random_state=0).fit(train) for s in OURS.values()]
        models.append(AdaErrorTopN(random_state=0).fit(without_times(train)))
        for label, repeats in targets(name).items():
            scores = (ndcg_at(model, test, include_seen=repeats) for model in models)
            row(name, label, best_rule(train, test, repeats), *scores)


def other_cuts(names: list[str]) -> None:
    header("Ours / best rule", "Targets", *(f"{cut:.0%}" for cut in OTHER_CUTS))
    for name in names:
        ratios: dict[str, list[str]] = {label: [] for label in targets(name)}
        for cut in OTHER_CUTS:
            train, test = cut_at(load(name), cut)
            model = AdaErrorTopN(random_state=0).fit(train)
            for label, repeats in targets(name).items():
                ratio = ndcg_at(model, test, include_seen=repeats) / best_rule(train, test, repeats)
                ratios[label].append(f"{ratio:.2f}")
        for label, own in ratios.items():
            row(name, label, *own)


def daily_updates(names: list[str]) -> None:
    """For a week from the 90% mark, take in a day and list for the next."""
    header("Data", "Targets", "Daily `partial_fit`", "Daily refit", "Fit with times / without")
    for name in names:
        data, times = load(name), times_of(load(name))
        days, scores, n_users = (times - np.quantile(times, 0.9)) // DAY, [], []
        model = AdaErrorTopN(random_state=0).fit(data.take_events(days < 0))
        active = np.unique(days[days >= 0])
        for day, following in pairwise(active[:8]):
            model.partial_fit(data.take_events(days == day))
            refit = AdaErrorTopN(random_state=0).fit(data.take_events(days <= day))
            test, both = data.take_events(days == following), targets(name).values()
            n_users.append(test.n_users)  # A holiday may have only two.
            scores.append(
                [[ndcg_at(m, test, include_seen=r) for m in (model, refit)] for r in both]
            )
        plain = without_times(data)
        fits = seconds(
            *(partial(AdaErrorTopN(random_state=0).fit, d) for d in (data, plain)), repeats=1
        )
        for label, pair in zip(targets(name), np.average(scores, 0, n_users), strict=True):
            row(name, label, *pair, f"{fits[0]:.1f} s / {fits[1]:.1f} s")


def main() -> None:
    names = available([*FILMS, *SHOPS])
    last_tenth(names)
    other_cuts(names)
    daily_updates([name for name in names if name in ("movietweetings", *SHOPS)])
