# From a batch's scores to its steps: the step rule and the penalty, a vector at a time.

cdef inline void plan_moves(Lanes* lanes, Py_ssize_t at, vec rate, vec descent) noexcept nogil:
    cdef vec step = vec_mul(rate, vec_load(lanes.rate + at))
    cdef vec shrink = shrink_of(step, vec_load(lanes.penalty + at))
    vec_store(lanes.shrink + at, shrink)
    vec_store(lanes.keep + at, vec_sub(vec_all(1), shrink))
    vec_store(lanes.gain + at, vec_mul(step, descent))


cdef inline void size_steps(
    const Problem* problem, Batch* batch, Py_ssize_t at, const float* in_batch
) noexcept nogil:
    """Work out the lanes from `at` on. `in_batch` is 0 for lanes past the batch's end."""
    cdef vec weight = vec_mul(vec_load(batch.weights + at), vec_load(in_batch + at))
    weight = vec_if_above(vec_all(0), vec_load(batch.accumulated + at), vec_all(0), weight)
    cdef Misfit misfit = misfit_of(
        problem.loss, vec_load(batch.targets + at), vec_load(batch.scores + at)
    )
    cdef vec loss = vec_mul(weight, misfit.loss), descent = vec_mul(weight, misfit.descent)
    cdef vec accumulated = vec_add(vec_load(batch.accumulated + at), loss)
    cdef vec rate = rate_of(&problem.step, loss, accumulated)
    rate = vec_if_above(weight, vec_all(0), rate, vec_all(0))
    vec_store(batch.accumulated + at, accumulated)
    vec_store(batch.total_losses + at, vec_add(vec_load(batch.total_losses + at), loss))
    vec_store(batch.rates + at, rate)
    vec_store(batch.descents + at, descent)
    plan_moves(&batch.users, at, rate, descent)
    plan_moves(&batch.items, at, rate, descent)
