# What the SGD loop works on. engine/sgd.py holds, and checks, the same things as arrays.

cdef enum:
    BATCH = 16

cdef struct Row:
    float bias
    float bias_prior
    float bias_rate
    float bias_penalty
    float rate
    float penalty
    float visits
    float unused

cdef struct Side:
    float* factors
    const float* priors
    float* moments
    Row* rows

cdef struct Problem:
    Side users
    Side items
    Step step
    Loss loss
    const int* user_of
    const int* item_of
    const unsigned char* batch_sizes
    const float* targets
    const float* weights
    float* accumulators
    Py_ssize_t width
    Py_ssize_t stride
    bint biased
    bint rows_differ
    bint is_scattered

# One side of a batch: a row becomes keep * itself + gain * its partner + shrink * its prior.
cdef struct Lanes:
    int[BATCH] rows
    float[BATCH] rate, penalty, keep, gain, shrink

cdef struct Batch:
    Lanes users, items
    float[BATCH] targets, weights, scores, accumulated, rates, descents, total_losses


cdef float* start_of(array) except? NULL:
    cdef float[::1] flat
    if array is None:
        return NULL
    flat = array.reshape(-1, copy=False)
    return &flat[0]


cdef Side unpack_side(Row[::1] rows, factors, priors, moments) except *:
    return Side(start_of(factors), start_of(priors), start_of(moments), &rows[0])


cdef Problem unpack(entries, users, items, objective, step) except *:
    cdef const int[::1] user_of, item_of
    cdef const unsigned char[::1] batch_sizes
    cdef Problem problem
    user_of, item_of, batch_sizes, targets, weights, accumulators = entries
    loss, problem.biased, n_factors, problem.is_scattered = objective
    rule, rate, floor, epsilon, threshold = step
    problem.users = unpack_side(users[0], users[1], users[2], users[3])
    problem.items = unpack_side(items[0], items[1], items[2], items[3])
    problem.loss, problem.step = LOSSES[loss], Step(RULES[rule], rate, floor, epsilon, threshold)
    problem.user_of, problem.item_of = &user_of[0], &item_of[0]
    problem.batch_sizes = &batch_sizes[0]
    problem.targets, problem.weights = start_of(targets), start_of(weights)
    problem.accumulators = start_of(accumulators)
    problem.width = (n_factors + LANES - 1) // LANES * LANES
    problem.stride = users[1].shape[1]
    problem.rows_differ = rows_differ(problem.users.rows, len(users[0])) or rows_differ(
        problem.items.rows, len(items[0])
    )
    return problem


cdef bint rows_differ(const Row* rows, Py_ssize_t n_rows) noexcept:
    cdef Py_ssize_t n
    for n in range(n_rows):
        if rows[n].rate != rows[0].rate or rows[n].penalty != rows[0].penalty:
            return True
    return False
