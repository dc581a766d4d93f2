# The losses. The descent is minus the derivative by the score; for the squared loss it is half of
# that, as in Surprise.

cdef struct Misfit:
    vec loss, descent


cdef inline vec vec_exp(vec x) noexcept nogil:
    """exp(x / 64) by its series, squared six times; x is held within ±30."""
    cdef vec power = vec_all(1.0 / 5040), limit = vec_all(-30)
    cdef int n
    x = vec_mul(vec_min(vec_all(30), vec_if_above(limit, x, limit, x)), vec_all(1.0 / 64))
    power = vec_mul_add(power, x, vec_all(1.0 / 720))
    power = vec_mul_add(power, x, vec_all(1.0 / 120))
    power = vec_mul_add(power, x, vec_all(1.0 / 24))
    power = vec_mul_add(power, x, vec_all(1.0 / 6))
    power = vec_mul_add(power, x, vec_all(0.5))
    power = vec_mul_add(power, x, vec_all(1))
    power = vec_mul_add(power, x, vec_all(1))
    for n in range(6):
        power = vec_mul(power, power)
    return power


cdef inline vec vec_log1p(vec x) noexcept nogil:
    """2 atanh(x / (2 + x)) by its series, for x from 0 to 1."""
    cdef vec z = vec_div(x, vec_add(vec_all(2), x)), square = vec_mul(z, z), total = vec_all(0)
    cdef int n
    for n in range(13, 0, -2):
        total = vec_mul_add(total, square, vec_all(2.0 / n))
    return vec_mul(total, z)


cdef inline Misfit misfit_of(Loss loss, vec target, vec score) noexcept nogil:
    cdef vec zero = vec_all(0), one = vec_all(1), wrong, odds
    cdef Misfit misfit
    if loss == SQUARED:
        misfit.descent = vec_sub(target, score)
        misfit.loss = vec_mul(misfit.descent, misfit.descent)
        return misfit
    wrong = vec_sub(zero, vec_mul(target, score))
    if loss == EXPONENTIAL:
        misfit.loss = misfit.descent = vec_exp(wrong)
    elif loss == HINGE:
        misfit.descent = vec_if_above(wrong, vec_all(-1), one, zero)
        misfit.loss = vec_mul(misfit.descent, vec_add(one, wrong))
    else:
        odds = vec_exp(vec_min(wrong, vec_sub(zero, wrong)))
        misfit.loss = vec_add(vec_if_above(wrong, zero, wrong, zero), vec_log1p(odds))
        misfit.descent = vec_div(vec_if_above(wrong, zero, one, odds), vec_add(one, odds))
    misfit.descent = vec_mul(target, misfit.descent)
    return misfit
