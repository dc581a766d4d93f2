"""Seeded synthetic ratings, for demonstrations, tests and timing."""

import numpy as np

from ..checks import Seed, check_count, generator_from
from ..kernels import pair_dots
from .ratings import Ratings

_RANK, _GENRES, _SHARE_IN_GENRE = 8, 12, 0.6


def synthetic_ratings(
    n_ratings: int = 200_000, n_users: int = 2_000, n_items: int = 1_500, random_state: Seed = 0
) -> Ratings:
    """Return 1–5 star ratings from a noisy low-rank model. They say nothing about real accuracy.

    Activity and popularity are skewed, and users lean towards one genre, both in what they rate
    and in how they rate it. A rare user or item may end up with no rating.

    >>> synthetic_ratings(1_000, 50, 60)
    <Ratings: 1,000 ratings, 50 users, 60 items; values 1 to 5>
    """
    check_count("n_users", n_users, 1)
    check_count("n_items", n_items, 1)
    check_count("n_ratings", n_ratings, 1, n_users * n_items // 2)
    rng = generator_from(random_state)
    user_genres = rng.integers(min(_GENRES, n_items), size=n_users)
    item_genres = np.sort(np.arange(n_items) % _GENRES)
    activity = np.cumsum(rng.lognormal(0, 0.9, n_users))
    popularity = np.cumsum(rng.lognormal(0, 1.3, n_items))
    edges = np.append(0, popularity)[np.searchsorted(item_genres, np.arange(_GENRES + 1))]

    pairs = np.empty(0, np.int64)
    while len(pairs) < n_ratings:
        size = (n_ratings - len(pairs)) * 5 // 4 + n_ratings // 20 + 1
        users: np.ndarray = np.searchsorted(activity, np.sort(rng.random(size)) * activity[-1])
        genres, draws = user_genres[users], rng.random(size)
        in_genre = edges[genres] + draws * np.diff(edges)[genres]
        draws = np.where(rng.random(size) < _SHARE_IN_GENRE, in_genre, draws * popularity[-1])
        pairs = np.sort(np.append(pairs, users * n_items + np.searchsorted(popularity, draws)))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    rng.shuffle(pairs)
    users, items = (part.astype(np.int32) for part in np.divmod(pairs[:n_ratings], n_items))

    tastes = rng.normal(0, 0.35, (_GENRES, _RANK))
    p, q = (
        (tastes[genres] + rng.normal(0, 0.3, (len(genres), _RANK))).astype(np.float32)
        for genres in (user_genres, item_genres)
    )
    scores = pair_dots(p, users, q, items) + rng.normal(3.2, 0.7, n_ratings)
    scores += rng.normal(0, 0.4, n_users)[users] + rng.normal(0, 0.4, n_items)[items]
    return Ratings.from_arrays(users, items, scores.round().clip(1, 5), rating_scale=(1, 5))
