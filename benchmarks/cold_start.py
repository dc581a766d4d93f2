"""Which questions help new users, how stable the lists are, and what LassoNet's M changes."""

import itertools
from functools import partial

import numpy as np
import pandas as pd

from adaerror_surprise.cold_start import ItemSelector, LassoNet, question_curve

from .common import available, header, in_parallel, load, row

CANDIDATES = 200


def selector(method: str, hierarchy: float = 10, seed: int | None = None) -> ItemSelector:
    network = LassoNet(M=hierarchy, path_multiplier=1.05)
    return ItemSelector(10, method, candidates=CANDIDATES, lassonet=network, random_state=seed)


def show_curve(name: str, selectors: dict[str, ItemSelector], n_draws: int) -> None:
    one_draw = partial(question_curve, load(name), selectors, (0, 5, 10, 20), n_draws=1)
    curves = in_parallel(lambda seed: one_draw(random_state=seed), range(n_draws))
    header(f"{name}, by questions", *["0", "5", "10", "20"])
    for label, qualities in pd.DataFrame(curves.mean(axis=0), columns=list(selectors)).items():
        row(label, *qualities)


def resampled_list(method: str, hierarchy: float, seed: int) -> list[str]:
    data = load("ml-100k")
    kept = np.random.default_rng(seed).random(data.n_users) < 0.8
    return selector(method, hierarchy, seed).fit(data.take(kept[data.user_codes])).items_


def main() -> None:
    header("Data", "Questions", "Default", "Most popular", "Gain")
    for name, count in itertools.product(available(["ml-1m", "ml-100k", "lastfm"]), (10, 20)):
        ours, popular = question_curve(load(name), n_questions=[count], random_state=0).loc[count]
        row(name, count, ours, popular, f"{ours / popular - 1:+.1%}")

    methods = ("greedy", "popular", "lassonet", "completed")
    show_curve("ml-1m", {method: selector(method) for method in methods}, 2)
    show_curve("ml-100k", {method: selector(method) for method in (*methods, "imputed")}, 4)
    variants = list(itertools.product(methods[2:], (0, 1, 10, 100)))
    show_curve("ml-100k", {f"{method}, M={m}": selector(method, m) for method, m in variants}, 4)

    header("Method", "M", "Of 10 items, shared by two samples of 80% of ml-100k's users")
    for method, hierarchy in [("greedy", ""), ("popular", ""), *variants]:
        lists = in_parallel(partial(resampled_list, method, hierarchy), range(4))
        shared = [len({*one} & {*two}) for one, two in itertools.combinations(lists, 2)]
        row(method, hierarchy, f"{np.mean(shared):.1f}")
