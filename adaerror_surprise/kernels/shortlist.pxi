# Each user's best items, scoring only those whose upper bound could make the list.

from libc.stdint cimport uint64_t


cdef enum:
    TILE = 128  # Items whose features stay in the fastest cache while a group of users passes.
    GROUP = 64  # Users, each with one bit of an item's marks.

TILE_ITEMS = TILE


cdef inline void bound_tile(
    const float** users, const float* tile, Py_ssize_t n_features, const float* limits,
    uint64_t* above,
) noexcept nogil:
    """For three users, set a bit for each item whose features times theirs exceed their limit.

    Three users by four vectors of items fill the registers, and share each load.
    """
    cdef vec[3][4] sums
    cdef vec[3] weights
    cdef vec items
    cdef Py_ssize_t part, first, f, n, u
    memset(above, 0, 3 * TILE // 8)
    for part in range(TILE // (4 * LANES)):
        first = part * 4 * LANES
        for n in range(4):  # The first feature is the bias.
            sums[0][n] = sums[1][n] = sums[2][n] = vec_load(tile + first + n * LANES)
        for f in range(1, n_features):
            for u in range(3):
                weights[u] = vec_all(users[u][f])
            for n in range(4):
                items = vec_load(tile + f * TILE + first + n * LANES)
                for u in range(3):
                    sums[u][n] = vec_mul_add(weights[u], items, sums[u][n])
        for u in range(3):
            for n in range(4):
                above[2 * u + (first >> 6)] |= (
                    <uint64_t>vec_bits_above(sums[u][n], vec_all(limits[u]))
                    << ((first & 63) + n * LANES)
                )


cdef struct Items:
    const float* factors
    const float* biases
    const float* lengths
    uint64_t* marks
    Py_ssize_t width


cdef inline void keep_best(
    Items items, const int* found, const float* extras, Py_ssize_t count, const float* user,
    int* best, float* heap, Py_ssize_t n,
) noexcept nogil:
    """Score up to a tile's worth of items, with their extras if any, and keep the best."""
    cdef float[TILE] dots
    cdef (float*)[4] p, q
    cdef Py_ssize_t at, lane
    cdef float score
    p[0] = p[1] = p[2] = p[3] = <float*>user
    for at in range((count + 3) // 4):
        for lane in range(4):
            q[lane] = <float*>items.factors + found[min(4 * at + lane, count - 1)] * items.width
        four_dots_of_any_width(p, q, items.width, dots + 4 * at)
    for at in range(count):
        score = dots[at] + items.biases[found[at]] + (extras[at] if extras else 0)
        if is_worse(heap[0], best[0], score, found[at]):
            replace_worst(best, heap, n, found[at], score)


cdef inline void keep_touched(
    Items items, const int* touched, const float* extras, Py_ssize_t n_touched, const float* user,
    float length, uint64_t own_mark, int* best, float* heap, Py_ssize_t n,
) noexcept nogil:
    """Score the unseen items that have an extra, and mark them so that the tiles pass them by."""
    cdef int[TILE] found
    cdef float[TILE] kept
    cdef Py_ssize_t at, count = 0
    cdef int item
    for at in range(n_touched):
        item = touched[at]
        found[count], kept[count] = item, extras[at]
        count += ((items.marks[item] & own_mark) == 0) & (
            extras[at] + items.biases[item] + length * items.lengths[item] >= heap[0]
        )
        items.marks[item] |= own_mark
        if count == TILE // 4 or at == n_touched - 1:
            keep_best(items, found, kept, count, user, best, heap, n)
            count = 0


cdef inline void score_and_keep(
    Items items, const int* in_tile, const uint64_t* above, const float* user, uint64_t own_mark,
    int* best, float* heap, Py_ssize_t n,
) noexcept nogil:
    """Score the unseen items of a tile that have their bit set, and keep the best."""
    cdef int[TILE] found
    cdef Py_ssize_t half, count = 0
    cdef uint64_t bits
    for half in range(2):
        bits = above[half]
        while bits:
            found[count] = in_tile[64 * half + lowest_bit(bits)]
            count += (items.marks[found[count]] & own_mark) == 0
            bits &= bits - 1
    keep_best(items, found, NULL, count, user, best, heap, n)


cdef inline void toggle_marks(
    uint64_t* marks, const int* indices, Py_ssize_t first, Py_ssize_t stop, uint64_t bit
) noexcept nogil:
    """Set the bit for each member, or with a bit of 0 clear all of theirs."""
    cdef Py_ssize_t at
    for at in range(first, stop):
        marks[indices[at]] = marks[indices[at]] | bit if bit else 0


def list_within_bounds(
    catalogue, const float[:, ::1] pu, const float[:, ::1] user_features, seen, terms,
    int[:, ::1] best, float[:, ::1] best_scores,
):
    """As `select_best` on pu @ qi.T + biases + the terms, without the seen items.

    See scoring/shortlist.py.
    """
    cdef const float[:, ::1] qi, peaks
    cdef const float[:, :, ::1] tiles
    cdef const float[::1] biases, lengths
    cdef const int[::1] order, rows, indptr, indices
    qi, biases, lengths, order, tiles, peaks = catalogue
    rows, indptr, indices = seen
    cdef uint64_t[::1] marks = np.zeros(qi.shape[0], np.uint64)
    cdef Py_ssize_t n = best.shape[1], n_features = tiles.shape[1]
    cdef Py_ssize_t group, first, stop, user, tile, count, trio, u
    cdef Items items = Items(&qi[0, 0], &biases[0], &lengths[0], &marks[0], qi.shape[1])
    cdef Terms read
    read_terms(terms, &read)
    cdef Py_ssize_t room = qi.shape[0] + 1 if read.count else 1
    cdef float[::1] totals = np.zeros(room, np.float32), extras = np.empty(room, np.float32)
    cdef int[::1] touched = np.empty(room, np.int32)
    cdef Sums sums = Sums(&totals[0], &touched[0], qi.shape[0])
    cdef Py_ssize_t[GROUP] hopeful
    cdef (const float*)[3] features
    cdef float[3] limits
    cdef uint64_t[6] above
    with nogil:
        for group in range((pu.shape[0] + GROUP - 1) // GROUP):
            first, stop = group * GROUP, min((group + 1) * GROUP, pu.shape[0])
            for user in range(first, stop):
                empty_heap(&best[user, 0], &best_scores[user, 0], n)
                if rows[user] >= 0:
                    toggle_marks(
                        &marks[0], &indices[0], indptr[rows[user]], indptr[rows[user] + 1],
                        <uint64_t>1 << (user - first),
                    )
                if read.count:
                    count = add_terms(&read, user, sums.totals, sums.touched, sums.n_items)
                    keep_touched(
                        items, sums.touched, &extras[0], take_sums(sums, count, &extras[0]),
                        &pu[user, 0], user_features[user, 0], <uint64_t>1 << (user - first),
                        &best[user, 0], &best_scores[user, 0], n,
                    )
            for tile in range(tiles.shape[0]):
                count = 0
                for user in range(first, stop):
                    hopeful[count] = user
                    count += (
                        peaks[tile, 0] + user_features[user, 0] * peaks[tile, 1]
                        > best_scores[user, 0]
                    )
                for trio in range((count + 2) // 3):
                    for u in range(3):
                        user = hopeful[min(3 * trio + u, count - 1)]
                        features[u], limits[u] = &user_features[user, 0], best_scores[user, 0]
                    bound_tile(features, &tiles[tile, 0, 0], n_features, limits, above)
                    for u in range(min(3, count - 3 * trio)):
                        user = hopeful[3 * trio + u]
                        score_and_keep(
                            items, &order[tile * TILE], above + 2 * u, &pu[user, 0],
                            <uint64_t>1 << (user - first), &best[user, 0], &best_scores[user, 0], n,
                        )
            for user in range(first, stop):
                sort_heap(&best[user, 0], &best_scores[user, 0], n)
                if rows[user] >= 0:
                    toggle_marks(
                        &marks[0], &indices[0], indptr[rows[user]], indptr[rows[user] + 1], 0
                    )
            if read.count:
                memset(&marks[0], 0, marks.shape[0] * sizeof(uint64_t))
