# BPR's step, on triples of a user, an item that they have, and one that they do not.

cdef enum:
    TRIPLES = 8


cdef inline float gap_score(
    const float* p, const float* liked, const float* other, Py_ssize_t width
) noexcept nogil:
    cdef vec even = vec_all(0), odd = even
    cdef float[4] sums
    cdef Py_ssize_t f = 0
    while f < width:  # Two sums, so that no addition waits for the last.
        even = vec_mul_add(vec_load(p + f), vec_sub(vec_load(liked + f), vec_load(other + f)), even)
        f += LANES
        if f < width:
            odd = vec_mul_add(
                vec_load(p + f), vec_sub(vec_load(liked + f), vec_load(other + f)), odd
            )
            f += LANES
    even = vec_add(even, odd)
    store_four_sums(sums, even, even, even, even)
    return sums[0]


def step_triples(
    const int[:, ::1] triples, float[:, ::1] pu, float[:, ::1] qi, Py_ssize_t n_factors,
    float rate, float penalty, bint biased,
):
    """Step on each triple, and return the summed logistic loss.

    Up to eight neighbouring triples of one user are scored together, and the user moves after them.
    If `biased`, column `n_factors` holds each item's bias and, for each user, 1.
    """
    cdef Py_ssize_t n = triples.shape[0], first = 0, size, lane, f
    cdef Py_ssize_t width = (n_factors + biased + LANES - 1) // LANES * LANES
    cdef (float*)[TRIPLES] liked, other
    cdef float[BATCH] scores, gains, losses
    cdef float[:, ::1] scratch = np.zeros((1, width + 1), np.float32)
    cdef float* move = &scratch[0, 0]
    cdef float* p
    cdef float* a
    cdef float* b
    cdef float keep = max(1 - rate * penalty, <float>0), user_keep
    cdef vec kept = vec_all(keep), gain, push, x, y
    cdef Misfit misfit
    cdef double total = 0
    cdef unsigned mode
    memset(scores, 0, sizeof(scores))
    with nogil:
        mode = flush_denormals()
        while first < n:
            p, size = &pu[triples[first, 0], 0], 0
            while size < min(<Py_ssize_t>TRIPLES, n - first):
                if triples[first + size, 0] != triples[first, 0]:
                    break
                liked[size] = &qi[triples[first + size, 1], 0]
                other[size] = &qi[triples[first + size, 2], 0]
                scores[size] = gap_score(p, liked[size], other[size], width)
                size += 1
            for lane in range((TRIPLES + LANES - 1) // LANES):
                misfit = misfit_of(LOGISTIC, vec_all(1), vec_load(scores + lane * LANES))
                vec_store(gains + lane * LANES, vec_mul(vec_all(rate), misfit.pull))
                vec_store(losses + lane * LANES, misfit.loss)

            user_keep = 1
            for lane in range(size):
                total += losses[lane]
                user_keep *= keep
                a, b, gain, f = liked[lane], other[lane], vec_all(gains[lane]), 0
                while f < width:
                    x, y, push = vec_load(a + f), vec_load(b + f), vec_mul(gain, vec_load(p + f))
                    vec_store(move + f, vec_mul_add(gain, vec_sub(x, y), vec_load(move + f)))
                    vec_store(a + f, vec_mul_add(kept, x, push))
                    vec_store(b + f, vec_sub(vec_mul(kept, y), push))
                    f += LANES
            for f in range(width):
                p[f], move[f] = user_keep * p[f] + move[f], 0
            if biased:
                p[n_factors] = 1
            first += size
        restore_denormals(mode)
    return total
