# BPR's step, on triples of a user, an item that they have, and one that they do not.

cdef enum:
    TRIPLES = 8

cdef struct Triples:
    float* user
    (float*)[TRIPLES] liked, other
    float[BATCH] gains
    Py_ssize_t size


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


cdef inline void move_triples(
    const Triples* batch, Py_ssize_t f, int count, vec keep, vec user_keep
) noexcept nogil:
    """Move `count` vectors of every row, from column f. The user's stay in registers."""
    cdef vec[4] p, moved
    cdef vec gain, x, y
    cdef Py_ssize_t lane
    cdef float* liked
    cdef float* other
    cdef int n
    for n in range(count):
        p[n] = vec_load(batch.user + f + n * LANES)
        moved[n] = vec_mul(user_keep, p[n])
    for lane in range(batch.size):
        liked, other = batch.liked[lane] + f, batch.other[lane] + f
        gain = vec_all(batch.gains[lane])
        for n in range(count):
            x, y = vec_load(liked + n * LANES), vec_load(other + n * LANES)
            moved[n] = vec_mul_add(gain, vec_sub(x, y), moved[n])
            vec_store(liked + n * LANES, vec_mul_add(keep, x, vec_mul(gain, p[n])))
            vec_store(other + n * LANES, vec_sub(vec_mul(keep, y), vec_mul(gain, p[n])))
    for n in range(count):
        vec_store(batch.user + f + n * LANES, moved[n])


def step_triples(
    const int[:, ::1] triples, float[:, ::1] pu, float[:, ::1] qi, Py_ssize_t n_factors,
    float rate, float penalty, bint biased,
):
    """Step on each triple, and return the summed logistic loss.

    Up to eight neighbouring triples of one user are scored together, and the user moves after them.
    If `biased`, column `n_factors` holds each item's bias and, for each user, 1.
    """
    cdef Py_ssize_t n = triples.shape[0], first = 0, at, lane, f
    cdef Py_ssize_t width = (n_factors + biased + LANES - 1) // LANES * LANES
    cdef Triples batch
    cdef float[BATCH] scores, losses
    cdef float keep = max(1 - rate * penalty, <float>0), user_keep
    cdef Misfit misfit
    cdef double total = 0
    cdef unsigned mode
    memset(scores, 0, sizeof(scores))
    memset(losses, 0, sizeof(losses))
    with nogil:
        mode = flush_denormals()
        while first < n:
            batch.user, batch.size = &pu[triples[first, 0], 0], 0
            for at in range(first, min(first + TRIPLES, n)):
                if triples[at, 0] != triples[first, 0]:
                    break
                lane, batch.size = batch.size, batch.size + 1
                batch.liked[lane] = &qi[triples[at, 1], 0]
                batch.other[lane] = &qi[triples[at, 2], 0]
                scores[lane] = gap_score(batch.user, batch.liked[lane], batch.other[lane], width)
            for lane in range((TRIPLES + LANES - 1) // LANES):
                misfit = misfit_of(LOGISTIC, vec_all(1), vec_load(scores + lane * LANES))
                vec_store(batch.gains + lane * LANES, vec_mul(vec_all(rate), misfit.descent))
                vec_store(losses + lane * LANES, misfit.loss)

            user_keep, f = 1, 0
            for lane in range(batch.size):
                total += losses[lane]
                user_keep *= keep
            while f + 4 * LANES <= width:
                move_triples(&batch, f, 4, vec_all(keep), vec_all(user_keep))
                f += 4 * LANES
            while f < width:
                move_triples(&batch, f, 1, vec_all(keep), vec_all(user_keep))
                f += LANES
            if biased:
                batch.user[n_factors] = 1
            first += batch.size
        restore_denormals(mode)
    return total
