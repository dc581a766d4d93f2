# LassoNet's hierarchical proximal step.

cdef inline float norm_of(const float* values, Py_ssize_t n) noexcept nogil:
    cdef (float*)[4] same
    cdef float[4] squares
    same[0] = same[1] = same[2] = same[3] = <float*>values
    four_dots_of_any_width(same, same, n, squares)
    return sqrtf(squares[0])


def hierarchical_prox(float[:, ::1] entry, Py_ssize_t n_outputs, double step, double hierarchy):
    """Shrink each row's skip weights, clip its other ones, and return the sum of the new norms.

    This is the nearest point, under the penalty step × ‖skip‖, with max abs(other) ≤ M ‖skip‖. The
    new norm t solves t − M Σ (abs(other) − M t)₊ = ‖skip‖ − step. The left side is concave and
    piecewise linear, so Newton's method ends exactly, with no sort: each pass drops the weights
    that are no longer clipped.
    """
    cdef Py_ssize_t n_others = entry.shape[1] - n_outputs, row, at, n_clipped, n_before
    cdef float[::1] clipped = np.empty(n_others + 1, np.float32)
    cdef float* skip
    cdef float* others
    cdef float norm, limit, scale
    cdef double shrunk, mass, total = 0
    with nogil:
        for row in range(entry.shape[0]):
            skip = &entry[row, 0]
            others, norm = skip + n_outputs, norm_of(skip, n_outputs)
            for at in range(n_others):
                clipped[at] = fabsf(others[at])
            clipped[n_others] = 0  # The first pass drops it, and so is never the last.
            shrunk, n_clipped, n_before = max(norm - step, 0), n_others + 1, -1
            while n_clipped != n_before:
                limit, n_before, n_clipped, mass = hierarchy * shrunk, n_clipped, 0, 0
                for at in range(n_before):
                    clipped[n_clipped] = clipped[at]
                    n_clipped += clipped[at] > limit
                for at in range(n_clipped):
                    mass += clipped[at]
                shrunk = max(norm - step + hierarchy * mass, 0) / (1 + hierarchy**2 * n_clipped)

            limit, scale = hierarchy * shrunk, shrunk / norm if norm > 0 else 0
            for at in range(n_outputs):
                skip[at] *= scale
            if norm == 0:  # There is no direction to grow in, so any will do.
                skip[0] = shrunk
            for at in range(n_others):
                others[at] = min(max(others[at], -limit), limit)
            total += shrunk
    return total
