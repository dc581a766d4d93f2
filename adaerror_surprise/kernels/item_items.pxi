# Methods that keep a number for each pair of items. A sparse matrix is a tuple of CSR's indptr,
# indices and data.

from libc.math cimport fabsf


def sparse_product(left, right, float[:, ::1] out):
    """out += left @ right."""
    cdef const int[::1] indptr, indices, right_indptr, right_indices
    cdef const float[::1] values, right_values
    indptr, indices, values = left
    right_indptr, right_indices, right_values = right
    cdef Py_ssize_t n, at, to
    cdef float* row
    cdef float scale
    with nogil:
        for n in range(out.shape[0]):
            row = &out[n, 0]
            for at in range(indptr[n], indptr[n + 1]):
                scale = values[at]
                for to in range(right_indptr[indices[at]], right_indptr[indices[at] + 1]):
                    row[right_indices[to]] += scale * right_values[to]


def neighbour_means(
    const float[:, ::1] similarities, deviations, const int[::1] users, const int[::1] items,
    Py_ssize_t k, float[::1] out,
):
    """Average each user's deviations on their k items most like this one, by similarity.

    Only positive similarities count, and of equal ones the first.
    """
    cdef const int[::1] indptr, indices
    cdef const float[::1] values
    indptr, indices, values = deviations
    cdef int[::1] entries = np.empty(k, np.int32)
    cdef float[::1] heap = np.empty(k, np.float32)
    cdef Py_ssize_t n, at, size
    cdef const float* line
    cdef double total, weight
    with nogil:
        for n in range(out.shape[0]):
            line = &similarities[items[n], 0]
            size = min(k, <Py_ssize_t>(indptr[users[n] + 1] - indptr[users[n]]))
            for at in range(size):
                entries[at], heap[at] = indptr[users[n]], 0
            for at in range(indptr[users[n]], indptr[users[n] + 1]):
                if line[indices[at]] > heap[0]:
                    sift_down(&entries[0], &heap[0], size, 0, at, line[indices[at]])
            total, weight = 0, 1e-8
            for at in range(size):
                total += heap[at] * values[entries[at]]
                weight += heap[at]
            out[n] = total / weight


cdef float descend(
    const float* gram, Py_ssize_t size, float l1, float l2, float* weights, float* slopes
) noexcept nogil:
    """One sweep of coordinate descent. Return the largest change."""
    cdef float largest = 0, change
    cdef Py_ssize_t i
    for i in range(size):
        change = (slopes[i] - l1 - l2 * weights[i]) / (gram[i * size + i] + l2)
        change = max(change, -weights[i])
        if change != 0:
            weights[i] += change
            add_scaled(slopes, -change, gram + i * size, size)
            largest = max(largest, fabsf(change))
    return largest


def solve_lasso(
    const float[:, ::1] gram, Py_ssize_t first, float l1, float l2, Py_ssize_t max_iter, float tol,
    float[:, ::1] out,
):
    """Fill row n of `out`, all zeros, with SLIM's weights for the item first + n.

    Sweeps run on a working set whose Gram matrix fits the cache. The set then takes in the items
    that most want to leave zero, until none does.
    """
    cdef Py_ssize_t n_items = gram.shape[0], n, i, j, size, room, n_new, sweeps
    cdef int[::1] chosen = np.empty(2 * n_items + 64, np.int32)
    cdef float[:, ::1] scratch = np.empty((4, n_items + 64), np.float32)
    cdef float[::1] small_gram = np.empty(1 << 16, np.float32)
    cdef float* slopes = &scratch[0, 0]
    cdef float* heap = &scratch[1, 0]
    cdef float* small_weights = &scratch[2, 0]
    cdef float* small_slopes = &scratch[3, 0]
    cdef float* weights
    cdef float wish
    with nogil:
        for n in range(out.shape[0]):
            weights, size, sweeps = &out[n, 0], 0, 0
            memcpy(slopes, &gram[first + n, 0], n_items * sizeof(float))
            while sweeps < max_iter:
                room, n_new = max(size, <Py_ssize_t>64), 0
                for i in range(room):
                    chosen[size + i], heap[i] = -1, 0
                for i in range(n_items):
                    if slopes[i] > l1 and weights[i] == 0 and i != first + n:
                        wish = (slopes[i] - l1) * (slopes[i] - l1) / (gram[i, i] + l2)
                        if wish > heap[0] and slopes[i] - l1 > tol * (gram[i, i] + l2):
                            sift_down(&chosen[size], heap, room, 0, i, wish)
                for i in range(room):
                    chosen[size + n_new] = chosen[size + i]
                    n_new += chosen[size + i] >= 0
                if n_new == 0:
                    break
                size += n_new
                if size * size > small_gram.shape[0]:
                    with gil:
                        small_gram = np.empty(size * size, np.float32)
                for i in range(size):
                    small_weights[i], small_slopes[i] = weights[chosen[i]], slopes[chosen[i]]
                    for j in range(size):
                        small_gram[i * size + j] = gram[chosen[i], chosen[j]]
                while sweeps < max_iter:
                    sweeps += 1
                    if descend(&small_gram[0], size, l1, l2, small_weights, small_slopes) <= tol:
                        break

                room, size = size, 0
                for i in range(room):
                    j = chosen[i]
                    if small_weights[i] != weights[j]:
                        add_scaled(slopes, weights[j] - small_weights[i], &gram[j, 0], n_items)
                    weights[j], chosen[size] = small_weights[i], j
                    size += weights[j] > 0
