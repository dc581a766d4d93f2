"""Bregman co-clustering of the observed ratings, for WEMAREC."""

import numpy as np
from scipy.sparse import csr_array

_MOST_SWEEPS = 15


def cocluster(
    ratings: csr_array,
    n_clusters: tuple[int, int],
    i_divergence: bool,
    own_means: bool,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Return the cluster of each user and of each item. The ratings must be positive.

    A rating is approximated by its block's mean (basis C2). With `own_means` (C5) that is adjusted
    by how its user's and its item's means differ from their clusters': by their ratios under the
    I-divergence, and by their differences under the squared distance.
    """
    values = [ratings, ratings.T]
    pattern = csr_array((np.ones(ratings.nnz), ratings.indices, ratings.indptr), ratings.shape)
    patterns, overall = [pattern, pattern.T], ratings.data.mean()
    labels = [rng.integers(k, size=n) for k, n in zip(n_clusters, ratings.shape, strict=True)]
    totals = [(v.sum(axis=1), p.sum(axis=1)) for v, p in zip(values, patterns, strict=True)]
    remove = np.divide if i_divergence else np.subtract

    def mean(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.where(counts > 0, sums / np.maximum(counts, 1), overall)

    def reassign(side: int) -> np.ndarray:
        own, other = (np.eye(n_clusters[n])[labels[n]] for n in (side, 1 - side))
        # By row and by the other side's cluster; a rating is `blocks` combined with `rests`.
        sums, counts = values[side] @ other, patterns[side] @ other
        blocks = mean(own.T @ sums, own.T @ counts)
        rests = counts * i_divergence
        if own_means:
            blocks = remove(blocks, mean(*(own.T @ total for total in totals[side]))[:, None])
            of_clusters = other @ mean(*(other.T @ total for total in totals[1 - side]))
            shifts = remove(mean(*totals[1 - side]), of_clusters)
            rests, row_means = patterns[side] @ (other * shifts[:, None]), mean(*totals[side])
            rests = (
                rests * row_means[:, None] if i_divergence else rests + counts * row_means[:, None]
            )
        if i_divergence:
            return (rests @ blocks.T - sums @ np.log(blocks.T)).argmin(axis=1)
        return (counts @ blocks.T**2 - 2 * (sums - rests) @ blocks.T).argmin(axis=1)

    for _ in range(_MOST_SWEEPS):
        before = list(labels)
        for side in (0, 1):
            labels[side] = reassign(side)
        if all(map(np.array_equal, before, labels)):
            break
    return labels
