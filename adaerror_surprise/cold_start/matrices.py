"""The three problems on which LassoNet can rank items. Each has a column for each candidate."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ..data import Ratings
from ..models import Model
from ..serving.lists import offsets
from ..threads import Threads
from .answers import Answers

_TARGET_RANK = 50


def real_answers(
    answers: Answers, users: np.ndarray, candidates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return one number for each answer, and the leading components of the users' likes."""
    seen, tastes = np.hsplit(answers.features(candidates)[users].toarray(), 2)
    likes = answers.targets(np.arange(answers.liked.shape[1]))[users]
    left, sizes, _ = randomized_svd(likes, min(_TARGET_RANK, *likes.shape), random_state=0)
    return seen + tastes / 2, left * sizes


def completed_scores(model: Model, users: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return the fitted model's raw scores. Clipped to the rating scale, BPR's would be flat."""
    catalogue, scorer = model.catalogue, model.blend
    scores = np.empty((len(users), len(candidates)))

    def fill(block: slice) -> None:
        scores[block] = catalogue.score(scorer, users[block])[:, candidates]

    catalogue.in_blocks(len(users), fill, Threads(1))
    return scores + offsets(model, users)[:, None]


def with_gaps(data: Ratings, users: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return the ratings, with NaN where there is none."""
    if data.value_range[0] == data.value_range[1]:
        raise ValueError("method='imputed' needs ratings that differ.")
    entries = data.to_sparse()[users][:, candidates].tocoo()
    ratings = np.full(entries.shape, np.nan)
    ratings[entries.coords] = entries.data
    return ratings
