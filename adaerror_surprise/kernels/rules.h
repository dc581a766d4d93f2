/* The losses and the step rules, for the processor's vectors and for a GPU's threads alike.
 * It needs vector.h before it. */

typedef enum { CONSTANT, ADAERROR, TWO_RATE, ADAGRAD, ADADELTA, RMSPROP, ADAM } Rule;
typedef enum { SQUARED, EXPONENTIAL, LOGISTIC, HINGE } Loss;

typedef struct {
    Rule rule;
    float rate, floor, epsilon, threshold;
} Step;

/* The descent is minus the loss's derivative by the score; for the squared loss it is half of
 * that, as in Surprise. */
typedef struct {
    vec loss, descent;
} Misfit;

/* exp(x / 64) by its series, squared six times; x is held within 30 of zero. */
static inline vec vec_exp(vec x) {
    vec power = vec_all(1.0f / 5040), limit = vec_all(-30.0f);
    x = vec_mul(vec_min(vec_all(30.0f), vec_if_above(limit, x, limit, x)), vec_all(1.0f / 64));
    power = vec_mul_add(power, x, vec_all(1.0f / 720));
    power = vec_mul_add(power, x, vec_all(1.0f / 120));
    power = vec_mul_add(power, x, vec_all(1.0f / 24));
    power = vec_mul_add(power, x, vec_all(1.0f / 6));
    power = vec_mul_add(power, x, vec_all(0.5f));
    power = vec_mul_add(power, x, vec_all(1.0f));
    power = vec_mul_add(power, x, vec_all(1.0f));
    for (int n = 0; n < 6; n++) power = vec_mul(power, power);
    return power;
}

/* 2 atanh(x / (2 + x)) by its series, for x from 0 to 1. */
static inline vec vec_log1p(vec x) {
    vec z = vec_div(x, vec_add(vec_all(2.0f), x)), square = vec_mul(z, z), total = vec_all(0.0f);
    for (int n = 13; n > 0; n -= 2) total = vec_mul_add(total, square, vec_all(2.0f / n));
    return vec_mul(total, z);
}

static inline Misfit misfit_of(Loss loss, vec target, vec score) {
    vec zero = vec_all(0.0f), one = vec_all(1.0f), wrong, odds;
    Misfit misfit;
    if (loss == SQUARED) {
        misfit.descent = vec_sub(target, score);
        misfit.loss = vec_mul(misfit.descent, misfit.descent);
        return misfit;
    }
    wrong = vec_sub(zero, vec_mul(target, score));
    if (loss == EXPONENTIAL) {
        misfit.loss = misfit.descent = vec_exp(wrong);
    } else if (loss == HINGE) {
        misfit.descent = vec_if_above(wrong, vec_all(-1.0f), one, zero);
        misfit.loss = vec_mul(misfit.descent, vec_add(one, wrong));
    } else {
        odds = vec_exp(vec_min(wrong, vec_sub(zero, wrong)));
        misfit.loss = vec_add(vec_if_above(wrong, zero, wrong, zero), vec_log1p(odds));
        misfit.descent = vec_div(vec_if_above(wrong, zero, one, odds), vec_add(one, odds));
    }
    misfit.descent = vec_mul(target, misfit.descent);
    return misfit;
}

static inline vec rate_of(const Step *step, vec loss, vec accumulated) {
    vec rate = vec_all(step->rate);
    if (step->rule == ADAERROR) {
        rate = vec_div(rate, vec_sqrt(vec_add(accumulated, vec_all(step->epsilon))));
        return vec_add(rate, vec_all(step->floor));
    }
    if (step->rule != TWO_RATE) return rate;
    return vec_mul(rate, vec_if_above(loss, vec_all(step->threshold), vec_all(0.9f), vec_all(1.1f)));
}

/* The share of its way to its prior that a row goes. More would carry it past, and flip its sign. */
static inline vec shrink_of(vec step, vec penalty) {
    return vec_min(vec_mul(step, penalty), vec_all(1.0f));
}
