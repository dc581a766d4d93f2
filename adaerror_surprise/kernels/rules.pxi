# The losses and the step rules are in a C header, which the GPU's kernels share.

cdef extern from "rules.h" nogil:
    ctypedef enum Rule:
        CONSTANT, ADAERROR, TWO_RATE, ADAGRAD, ADADELTA, RMSPROP, ADAM
    ctypedef enum Loss:
        SQUARED, EXPONENTIAL, LOGISTIC, HINGE
    ctypedef struct Step:
        Rule rule
        float rate
        float floor
        float epsilon
        float threshold
    ctypedef struct Misfit:
        vec loss
        vec descent
    Misfit misfit_of(Loss loss, vec target, vec score)
    vec rate_of(const Step* step, vec loss, vec accumulated)
    vec shrink_of(vec step, vec penalty)

RULES = {
    "constant": CONSTANT, "adaerror": ADAERROR, "two_rate": TWO_RATE, "adagrad": ADAGRAD,
    "adadelta": ADADELTA, "rmsprop": RMSPROP, "adam": ADAM,
}
LOSSES = {"squared": SQUARED, "exponential": EXPONENTIAL, "logistic": LOGISTIC, "hinge": HINGE}
