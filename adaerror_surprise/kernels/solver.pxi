# The one least-squares row solver: conjugate gradients, so a row costs its entries × its width.

import numpy as np


cdef inline float dot(float* a, float* b, Py_ssize_t width) noexcept nogil:
    cdef (float*)[4] left, right
    cdef float[4] dots
    left[0] = left[1] = left[2] = left[3] = a
    right[0] = right[1] = right[2] = right[3] = b
    four_dots(left, right, width, dots)
    return dots[0]


cdef inline void add_scaled(
    float* total, float scale, const float* part, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t f
    for f in range(width):
        total[f] += scale * part[f]


cdef void add_pulls(
    const float[:, ::1] features, const int* members, const float* targets, const float* weights,
    Py_ssize_t count, float* x, float* total,
) noexcept nogil:
    """total += Σ weight (target − x·feature) feature; no targets means zeros."""
    cdef (float*)[4] rows, copies
    cdef float[4] dots
    cdef Py_ssize_t first = 0, lane, width = features.shape[1]
    cdef float error
    while first < count:
        for lane in range(4):
            rows[lane] = <float*>&features[members[min(first + lane, count - 1)], 0]
            copies[lane] = x
        four_dots(rows, copies, width, dots)
        for lane in range(min(4, count - first)):
            error = (0 if targets == NULL else targets[first + lane]) - dots[lane]
            add_scaled(total, weights[first + lane] * error, rows[lane], width)
        first += 4


def solve_rows(
    const int[::1] starts, const int[::1] members, const float[::1] targets,
    const float[::1] weights, const float[:, ::1] features, const float[:, ::1] penalties,
    float[:, ::1] rows,
):
    """Move each row z to the x of least Σ weight (target − x·feature)² + penalties·(x − z)².

    Row n has the entries starts[n]:starts[n + 1], and `members` names their padded features.
    """
    cdef Py_ssize_t n, f, first, count, width = features.shape[1]
    cdef float[:, ::1] scratch = np.empty((3, width), np.float32)
    cdef float* residual = &scratch[0, 0]
    cdef float* direction = &scratch[1, 0]
    cdef float* effect = &scratch[2, 0]
    cdef float size, last_size, enough, curvature
    with nogil:
        for n in range(rows.shape[0]):
            first, count = starts[n], starts[n + 1] - starts[n]
            if count == 0:
                continue
            memset(residual, 0, width * sizeof(float))
            add_pulls(
                features, &members[first], &targets[first], &weights[first], count, &rows[n, 0],
                residual,
            )
            memcpy(direction, residual, width * sizeof(float))
            size = dot(residual, residual, width)
            enough = size * <float>1e-8
            for _ in range(width):
                for f in range(width):
                    effect[f] = -penalties[n, f] * direction[f]
                add_pulls(
                    features, &members[first], NULL, &weights[first], count, direction, effect
                )
                curvature = -dot(direction, effect, width)
                if not (size > enough and curvature > 0):
                    break
                add_scaled(&rows[n, 0], size / curvature, direction, width)
                add_scaled(residual, size / curvature, effect, width)
                last_size, size = size, dot(residual, residual, width)
                for f in range(width):
                    direction[f] = residual[f] + size / last_size * direction[f]
