"""Draw BPR's triples: a user, an item that they have, and one that they do not."""

from libc.math cimport expm1, fabsf, log1p
from libc.stdint cimport uint64_t

import numpy as np


cdef enum:
    MOST_TRIES = 8


cdef inline double uniform(uint64_t* state) noexcept nogil:
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return <double><long long>(state[0] >> 11) * (1.0 / 9007199254740992.0)


cdef inline Py_ssize_t first_above(const float* sums, Py_ssize_t n, float limit) noexcept nogil:
    cdef Py_ssize_t at, below = 0
    for at in range(n - 1):
        below += sums[at] <= limit
    return below


def draw_triples(
    const int[::1] indptr, const int[::1] indices, const int[::1] users, const int[::1] places,
    Py_ssize_t n_pool, uint64_t seed, adaptive=None,
):
    """Return a triple for each item of these users that is in the pool, against another in it.

    `places` gives each item's place in the pool, or `n_pool`, and the triples hold places. The
    other item is uniform. With `adaptive` = (user factors, the places in falling order of each
    factor, each factor's deviation, the scale of ranks) it is drawn as in AoBPR.
    """
    cdef Py_ssize_t most = 0, written = 0, first, kept, n, at, f, rank
    for n in range(users.shape[0]):
        most += indptr[users[n] + 1] - indptr[users[n]]
    triples = np.empty((most + 1, 3), np.int32)
    cdef int[:, ::1] out = triples
    cdef int[::1] owner = np.full(n_pool + 1, -1, np.int32)
    cdef int user, place = 0, liked
    cdef bint by_rank = adaptive is not None
    cdef const float[:, ::1] pu
    cdef const int[:, ::1] orders
    cdef const float[::1] deviations
    cdef float[::1] sums
    cdef float total = 0
    cdef double scale = 0, reach = 0
    if by_rank:
        pu, orders, deviations, scale = adaptive
        sums, reach = np.empty(len(deviations), np.float32), expm1(-n_pool / scale)

    with nogil:
        for n in range(users.shape[0]):
            user, first = users[n], written
            for at in range(indptr[user], indptr[user + 1]):
                place = places[indices[at]]
                owner[place], out[written, 1] = user, place
                written += place < n_pool
            if by_rank and written > first:
                total = 0
                for f in range(sums.shape[0]):
                    total += fabsf(pu[user, f]) * deviations[f]
                    sums[f] = total
            kept = first
            for at in range(first, written):
                liked = out[at, 1]
                for _ in range(MOST_TRIES):
                    if by_rank:
                        f = first_above(&sums[0], sums.shape[0], total * uniform(&seed))
                        rank = <Py_ssize_t>(-scale * log1p(reach * uniform(&seed)))
                        rank = min(rank, n_pool - 1)
                        place = orders[f, rank if pu[user, f] > 0 else n_pool - 1 - rank]
                    else:
                        place = <int>(n_pool * uniform(&seed))
                    if owner[place] != user:
                        out[kept, 0], out[kept, 1], out[kept, 2] = user, liked, place
                        kept += 1
                        break
            written = kept
    return triples[:written]
