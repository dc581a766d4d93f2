# Each user's best items, scoring only those whose upper bound could make the list.

from libc.stdint cimport uint64_t


cdef enum:
    TILE = 128  # Items whose features stay in the fastest cache while a group of users passes.
    GROUP = 64  # Users, each with one bit of an item's marks.
    FEW = 16  # Candidates who are under one in so many items are scored without the tiles.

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
    Best* best,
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
        if is_worse(best.scores[0], best.items[0], score, found[at]):
            offer(best, found[at], score)


cdef inline void keep_touched(
    Items items, const int* touched, const float* extras, Py_ssize_t n_touched, const float* user,
    float length, uint64_t own_mark, Best* best,
) noexcept nogil:
    """Score the unmarked among some items, and mark them so that the tiles pass them by."""
    cdef int[TILE] found
    cdef float[TILE] kept
    cdef Py_ssize_t at, count = 0
    cdef int item
    for at in range(n_touched):
        item = touched[at]
        found[count], kept[count] = item, extras[at] if extras else 0
        count += ((items.marks[item] & own_mark) == 0) & (
            kept[count] + items.biases[item] + length * items.lengths[item] >= best.scores[0]
        )
        items.marks[item] |= own_mark
        if count == TILE // 4 or at == n_touched - 1:
            keep_best(items, found, kept, count, user, best)
            count = 0


cdef inline void score_and_keep(
    Items items, const int* in_tile, const uint64_t* above, const float* user, uint64_t own_mark,
    Best* best,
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
    keep_best(items, found, NULL, count, user, best)


cdef inline void toggle_marks(
    uint64_t* marks, Sets sets, Py_ssize_t user, uint64_t bit
) noexcept nogil:
    """Set the bit for each of the user's items, or with a bit of 0 clear all of theirs."""
    cdef const int* items = NULL
    cdef Py_ssize_t at
    for at in range(members(sets, user, &items)):
        marks[items[at]] = marks[items[at]] | bit if bit else 0


cdef inline void unmark_candidates(
    uint64_t* marks, Sets candidates, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Users who share their candidates, and stand together, take one pass over them."""
    cdef const int* items = NULL
    cdef Py_ssize_t user, at
    cdef uint64_t bits = 0
    for user in range(first, stop):
        bits |= <uint64_t>1 << (user - first)
        if user + 1 == stop or candidates.rows[user + 1] != candidates.rows[user]:
            for at in range(members(candidates, user, &items)):
                marks[items[at]] &= ~bits
            bits = 0


def list_within_bounds(
    catalogue, const float[:, ::1] pu, const float[:, ::1] user_features, seen_items, limits, terms,
    int[:, ::1] best, float[:, ::1] best_scores,
):
    """As `select_best` on pu @ qi.T + biases + the terms, without the seen items.

    See scoring/shortlist.py. The catalogue is already without the items that nobody gets.
    """
    cdef const float[:, ::1] qi, peaks
    cdef const float[:, :, ::1] tiles
    cdef const float[::1] biases, lengths
    cdef const int[::1] order
    qi, biases, lengths, order, tiles, peaks = catalogue
    cdef Sets seen = read_sets(seen_items), struck = read_sets(limits.struck)
    cdef Sets candidates = read_sets(limits.candidates)
    cdef Best blank = read_best(limits, best.shape[1])
    cdef Best[GROUP] lists
    cdef bint[GROUP] is_done
    cdef const int* own = NULL
    cdef uint64_t[::1] marks = np.zeros(qi.shape[0], np.uint64)
    cdef Py_ssize_t n_bytes = qi.shape[0] * sizeof(uint64_t), n_features = tiles.shape[1]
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
    cdef float[3] floors
    cdef uint64_t[6] above
    cdef uint64_t bit
    with nogil:
        for group in range((pu.shape[0] + GROUP - 1) // GROUP):
            first, stop = group * GROUP, min((group + 1) * GROUP, pu.shape[0])
            if candidates.rows:
                memset(&marks[0], 255, n_bytes)
                unmark_candidates(&marks[0], candidates, first, stop)
            for user in range(first, stop):
                u, bit = user - first, <uint64_t>1 << (user - first)
                lists[u] = blank
                start_list(&lists[u], &best[user, 0], &best_scores[user, 0])
                toggle_marks(&marks[0], seen, user, bit)
                toggle_marks(&marks[0], struck, user, bit)
                if read.count:
                    count = add_terms(&read, user, sums.totals, sums.touched, sums.n_items)
                    keep_touched(
                        items, sums.touched, &extras[0], take_sums(sums, count, &extras[0]),
                        &pu[user, 0], user_features[user, 0], bit, &lists[u],
                    )
                count = members(candidates, user, &own)
                is_done[u] = candidates.rows != NULL and count * FEW < qi.shape[0]
                if is_done[u]:
                    keep_touched(
                        items, own, NULL, count, &pu[user, 0], user_features[user, 0], bit,
                        &lists[u],
                    )
            for tile in range(tiles.shape[0]):
                count = 0
                for user in range(first, stop):
                    hopeful[count] = user
                    count += (not is_done[user - first]) & (
                        peaks[tile, 0] + user_features[user, 0] * peaks[tile, 1]
                        > best_scores[user, 0]
                    )
                for trio in range((count + 2) // 3):
                    for u in range(3):
                        user = hopeful[min(3 * trio + u, count - 1)]
                        features[u], floors[u] = &user_features[user, 0], best_scores[user, 0]
                    bound_tile(features, &tiles[tile, 0, 0], n_features, floors, above)
                    for u in range(min(3, count - 3 * trio)):
                        user = hopeful[3 * trio + u]
                        score_and_keep(
                            items, &order[tile * TILE], above + 2 * u, &pu[user, 0],
                            <uint64_t>1 << (user - first), &lists[user - first],
                        )
            for user in range(first, stop):
                sort_heap(&best[user, 0], &best_scores[user, 0], blank.size)
                toggle_marks(&marks[0], seen, user, 0)
                toggle_marks(&marks[0], struck, user, 0)
            if read.count:
                memset(&marks[0], 0, n_bytes)
