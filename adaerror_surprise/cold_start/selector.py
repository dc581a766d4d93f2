"""Which items to ask a new user about, and what to recommend from the answers."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from ..baselines import BPR
from ..checks import Seed, check_count, generator_from, not_fitted
from ..data import as_ratings
from ..estimators.recommender import Recommender
from ..parameters import check_parameters, choice, count, number
from ..scoring.limits import select_best
from ..serving.arguments import check_on_scale, item_ids, read_history
from ..serving.lists import listed
from . import matrices
from .answers import Answers, Scale
from .greedy import choose_greedily
from .lassonet import LassoNet

METHODS = ("greedy", "popular", "lassonet", "completed", "imputed")
MOST_CANDIDATES = 5_000
_CANDIDATES, _LASSONET_USERS = 500, 5_000


@dataclass(eq=False, repr=False)
class ItemSelector(BaseEstimator):
    """Choose a few items to ask new users about, and recommend from their answers.

    Parameters
    ----------
    n_items : int
        At most 500.
    method : {"greedy", "popular", "lassonet", "completed", "imputed"}
        "greedy" adds the item whose answers best predict which others a user likes. "popular" takes
        the most rated. The rest rank items by `LassoNet`, on at most 5,000 users, and need the
        `neural` extra. "lassonet" predicts likes from real answers. "completed" reconstructs a
        model's scores, as in Armstrong (2021). "imputed" reconstructs the ratings, with gaps that
        start at the user's mean and are filled in again along the path.
    candidates : list of items, or int, optional
        The items that may be asked about, or a number of the most rated; by default 500, and at
        most 5,000.
    threshold : float, optional
        The least rating that counts as liking an item. By default it is the mean rating, and for
        events or counts anything above 0.
    estimator : one of our models, optional
        For "completed"; by default `BPR()`. A copy is fitted on the same data.
    lassonet : LassoNet, optional
        The settings for the last three methods.
    random_state

    Attributes
    ----------
    items_ : list
        The items to ask about, the most useful first.
    candidates_ : list
    lassonet_ : LassoNet or None
        The fitted path. Its features are `candidates_`.

    Examples
    --------
    >>> from adaerror_surprise import synthetic_ratings
    >>> selector = ItemSelector(n_items=3).fit(synthetic_ratings(5_000, 200, 100))
    >>> first, second, third = selector.items_
    >>> len(selector.recommend({first: 5, second: None, third: 2}, n=4))
    4
    """

    n_items: int = count(10, 1, _CANDIDATES)
    method: str = choice(*METHODS)
    _: KW_ONLY
    candidates: Iterable[Hashable] | int | None = None
    threshold: float | None = number(None, -1e30, 1e30)
    estimator: Any = None
    lassonet: LassoNet | None = None
    random_state: Seed = None

    def fit(self, data: Any) -> Self:
        """Learn from a Ratings, Trainset, Dataset, DataFrame or sparse matrix."""
        check_parameters(self)
        for name, kind in (("estimator", Recommender), ("lassonet", LassoNet)):
            if not isinstance(getattr(self, name), kind | None):
                raise ValueError(
                    f"{name} must be a model of this library, not {getattr(self, name)!r}."
                )
        data, rng = as_ratings(data).merged(), generator_from(self.random_state)
        if len(data) == 0:
            raise ValueError("The training set is empty: there are no ratings to learn from.")
        scale = Scale.of(data, self.threshold)
        answers, network = Answers(data, scale), None
        candidates = self._candidates(data, answers)
        if self.method == "popular":
            places = np.arange(self.n_items)
        elif self.method == "greedy":
            places = choose_greedily(answers, candidates, self.n_items)
        else:
            network = self._run_path(data, answers, candidates, rng)
            places = network.ranking_[: self.n_items]
        asked = candidates[places]
        self._regression = answers.regression(asked)
        self._data, self._scale, self._answers, self._asked = data, scale, answers, asked
        self.items_, self.candidates_ = (data.items.ids[c].tolist() for c in (asked, candidates))
        self.lassonet_ = network
        return self

    def _candidates(self, data: Any, answers: Answers) -> np.ndarray:
        """Return their codes, the most rated first."""
        codes = np.argsort(-answers.n_seen, kind="stable")
        if self.candidates is None:
            codes = codes[:_CANDIDATES]
        elif isinstance(self.candidates, Integral):
            check_count("candidates", self.candidates, 1)
            codes = codes[: int(self.candidates)]
        else:
            codes = codes[
                np.isin(codes, data.items.codes(item_ids("candidates", self.candidates, data)))
            ]
        if len(codes) < self.n_items:
            raise ValueError(
                f"n_items is {self.n_items}, but only {len(codes)} candidates are in the data."
            )
        if len(codes) > MOST_CANDIDATES:
            raise ValueError(
                f"There are {len(codes):,} candidates; the limit is {MOST_CANDIDATES:,}."
            )
        return codes

    def _run_path(
        self, data: Any, answers: Answers, candidates: np.ndarray, rng: np.random.Generator
    ) -> LassoNet:
        def seeded(model: Any) -> Any:
            return clone(model).set_params(
                **{"random_state": rng} if model.random_state is None else {}
            )

        network = seeded(self.lassonet or LassoNet())
        users = rng.permutation(data.n_users)[:_LASSONET_USERS].astype(np.int32)
        if self.method == "lassonet":
            return network.fit(*matrices.real_answers(answers, users, candidates))
        if self.method == "imputed":
            return network.fit(matrices.with_gaps(data, users, candidates))
        model = seeded(self.estimator or BPR()).fit(data)
        return network.fit(matrices.completed_scores(model.model_, users, candidates))

    def recommend(
        self, answers: Any, n: int = 10, *, exclude: Iterable[Hashable] | None = None
    ) -> list[tuple[Hashable, float]]:
        """Return up to `n` of (item, score), where the score estimates the chance of liking it.

        `answers` is {item: rating}, or for events the list of items that the user knows. An item of
        `items_` that is absent, None or NaN has not been seen, and that tells something too.
        Answers about other known items are also used. No item that was asked or answered is listed.
        """
        if not hasattr(self, "items_"):
            raise not_fitted("This ItemSelector is not fitted yet: call fit first.")
        check_count("n", n)
        data, unseen = self._data, []
        if isinstance(answers, pd.Series) and data.kind == "ratings":
            answers = answers.to_dict()
        if isinstance(answers, Mapping):
            unseen = [item for item, value in answers.items() if pd.isna(value) is True]
            answers = {item: value for item, value in answers.items() if item not in unseen}
        ids, values = read_history(answers, data)
        if values is not None:
            check_on_scale(ids, values, data)
        codes = data.items.codes([*ids, *unseen])
        others = np.setdiff1d(codes[codes >= 0], self._asked)
        items = np.append(self._asked, others)
        weights, levels = self._answers.regression(items) if len(others) else self._regression

        features = np.zeros((2, data.n_items + 1), np.float32)  # One more, for the code -1.
        features[:, codes[: len(ids)]] = (
            [[1], [0]] if values is None else self._scale.features(values)
        )
        scores = levels + features[:, items].reshape(1, -1) @ weights
        given = item_ids("exclude", [] if exclude is None else exclude, data)
        excluded = np.append(items, data.items.codes(given))
        scores[0, excluded[excluded >= 0]] = -np.inf
        return listed(data.items, *select_best(scores, min(n, data.n_items)))
