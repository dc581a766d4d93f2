# Each row's best items, within limits. Of equal scores the lower index comes first, and -inf or
# NaN marks an item that is not in the running. scoring/limits.py describes the limits.

from libc.math cimport INFINITY


cdef enum:
    SCAN = 32
    FLOORS = 32  # Full groups that are remembered, each in the slot that its number gives.


cdef struct Sets:
    const int* rows  # NULL if there are no such sets.
    const int* indptr
    const int* indices


cdef struct Best:
    int* items  # A heap whose root is the worst.
    float* scores
    Py_ssize_t size
    const int* groups  # NULL, or each item's; below zero for none.
    Py_ssize_t per_group
    int[FLOORS] full
    float[FLOORS] floors  # No later item of such a group can be listed with a lower score.


cdef Sets read_sets(sets) except *:
    if sets is None:
        return Sets(NULL, NULL, NULL)
    return Sets(ints(sets.rows), ints(sets.indptr), ints(sets.indices))


cdef Best read_best(limits, Py_ssize_t size) except *:
    cdef Best best
    best.size, best.groups, best.per_group = size, NULL, limits.per_group
    if limits.groups is not None:
        best.groups = ints(limits.groups)
    return best


cdef inline Py_ssize_t members(Sets sets, Py_ssize_t row, const int** first) noexcept nogil:
    """Point at a row's items, and return their number."""
    if sets.rows == NULL or sets.rows[row] < 0:
        return 0
    first[0] = sets.indices + sets.indptr[sets.rows[row]]
    return sets.indptr[sets.rows[row] + 1] - sets.indptr[sets.rows[row]]


cdef inline bint is_worse(float score, int item, float other_score, int other) noexcept nogil:
    return (score < other_score) | ((score == other_score) & (item > other))


cdef inline void sift_down(
    int* items, float* scores, Py_ssize_t size, Py_ssize_t at, int item, float score
) noexcept nogil:
    """Put an item into a heap whose root is the worst, in place of a worse one."""
    cdef Py_ssize_t child = 2 * at + 1
    while child < size:
        if child + 1 < size:
            child += is_worse(scores[child + 1], items[child + 1], scores[child], items[child])
        if not is_worse(scores[child], items[child], score, item):
            break
        items[at], scores[at] = items[child], scores[child]
        at, child = child, 2 * child + 1
    items[at], scores[at] = item, score


cdef inline void empty_heap(int* items, float* scores, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(size):
        items[at], scores[at] = -1, -INFINITY


cdef inline void sort_heap(int* items, float* scores, Py_ssize_t size) noexcept nogil:
    cdef int item
    cdef float score
    while size > 1:
        size -= 1
        item, score = items[0], scores[0]
        sift_down(items, scores, size, 0, items[size], scores[size])
        items[size], scores[size] = item, score


cdef inline void start_list(Best* best, int* items, float* scores) noexcept nogil:
    best.items, best.scores = items, scores
    empty_heap(items, scores, best.size)
    if best.groups:
        empty_heap(best.full, best.floors, FLOORS)


cdef inline void offer(Best* best, int item, float score) noexcept nogil:
    """Take an item that beats the root. If its group is full, it has to beat that one's worst.

    The caps make a matroid, so these swaps end at the best list whatever the order of the offers.
    """
    cdef Py_ssize_t at, worst = 0, count = 0
    cdef int group = best.groups[item] if best.groups else -1
    cdef int* items = best.items
    cdef float* scores = best.scores
    if group >= 0:
        if best.full[group % FLOORS] == group and score < best.floors[group % FLOORS]:
            return
        for at in range(best.size):
            if items[at] >= 0 and best.groups[items[at]] == group:
                if count == 0 or is_worse(scores[at], items[at], scores[worst], items[worst]):
                    worst = at
                count += 1
        if count < best.per_group:
            worst = 0
        else:
            best.full[group % FLOORS], best.floors[group % FLOORS] = group, scores[worst]
            if not is_worse(scores[worst], items[worst], score, item):
                return
    sift_down(items, scores, best.size, worst, item, score)


cdef inline bint any_above(
    const float* scores, const unsigned char* excluded, Py_ssize_t first, float limit
) noexcept nogil:
    cdef int count = 0
    cdef Py_ssize_t at
    if excluded == NULL:
        return count_above(scores + first, SCAN, limit)
    for at in range(SCAN):
        count += (scores[first + at] > limit) & (excluded[first + at] == 0)
    return count


cdef inline void offer_all(
    Best* best, const float* line, const unsigned char* excluded, Py_ssize_t n_items
) noexcept nogil:
    cdef Py_ssize_t at, first = 0
    while first < n_items:
        if first + SCAN > n_items or any_above(line, excluded, first, best.scores[0]):
            for at in range(first, min(first + SCAN, n_items)):
                if line[at] > best.scores[0] and not (excluded and excluded[at]):
                    offer(best, at, line[at])
        first += SCAN


cdef inline void offer_some(
    Best* best, float* line, const unsigned char* excluded, const int* items, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t at
    cdef int item
    for at in range(count):
        item = items[at]
        if is_worse(best.scores[0], best.items[0], line[item], item):
            if not (excluded and excluded[item]):
                offer(best, item, line[item])
            line[item] = -INFINITY  # It may be named again.


def select_best(float[:, ::1] scores, limits, int[:, ::1] out, float[:, ::1] out_scores):
    """Fill each row of `out` with the best indices, in order, and then -1. It spoils `scores`."""
    cdef Py_ssize_t row, at, count
    cdef Best best = read_best(limits, out.shape[1])
    cdef Sets candidates = read_sets(limits.candidates), struck = read_sets(limits.struck)
    cdef const unsigned char[::1] mask
    cdef const unsigned char* excluded = NULL
    cdef const int* items = NULL
    if limits.excluded is not None:
        mask = limits.excluded
        excluded = &mask[0]
    if best.size == 0:
        return
    with nogil:
        for row in range(scores.shape[0]):
            start_list(&best, &out[row, 0], &out_scores[row, 0])
            for at in range(members(struck, row, &items)):
                scores[row, items[at]] = -INFINITY
            if candidates.rows:
                count = members(candidates, row, &items)
                offer_some(&best, &scores[row, 0], excluded, items, count)
            else:
                offer_all(&best, &scores[row, 0], excluded, scores.shape[1])
            sort_heap(best.items, best.scores, best.size)
