# The step rules that keep moments for every parameter: AdaGrad, AdaDelta, RMSProp and Adam.
# A row's moments are two runs of `stride + 1` values; the last of each belongs to its bias.

from libc.math cimport exp2f, sqrtf


cdef enum:
    CHUNK = 128


cdef inline void precondition(
    const Step* step, float visits, float* slopes, float* first, float* second, Py_ssize_t n
) noexcept nogil:
    """Update the moments, and turn each slope into the move for a rate of 1."""
    cdef float epsilon = step.epsilon, slope, first_scale, second_scale
    cdef float long_memory = 0.95, short_memory = 0.9, adam_memory = 0.999
    cdef Py_ssize_t f
    if step.rule == ADAGRAD:
        for f in range(n):
            second[f] += slopes[f] * slopes[f]
            slopes[f] /= sqrtf(second[f] + epsilon)
    elif step.rule == RMSPROP:
        for f in range(n):
            second[f] += (1 - short_memory) * (slopes[f] * slopes[f] - second[f])
            slopes[f] /= sqrtf(second[f] + epsilon)
    elif step.rule == ADADELTA:
        for f in range(n):
            second[f] += (1 - long_memory) * (slopes[f] * slopes[f] - second[f])
            slope = slopes[f] * sqrtf((first[f] + epsilon) / (second[f] + epsilon))
            first[f] += (1 - long_memory) * (slope * slope - first[f])
            slopes[f] = slope
    else:
        first_scale = 1 / (1 - exp2f(visits * <float>-0.15200309))  # log2(0.9)
        second_scale = 1 / (1 - exp2f(visits * <float>-0.0014434169))  # log2(0.999)
        for f in range(n):
            first[f] += (1 - short_memory) * (slopes[f] - first[f])
            second[f] += (1 - adam_memory) * (slopes[f] * slopes[f] - second[f])
            slopes[f] = first_scale * first[f] / (sqrtf(second_scale * second[f]) + epsilon)


cdef inline void factor_moves(
    const Problem* problem, const Side* side, Py_ssize_t row, const float* other, float descent,
    Py_ssize_t start, Py_ssize_t n, float* moves,
) noexcept nogil:
    cdef Py_ssize_t f, offset = row * problem.stride + start
    cdef float* moments = side.moments + 2 * row * (problem.stride + 1) + start
    cdef float penalty = side.rows[row].penalty
    for f in range(n):
        moves[f] = descent * other[f] - penalty * side.factors[offset + f]
    if side.priors != NULL:
        for f in range(n):
            moves[f] += penalty * side.priors[offset + f]
    precondition(
        &problem.step, side.rows[row].visits, moves, moments, moments + problem.stride + 1, n
    )


cdef inline void move_bias(
    const Problem* problem, const Side* side, Py_ssize_t index, float descent
) noexcept nogil:
    cdef Row* row = side.rows + index
    cdef float* moments = side.moments + 2 * index * (problem.stride + 1) + problem.stride
    cdef float move = descent + row.bias_penalty * (row.bias_prior - row.bias)
    precondition(&problem.step, row.visits, &move, moments, moments + problem.stride + 1, 1)
    row.bias += problem.step.rate * row.bias_rate * move


cdef inline void move_entry(
    const Problem* problem, Py_ssize_t u, Py_ssize_t i, float descent
) noexcept nogil:
    cdef float[CHUNK] p_moves, q_moves
    cdef float* p = problem.users.factors + u * problem.stride
    cdef float* q = problem.items.factors + i * problem.stride
    cdef float p_rate = problem.step.rate * problem.users.rows[u].rate
    cdef float q_rate = problem.step.rate * problem.items.rows[i].rate
    cdef Py_ssize_t start = 0, n, f
    problem.users.rows[u].visits += 1
    problem.items.rows[i].visits += 1
    while start < problem.width:
        n = min(<Py_ssize_t>CHUNK, problem.width - start)
        factor_moves(problem, &problem.users, u, q + start, descent, start, n, p_moves)
        factor_moves(problem, &problem.items, i, p + start, descent, start, n, q_moves)
        for f in range(n):
            p[start + f] += p_rate * p_moves[f]
            q[start + f] += q_rate * q_moves[f]
        start += n
    if problem.biased:
        move_bias(problem, &problem.users, u, descent)
        move_bias(problem, &problem.items, i, descent)


cdef void move_by_moments(
    const Problem* problem, const Batch* batch, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(size):
        if batch.weights[lane] > 0 and batch.accumulated[lane] >= 0:
            move_entry(
                problem, batch.users.rows[lane], batch.items.rows[lane], batch.descents[lane]
            )
