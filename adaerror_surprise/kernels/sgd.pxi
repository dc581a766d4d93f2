# The one SGD loop.

from libc.string cimport memcpy, memset


cdef extern from "counters.h" nogil:
    int counter_next(int* counter)
    void counter_await(int* counter, int value)


cdef struct Move:
    vec keep, gain, shrink


cdef inline void copy_lanes(void* target, const void* source, Py_ssize_t most) noexcept nogil:
    """Copy a batch's worth of 32-bit values, but no more than `most`."""
    cdef Py_ssize_t part
    if most < BATCH:
        memcpy(target, source, 4 * most)
        return
    for part in range(BATCH // LANES):
        vec_store(<float*>target + part * LANES, vec_load(<const float*>source + part * LANES))


cdef inline void load_rates(Lanes* lanes, const Row* rows, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(size):
        lanes.rate[lane] = rows[lanes.rows[lane]].rate
        lanes.penalty[lane] = rows[lanes.rows[lane]].penalty


cdef inline void load_batch(
    const Problem* problem, Batch* batch, Py_ssize_t first, Py_ssize_t size, Py_ssize_t stop
) noexcept nogil:
    """Lanes past `size` hold other entries of this block, which no other thread touches."""
    copy_lanes(batch.users.rows, problem.user_of + first, stop - first)
    copy_lanes(batch.items.rows, problem.item_of + first, stop - first)
    copy_lanes(batch.targets, problem.targets + first, stop - first)
    copy_lanes(batch.accumulated, problem.accumulators + first, stop - first)
    if problem.weights != NULL:
        copy_lanes(batch.weights, problem.weights + first, stop - first)
    if problem.rows_differ:
        load_rates(&batch.users, problem.users.rows, size)
        load_rates(&batch.items, problem.items.rows, size)


cdef inline void score_batch(const Problem* problem, Batch* batch, Py_ssize_t size) noexcept nogil:
    cdef (float*)[4] p, q
    cdef Py_ssize_t first = 0, lane
    if problem.biased:  # Taken off the target, which only the squared loss allows.
        for lane in range(size):
            batch.targets[lane] -= (
                problem.users.rows[batch.users.rows[lane]].bias
                + problem.items.rows[batch.items.rows[lane]].bias
            )
    while first < size:
        for lane in range(4):
            p[lane] = problem.users.factors + batch.users.rows[first + lane] * problem.stride
            q[lane] = problem.items.factors + batch.items.rows[first + lane] * problem.stride
        four_dots(p, q, problem.width, batch.scores + first)
        first += 4


cdef inline Move move_of(const Lanes* lanes, Py_ssize_t lane) noexcept nogil:
    cdef Move move
    move.keep, move.gain = vec_all(lanes.keep[lane]), vec_all(lanes.gain[lane])
    move.shrink = vec_all(lanes.shrink[lane])
    return move


cdef inline void store_moved(
    const Side* side, Py_ssize_t at, vec own, vec partner, Move move, bint has_priors
) noexcept nogil:
    own = vec_mul_add(move.gain, partner, vec_mul(move.keep, own))
    if has_priors:
        own = vec_mul_add(move.shrink, vec_load(side.priors + at), own)
    vec_store(side.factors + at, own)


cdef inline void move_vectors(
    const Problem* problem, Py_ssize_t u, Py_ssize_t i, Move user, Move item, int count,
    bint has_priors,
) noexcept nogil:
    """All loads come first: the compiler may not move them past a store by itself."""
    cdef vec[4] p, q
    cdef int n
    for n in range(count):
        p[n] = vec_load(problem.users.factors + u + n * LANES)
        q[n] = vec_load(problem.items.factors + i + n * LANES)
    for n in range(count):
        store_moved(&problem.users, u + n * LANES, p[n], q[n], user, has_priors)
    for n in range(count):
        store_moved(&problem.items, i + n * LANES, q[n], p[n], item, has_priors)


cdef inline void prefetch_parameters(
    const Problem* problem, const Side* side, Py_ssize_t row
) noexcept nogil:
    prefetch(side.rows + row)
    prefetch_row(side.factors + row * problem.stride, problem.width)
    if side.priors != NULL:
        prefetch_row(side.priors + row * problem.stride, problem.width)


cdef inline void move_factors(
    const Problem* problem, const Batch* batch, Py_ssize_t size, bint has_priors,
    Py_ssize_t ahead, Py_ssize_t stop,
) noexcept nogil:
    """Meanwhile fetch into cache the rows of as many entries from `ahead`, up to `stop`."""
    cdef Move user, item
    cdef Py_ssize_t lane, u, i, f
    for lane in range(size):
        if stop and ahead + lane < stop:
            prefetch_parameters(problem, &problem.users, problem.user_of[ahead + lane])
            prefetch_parameters(problem, &problem.items, problem.item_of[ahead + lane])
        u, i = batch.users.rows[lane] * problem.stride, batch.items.rows[lane] * problem.stride
        user, item = move_of(&batch.users, lane), move_of(&batch.items, lane)
        f = 0
        while f + 4 * LANES <= problem.width:
            move_vectors(problem, u + f, i + f, user, item, 4, has_priors)
            f += 4 * LANES
        while f < problem.width:
            move_vectors(problem, u + f, i + f, user, item, 1, has_priors)
            f += LANES


cdef inline void step_bias(Row* row, float rate, float descent) noexcept nogil:
    cdef float step = rate * row.bias_rate
    cdef float shrink = scalar_min(step * row.bias_penalty, 1)
    row.bias += step * descent + shrink * (row.bias_prior - row.bias)


cdef inline void move_biases(
    const Problem* problem, const Batch* batch, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(size):
        step_bias(
            problem.users.rows + batch.users.rows[lane], batch.rates[lane], batch.descents[lane]
        )
        step_bias(
            problem.items.rows + batch.items.rows[lane], batch.rates[lane], batch.descents[lane]
        )


cdef double run_block(const Problem* shared, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Per batch: score all entries, size all steps, then move. No entry waits on the last."""
    cdef Problem problem = shared[0]  # A private copy can stay in registers.
    cdef Batch batch
    cdef float[2 * BATCH] ones_then_zeros
    cdef Py_ssize_t lane, size
    cdef double total = 0
    if first == stop:
        return 0
    memset(&batch, 0, sizeof(batch))
    for lane in range(BATCH):
        ones_then_zeros[lane], ones_then_zeros[BATCH + lane], batch.weights[lane] = 1, 0, 1
        batch.users.rows[lane] = problem.user_of[first]
        batch.items.rows[lane] = problem.item_of[first]
    load_rates(&batch.users, problem.users.rows, BATCH)
    load_rates(&batch.items, problem.items.rows, BATCH)

    while first < stop:
        size = problem.batch_sizes[first]
        load_batch(&problem, &batch, first, size, stop)
        score_batch(&problem, &batch, size)
        for lane in range(BATCH // LANES):
            size_steps(&problem, &batch, lane * LANES, ones_then_zeros + BATCH - size)
        copy_lanes(problem.accumulators + first, batch.accumulated, stop - first)
        first += size
        if problem.step.rule >= ADAGRAD:
            move_by_moments(shared, &batch, size)
            continue
        # The last two calls have constants, so that each compiles to a loop with no branch.
        if problem.is_scattered:
            move_factors(&problem, &batch, size, problem.users.priors != NULL, first + BATCH, stop)
        elif problem.users.priors == NULL:
            move_factors(&problem, &batch, size, False, 0, 0)
        else:
            move_factors(&problem, &batch, size, True, 0, 0)
        if problem.biased:
            move_biases(&problem, &batch, size)

    for lane in range(BATCH):
        total += batch.total_losses[lane]
    return total


def run_rounds(
    entries, users, items, objective, step, const int[:, :, :] bounds, const int[::1] shifts,
    int[::1] counters, double[:, :] block_losses,
):
    """Visit one round of a square grid's blocks per shift. Threads may share the arguments.

    The first five are tuples of arrays and numbers, which `unpack` names.
    `counters` starts at zero: the next block to hand out, then the rounds that each user group
    and each item group has finished. A block waits for the two before it that share its rows,
    so the result is the same for any number of threads.
    """
    cdef Problem problem = unpack(entries, users, items, objective, step)
    cdef int n_groups = bounds.shape[0], ticket, turn, row, column
    cdef int* user_rounds = &counters[1]
    cdef int* item_rounds = user_rounds + n_groups
    cdef unsigned mode
    with nogil:
        mode = flush_denormals()
        while True:
            ticket = counter_next(&counters[0])
            turn, row = ticket // n_groups, ticket % n_groups
            if turn >= shifts.shape[0]:
                break
            column = (row + shifts[turn]) % n_groups
            counter_await(user_rounds + row, turn)
            counter_await(item_rounds + column, turn)
            block_losses[row, column] = run_block(
                &problem, bounds[row, column, 0], bounds[row, column, 1]
            )
            counter_next(user_rounds + row)
            counter_next(item_rounds + column)
        restore_denormals(mode)
