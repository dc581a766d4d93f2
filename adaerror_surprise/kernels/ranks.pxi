# Counts within rows of scores. -inf or NaN marks an item that is not in the running.

from libc.math cimport INFINITY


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
