# Products of factor rows with each other and with a 0/1 matrix.

cdef inline void four_dots_of_any_width(
    float** p, float** q, Py_ssize_t width, float* out
) noexcept nogil:
    cdef Py_ssize_t whole = width // LANES * LANES, lane, f
    cdef double rest  # Products are exact in it, so no choice of the compiler's changes a bit.
    four_dots(p, q, whole, out)
    if whole < width:
        for lane in range(4):
            rest = out[lane]
            for f in range(whole, width):
                rest += <double>p[lane][f] * q[lane][f]
            out[lane] = rest


cdef inline int check_pair(
    const float[:, ::1] left, size_t left_row, const float[:, ::1] right, size_t right_row
) except -1:
    """A model's factors are public attributes, so they may have been replaced."""
    if left.shape[1] != right.shape[1]:
        raise ValueError("The user and item factors differ in length.")
    if left_row >= <size_t>left.shape[0] or right_row >= <size_t>right.shape[0]:
        raise IndexError("The model has no factors for this user or item.")
    return 0


def pair_dots(
    const float[:, ::1] left, const int[::1] left_rows,
    const float[:, ::1] right, const int[::1] right_rows, float[::1] out,
):
    """out[n] = left[left_rows[n]] · right[right_rows[n]]."""
    cdef Py_ssize_t first = 0, lane, n, size = out.shape[0]
    cdef (float*)[4] p, q
    cdef float[4] dots
    for n in range(size):
        check_pair(left, left_rows[n], right, right_rows[n])
    with nogil:
        while first < size:
            for lane in range(4):
                n = min(first + lane, size - 1)
                p[lane] = <float*>&left[left_rows[n], 0]
                q[lane] = <float*>&right[right_rows[n], 0]
            four_dots_of_any_width(p, q, left.shape[1], dots)
            for lane in range(min(4, size - first)):
                out[first + lane] = dots[lane]
            first += 4


def one_dot(
    const float[:, ::1] left, Py_ssize_t left_row, const float[:, ::1] right, Py_ssize_t right_row
):
    """The same bits as `pair_dots` gives for this pair."""
    cdef (float*)[4] p, q
    cdef float[4] dots
    check_pair(left, left_row, right, right_row)
    p[0] = p[1] = p[2] = p[3] = <float*>&left[left_row, 0]
    q[0] = q[1] = q[2] = q[3] = <float*>&right[right_row, 0]
    four_dots_of_any_width(p, q, left.shape[1], dots)
    return dots[0]


cdef inline void add_rows(
    const float[:, ::1] source, const int* indices, Py_ssize_t count, float* total
) noexcept nogil:
    """Four rows per pass, to load and store the total less often."""
    cdef Py_ssize_t at = 0, f, width = source.shape[1]
    cdef const float* a
    cdef const float* b
    cdef const float* c
    cdef const float* d
    cdef vec four
    while at + 4 <= count:
        a, b = &source[indices[at], 0], &source[indices[at + 1], 0]
        c, d = &source[indices[at + 2], 0], &source[indices[at + 3], 0]
        f = 0
        while f < width:
            four = vec_add(
                vec_add(vec_load(a + f), vec_load(b + f)), vec_add(vec_load(c + f), vec_load(d + f))
            )
            vec_store(total + f, vec_add(vec_load(total + f), four))
            f += LANES
        at += 4
    while at < count:
        for f in range(width):
            total[f] += source[indices[at], f]
        at += 1


def sum_rows(
    const int[::1] indptr, const int[::1] indices, const float[:, ::1] source,
    const float[::1] scales, float[:, ::1] out,
):
    """out[n] = scales[n] * the sum of the source rows in indices[indptr[n]:indptr[n + 1]].

    Rows are padded.
    """
    cdef Py_ssize_t n, f, width = source.shape[1]
    cdef float scale
    cdef float* row
    with nogil:
        for n in range(out.shape[0]):
            row, scale = &out[n, 0], scales[n]
            memset(row, 0, width * sizeof(float))
            add_rows(source, &indices[indptr[n]], indptr[n + 1] - indptr[n], row)
            for f in range(width):
                row[f] *= scale


def add_partners(
    const int[::1] rows, const int[::1] partners, const int[:, :] spans,
    const float[:, ::1] source, float[:, ::1] out, bint is_scattered,
):
    """out[rows[n]] += source[partners[n]], for n in each (first, stop). Rows are padded."""
    cdef Py_ssize_t span, n, f, width = source.shape[1]
    cdef float* total
    cdef const float* part
    cdef vec[4] sums
    cdef int at
    with nogil:
        for span in range(spans.shape[0]):
            for n in range(spans[span, 0], spans[span, 1]):
                if is_scattered and n + AHEAD < spans[span, 1]:
                    prefetch_row(&out[rows[n + AHEAD], 0], width)
                    prefetch_row(&source[partners[n + AHEAD], 0], width)
                total, part, f = &out[rows[n], 0], &source[partners[n], 0], 0
                while f + 4 * LANES <= width:
                    for at in range(4):
                        sums[at] = vec_load(part + f + at * LANES)
                        sums[at] = vec_add(sums[at], vec_load(total + f + at * LANES))
                    for at in range(4):
                        vec_store(total + f + at * LANES, sums[at])
                    f += 4 * LANES
                while f < width:
                    vec_store(total + f, vec_add(vec_load(total + f), vec_load(part + f)))
                    f += LANES
