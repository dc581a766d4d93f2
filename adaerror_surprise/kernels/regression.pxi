# The passes over whole rows in one step of learners/ratings/priors.py. Rows are padded, or
# one wide.

cdef inline void scale_row(float* row, float scale, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t f
    for f in range(width):
        row[f] *= scale


cdef inline (float, float) two_dots(float* row, float* other, Py_ssize_t width) noexcept nogil:
    """Return row · row and row · other."""
    cdef vec own, squares = vec_all(0), products = squares
    cdef float[4] totals
    cdef Py_ssize_t f
    if width == 1:
        return row[0] * row[0], row[0] * other[0]
    for f in range(width // LANES):
        own = vec_load(row + f * LANES)
        squares = vec_mul_add(own, own, squares)
        products = vec_mul_add(own, vec_load(other + f * LANES), products)
    store_four_sums(totals, squares, products, squares, products)
    return totals[0], totals[1]


def weigh_differences(
    const float[:, :] left, const float[:, :] right, const float[:, :] weights, float[:, ::1] out
):
    """out = weights × (left − right)."""
    cdef Py_ssize_t n, f, width = out.shape[1]
    cdef const float* a
    cdef const float* b
    cdef float* row
    cdef float weight
    with nogil:
        for n in range(out.shape[0]):
            a, b, row, weight = &left[n, 0], &right[n, 0], &out[n, 0], weights[n, 0]
            for f in range(width):
                row[f] = weight * (a[f] - b[f])


def scale_and_measure(
    float[:, ::1] rows, const float[:, :] scales, float[:, ::1] last,
    const float[:, ::1] pulled=None, float pull=0,
):
    """rows = scales × (rows − pull × pulled). Return its products with itself and with `last`.

    Then return the same two with each row's term divided by its scale.
    """
    cdef Py_ssize_t n, width = rows.shape[1]
    cdef float square, overlap
    cdef double squares = 0, overlaps = 0, slope = 0, last_slope = 0
    cdef bint is_pulled = pulled is not None
    with nogil:
        for n in range(rows.shape[0]):
            if is_pulled:
                add_scaled(&rows[n, 0], -pull, &pulled[n, 0], width)
            scale_row(&rows[n, 0], scales[n, 0], width)
            square, overlap = two_dots(&rows[n, 0], &last[n, 0], width)
            squares += square
            overlaps += overlap
            slope += square / scales[n, 0]
            last_slope += overlap / scales[n, 0]
    return squares, overlaps, slope, last_slope


def turn_and_advance(
    float[:, ::1] rows, const float[:, ::1] last, float share, float[:, :] total, float step,
    const float[:, :] scales=None,
):
    """rows −= share × last, and then total += step × scales × rows."""
    cdef Py_ssize_t n, width = rows.shape[1]
    cdef bint is_scaled = scales is not None
    with nogil:
        for n in range(rows.shape[0]):
            add_scaled(&rows[n, 0], -share, &last[n, 0], width)
            add_scaled(&total[n, 0], step * scales[n, 0] if is_scaled else step, &rows[n, 0], width)
