"""Forward selection: each question is the one that explains most of what is still unknown."""

import numpy as np

from .answers import RIDGE, Answers, scatter

_MOST_TARGETS = 1500


def choose_greedily(answers: Answers, candidates: np.ndarray, n_items: int) -> np.ndarray:
    """Return places in `candidates`. A question gets no credit for explaining its own item."""
    best_liked = np.argsort(-answers.liked.sum(axis=0), kind="stable")[:_MOST_TARGETS]
    features, n = answers.features(candidates), len(candidates)
    # Both become covariances given the answers so far.
    gram = scatter(features, features) + RIDGE * np.eye(2 * n)
    cross = scatter(features, answers.targets(best_liked))
    is_other = candidates[:, None] != best_liked
    chosen: list[int] = []
    for _ in range(n_items):
        seen, taste = cross.reshape(2, n, -1) * is_other
        (a, c), b = gram.diagonal().reshape(2, n), gram.diagonal(n)
        gains = c * np.vecdot(seen, seen) - 2 * b * np.vecdot(seen, taste)
        gains += a * np.vecdot(taste, taste)
        open_places = np.delete(np.arange(n), chosen)
        place = int(open_places[np.argmax(gains[open_places] / (a * c - b * b)[open_places])])
        chosen.append(place)
        pair = [place, place + n]
        slopes = np.linalg.solve(gram[np.ix_(pair, pair)], gram[pair]).T
        cross -= slopes @ cross[pair]
        gram -= slopes @ gram[pair]
        cross *= is_other[place]
    return np.array(chosen)
