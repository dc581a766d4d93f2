# Orders within rows of scores. Of equal scores the lower index comes first, and -inf or NaN
# marks an item that is not in the running.

from libc.math cimport INFINITY


cdef enum:
    SCAN = 32


cdef inline int count_above(const float* scores, Py_ssize_t n, float limit) noexcept nogil:
    cdef int count = 0
    cdef Py_ssize_t at
    for at in range(n):
        count += scores[at] > limit
    return count


cdef inline int count_equal(const float* scores, Py_ssize_t n, float value) noexcept nogil:
    cdef int count = 0
    cdef Py_ssize_t at
    for at in range(n):
        count += scores[at] == value
    return count


cdef inline bint is_worse(float score, int item, float other_score, int other) noexcept nogil:
    return (score < other_score) | ((score == other_score) & (item > other))


cdef inline void replace_worst(
    int* items, float* scores, Py_ssize_t size, int item, float score
) noexcept nogil:
    """Put an item into a heap whose root, which it displaces, is the worst."""
    cdef Py_ssize_t at = 0, child = 1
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
        replace_worst(items, scores, size, items[size], scores[size])
        items[size], scores[size] = item, score


def select_best(const float[:, ::1] scores, int[:, ::1] best, float[:, ::1] best_scores):
    """Fill each row of `best` with the indices of the highest scores, in order, and then -1."""
    cdef Py_ssize_t n = best.shape[1], n_items = scores.shape[1], row, first, at
    cdef const float* line
    cdef int* items
    cdef float* heap
    if n == 0:
        return
    with nogil:
        for row in range(scores.shape[0]):
            line, items, heap = &scores[row, 0], &best[row, 0], &best_scores[row, 0]
            empty_heap(items, heap, n)
            first = 0
            while first < n_items:
                if first + SCAN > n_items or count_above(line + first, SCAN, heap[0]):
                    for at in range(first, min(first + SCAN, n_items)):
                        if line[at] > heap[0]:
                            replace_worst(items, heap, n, at, line[at])
                first += SCAN
            sort_heap(items, heap, n)


def count_rivals(
    const float[:, ::1] scores, const int[::1] rows, const int[::1] items,
    const float[::1] own_scores, int[:, ::1] out,
):
    """Per (row, item), count the other scores: higher; equal and earlier; equal and later."""
    cdef Py_ssize_t n, n_items = scores.shape[1]
    cdef const float* line
    with nogil:
        for n in range(out.shape[0]):
            line = &scores[rows[n], 0]
            out[n, 0] = count_above(line, n_items, own_scores[n])
            out[n, 1] = count_equal(line, items[n], own_scores[n])
            out[n, 2] = count_equal(line + items[n] + 1, n_items - items[n] - 1, own_scores[n])


def strike_out(
    float[:, ::1] scores, const int[::1] users, const int[::1] indptr, const int[::1] indices
):
    """Set to -inf, in row n, the indices of users[n]. A negative user has none."""
    cdef Py_ssize_t row, at
    with nogil:
        for row in range(users.shape[0]):
            if users[row] >= 0:
                for at in range(indptr[users[row]], indptr[users[row] + 1]):
                    scores[row, indices[at]] = -INFINITY


def count_running(const float[:, ::1] scores, int[::1] out):
    """Count the items in the running in each row."""
    cdef Py_ssize_t row
    with nogil:
        for row in range(out.shape[0]):
            out[row] = count_above(&scores[row, 0], scores.shape[1], -INFINITY)
