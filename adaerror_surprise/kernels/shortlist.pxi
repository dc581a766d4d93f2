# Each user's best items, scoring only those whose upper bound could make the list.

from libc.stdint cimport uint64_t


cdef enum:
    TILE = 128  # Items whose features stay in the fastest cache while a group of users passes.
    GROUP = 64  # Users, each with one bit of an item's marks.

TILE_ITEMS = TILE


cdef inline void bound_tile(
    const float* user, const float* tile, Py_ssize_t n_features, float limit, uint64_t* above
) noexcept nogil:
    """Set a bit for each item of the tile whose features times the user's exceed the limit."""
    cdef vec[8] sums
    cdef vec weight
    cdef const float* line
    cdef Py_ssize_t part, first, f, n
    above[0] = above[1] = 0
    for part in range(TILE // (8 * LANES)):
        first = part * 8 * LANES
        for n in range(8):
            sums[n] = vec_load(tile + first + n * LANES)  # The first feature is the bias.
        for f in range(1, n_features):
            weight, line = vec_all(user[f]), tile + f * TILE + first
            for n in range(8):
                sums[n] = vec_mul_add(weight, vec_load(line + n * LANES), sums[n])
        for n in range(8):
            above[(first + n * LANES) >> 6] |= (
                <uint64_t>vec_bits_above(sums[n], vec_all(limit)) << ((first + n * LANES) & 63)
            )


cdef inline void toggle_marks(
    uint64_t* marks, const int* members, Py_ssize_t first, Py_ssize_t stop, uint64_t bit
) noexcept nogil:
    """Set the bit for each member, or with a bit of 0 clear all of theirs."""
    cdef Py_ssize_t at
    for at in range(first, stop):
        marks[members[at]] = marks[members[at]] | bit if bit else 0


def list_within_bounds(
    shortlist, const float[:, ::1] pu, const float[:, ::1] user_features, seen,
    int[:, ::1] best, float[:, ::1] best_scores,
):
    """As `select_best` on pu @ qi.T + biases, without the seen items. See scoring/shortlist.py."""
    cdef const float[:, ::1] qi = shortlist.qi, peaks = shortlist.peaks
    cdef const float[:, :, ::1] tiles = shortlist.tiles
    cdef const float[::1] biases = shortlist.biases
    cdef const int[::1] order = shortlist.order
    cdef const int[::1] rows = seen.rows, starts = seen.starts, members = seen.members
    cdef uint64_t[::1] marks = np.zeros(qi.shape[0], np.uint64)
    cdef Py_ssize_t n = best.shape[1], n_features = tiles.shape[1]
    cdef Py_ssize_t group, first, stop, user, tile, half, count, at, lane
    cdef uint64_t[2] above
    cdef int[TILE + 4] found
    cdef float[TILE + 4] dots
    cdef (float*)[4] p, q
    cdef int* items
    cdef float* heap
    cdef float score
    with nogil:
        for group in range((pu.shape[0] + GROUP - 1) // GROUP):
            first, stop = group * GROUP, min((group + 1) * GROUP, pu.shape[0])
            for user in range(first, stop):
                empty_heap(&best[user, 0], &best_scores[user, 0], n)
                if rows[user] >= 0:
                    toggle_marks(
                        &marks[0], &members[0], starts[rows[user]], starts[rows[user] + 1],
                        <uint64_t>1 << (user - first),
                    )
            for tile in range(tiles.shape[0]):
                for user in range(first, stop):
                    items, heap = &best[user, 0], &best_scores[user, 0]
                    if peaks[tile, 0] + user_features[user, 0] * peaks[tile, 1] < heap[0]:
                        continue
                    bound_tile(
                        &user_features[user, 0], &tiles[tile, 0, 0], n_features, heap[0], above
                    )
                    count = 0
                    for half in range(2):
                        while above[half]:
                            found[count] = order[tile * TILE + 64 * half + lowest_bit(above[half])]
                            count += (marks[found[count]] >> (user - first) & 1) == 0
                            above[half] &= above[half] - 1
                    p[0] = p[1] = p[2] = p[3] = <float*>&pu[user, 0]
                    for at in range((count + 3) // 4):
                        for lane in range(4):
                            q[lane] = <float*>&qi[found[min(4 * at + lane, count - 1)], 0]
                        four_dots_of_any_width(p, q, qi.shape[1], dots + 4 * at)
                    for at in range(count):
                        score = dots[at] + biases[found[at]]
                        if is_worse(heap[0], items[0], score, found[at]):
                            replace_worst(items, heap, n, found[at], score)
            for user in range(first, stop):
                sort_heap(&best[user, 0], &best_scores[user, 0], n)
                if rows[user] >= 0:
                    toggle_marks(
                        &marks[0], &members[0], starts[rows[user]], starts[rows[user] + 1], 0
                    )
