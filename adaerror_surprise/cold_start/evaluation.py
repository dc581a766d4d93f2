"""How good new users' lists are after each number of questions."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..checks import Seed, check_count, check_number, generator_from
from ..data import Log, Ratings, as_ratings
from ..scoring.catalogue import Catalogue
from ..scoring.measures import Standings, ndcg
from ..scoring.ranks import rank_pairs
from ..scoring.scorers import RowScorer
from ..threads import Threads, thread_count
from .answers import Answers
from .selector import ItemSelector


def question_curve(
    data: Any,
    selectors: Mapping[str, ItemSelector] | Iterable[str] = ("greedy", "popular"),
    n_questions: Iterable[int] = (0, 5, 10, 15, 20),
    *,
    n: int = 10,
    n_draws: int = 5,
    test_size: float = 1 / 6,
    threshold: float | None = None,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Return the mean NDCG@n of held-out users, by number of questions and by selector.

    `selectors` are methods' names, or unfitted selectors by label. Each draw holds out a share of
    the users. They answer with the rating that they really gave, and otherwise "not seen". Their
    targets are the items that they liked, by `threshold` as in `ItemSelector`. An item that any
    selector asks about is neither a target nor listed, so all the figures of one call compare, and
    those of different calls do not.
    """
    if not isinstance(selectors, Mapping):
        methods = [selectors] if isinstance(selectors, str) else selectors
        selectors = {method: ItemSelector(method=method) for method in methods}
    counts = list(n_questions)
    for name, value, least in (
        ("n", n, 1),
        ("n_draws", n_draws, 1),
        *(("n_questions", c, 0) for c in counts),
    ):
        check_count(name, value, least)
    check_number("test_size", test_size, 1e-9, 0.9)
    if not (selectors and counts):
        raise ValueError("Give at least one selector and one number of questions.")
    data, rng, draws = as_ratings(data).merged(), generator_from(random_state), []
    for _ in range(n_draws):
        is_new = (rng.permutation(data.n_users) < test_size * data.n_users).take(data.user_codes)
        train, test, seed = data.take(~is_new), data.take(is_new), int(rng.integers(2**31))
        shared = {"n_items": max(*counts, 1), "threshold": threshold, "random_state": seed}
        fitted = [clone(each).set_params(**shared).fit(train) for each in selectors.values()]
        draws.append(_measure(fitted, test, counts, n))
    index = pd.Index(counts, name="questions")
    return pd.DataFrame(np.mean(draws, axis=0), index, list(selectors))


def _measure(selectors: list[ItemSelector], test: Ratings, counts: list[int], n: int) -> np.ndarray:
    train, scale = selectors[0]._data, selectors[0]._scale
    excluded = np.concatenate([selector._asked[: max(counts)] for selector in selectors])
    items = test.codes_in(train)[1]
    is_target, known = (test.values >= scale.threshold) & ~np.isin(items, excluded), items >= 0
    users, rows, n_targets = np.unique(
        test.user_codes[is_target], return_inverse=True, return_counts=True
    )
    if not (is_target & known).any():
        raise ValueError("No held-out user likes an item that is known and not asked about.")
    rows, targets = rows[known[is_target]].astype(np.int32), items[is_target & known]
    theirs = Ratings(
        test.users, train.items, Log(test.user_codes[known], items[known], test.values[known])
    )
    answers = Answers(theirs, scale)
    # Nobody counts as cold, since having seen nothing is an answer.
    catalogue = replace(Catalogue.of(theirs), is_cold=np.zeros(test.n_users + 1, bool))

    def quality(selector: ItemSelector, count: int) -> float:
        asked = selector._asked[:count]
        features, (weights, levels) = answers.features(asked), selector._answers.regression(asked)
        levels[excluded] = -np.inf
        scorer = RowScorer(lambda block: features[block].toarray() @ weights + levels)
        ranks, _ = rank_pairs(catalogue, scorer, users, rows, targets, threads, include_seen=True)
        return float(ndcg(Standings(rows, ranks, n_targets), n).mean())

    with Threads(thread_count(None)) as threads:
        return np.array([[quality(each, count) for each in selectors] for count in counts])
