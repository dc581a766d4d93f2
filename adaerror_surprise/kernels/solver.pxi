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


cdef inline void add_four(
    float* total, const float* scales, float** rows, Py_ssize_t width
) noexcept nogil:
    cdef vec a = vec_all(scales[0]), b = vec_all(scales[1])
    cdef vec c = vec_all(scales[2]), d = vec_all(scales[3]), part
    cdef const float* w = rows[0]
    cdef const float* x = rows[1]
    cdef const float* y = rows[2]
    cdef const float* z = rows[3]
    cdef Py_ssize_t f = 0
    while f < width:
        part = vec_mul_add(b, vec_load(x + f), vec_mul_add(a, vec_load(w + f), vec_load(total + f)))
        part = vec_mul_add(d, vec_load(z + f), vec_mul_add(c, vec_load(y + f), part))
        vec_store(total + f, part)
        f += LANES


cdef struct RowProblem:
    const float* features
    Py_ssize_t stride, width, count
    const int* indices
    const float* weights


cdef double add_descents(
    RowProblem row, const float* targets, float* x, float* total
) noexcept nogil:
    """total += Σ weight (target − x·feature) feature, where no targets means zeros.

    Return Σ weight (target − x·feature)².
    """
    cdef (float*)[BATCH] features
    cdef (float*)[4] copies
    cdef float[BATCH] descents
    cdef Py_ssize_t first = 0, lane, size, fours
    cdef double loss = 0
    cdef float error, batch_loss
    copies[0] = copies[1] = copies[2] = copies[3] = x
    while first < row.count:
        size = min(<Py_ssize_t>BATCH, row.count - first)
        fours = (size + 3) // 4
        for lane in range(4 * fours):
            features[lane] = (
                <float*>row.features + row.indices[first + min(lane, size - 1)] * row.stride
            )
        for lane in range(fours):
            four_dots(features + 4 * lane, copies, row.width, descents + 4 * lane)
        if targets == NULL:
            for lane in range(size):
                descents[lane] *= -row.weights[first + lane]
        else:
            batch_loss = 0
            for lane in range(size):
                error = targets[first + lane] - descents[lane]
                descents[lane] = row.weights[first + lane] * error
                batch_loss += descents[lane] * error
            loss += batch_loss
        for lane in range(size, 4 * fours):
            descents[lane] = 0
        for lane in range(fours):
            add_four(total, descents + 4 * lane, features + 4 * lane, row.width)
        first += BATCH
    return loss


def solve_rows(
    const int[::1] indptr, const int[::1] indices, const float[::1] targets,
    const float[::1] weights, const float[:, ::1] features, const float[:, :] penalties,
    const float[:, :] centres, float[:, ::1] rows, Py_ssize_t most_steps=1 << 30,
    float tolerance=1e-4,
):
    """Move each row to the x of least Σ weight (target − x·feature)² + penalties·(x − centre)².

    Row n has the entries indptr[n]:indptr[n + 1], and `indices` names their padded features.
    Only as many columns are solved for as `penalties` has; the features' others must be zero. A row
    stops when its slope has fallen to `tolerance` of the first. Return the first Σ, before moving.
    """
    cdef Py_ssize_t n, f, first, k = penalties.shape[1], width = (k + LANES - 1) // LANES * LANES
    cdef float[:, ::1] scratch = np.zeros((4, width + 1), np.float32)
    cdef float* residual = &scratch[0, 0]
    cdef float* direction = &scratch[1, 0]
    cdef float* effect = &scratch[2, 0]
    cdef float* penalty = &scratch[3, 0]
    cdef RowProblem row = RowProblem(&features[0, 0], features.shape[1], width, 0, NULL, NULL)
    cdef float size, last_size, enough, curvature
    cdef double loss = 0
    with nogil:
        for n in range(rows.shape[0]):
            first, row.count = indptr[n], indptr[n + 1] - indptr[n]
            if row.count == 0:
                for f in range(k):
                    rows[n, f] = centres[n, f]
                continue
            row.indices, row.weights = &indices[first], &weights[first]
            memset(residual, 0, width * sizeof(float))
            for f in range(k):
                penalty[f] = penalties[n, f]
                residual[f] = penalty[f] * (centres[n, f] - rows[n, f])
            loss += add_descents(row, &targets[first], &rows[n, 0], residual)
            memcpy(direction, residual, width * sizeof(float))
            size = dot(residual, residual, width)
            enough = size * tolerance * tolerance
            for _ in range(min(most_steps, width)):
                if not size > enough:
                    break
                for f in range(width):
                    effect[f] = -penalty[f] * direction[f]
                add_descents(row, NULL, direction, effect)
                curvature = -dot(direction, effect, width)
                if not curvature > 0:
                    break
                add_scaled(&rows[n, 0], size / curvature, direction, width)
                add_scaled(residual, size / curvature, effect, width)
                last_size, size = size, dot(residual, residual, width)
                for f in range(width):
                    direction[f] = residual[f] + size / last_size * direction[f]
    return loss
