"""The kernels' equations in plain float64 NumPy, one entry at a time."""

import numpy as np

from adaerror_surprise.scoring.limits import ItemSets


def sets_of(marks, rows):
    """Every item is named twice, in no order."""
    lists = [np.random.default_rng(0).permutation(np.flatnonzero(m).repeat(2)) for m in marks]
    indptr = np.cumsum([0, *map(len, lists)], dtype=np.int32)
    return ItemSets(rows, indptr, np.concatenate(lists).astype(np.int32))


def visiting_order(schedule, shifts):
    for shift in shifts:
        for row in range(schedule.n_groups):
            yield from range(*schedule.bounds[row, (row + shift) % schedule.n_groups])


def loss_and_pull(name, target, score):
    margin = target * score
    return {
        "squared": ((target - score) ** 2, target - score),
        "exponential": (np.exp(-margin), target * np.exp(-margin)),
        "logistic": (np.log1p(np.exp(-margin)), target / (1 + np.exp(margin))),
        "hinge": (max(1 - margin, 0), target * (margin < 1)),
    }[name]


def moment_move(rule, epsilon, slope, first, second, visits):
    """Return the move for a rate of 1, updating the moments in place."""
    if rule == "adagrad":
        second += slope**2
        return slope / np.sqrt(second + epsilon)
    if rule == "rmsprop":
        second[:] = 0.9 * second + 0.1 * slope**2
        return slope / np.sqrt(second + epsilon)
    if rule == "adadelta":
        second[:] = 0.95 * second + 0.05 * slope**2
        move = slope * np.sqrt((first + epsilon) / (second + epsilon))
        first[:] = 0.95 * first + 0.05 * move**2
        return move
    first[:] = 0.9 * first + 0.1 * slope
    second[:] = 0.999 * second + 0.001 * slope**2
    return first / (1 - 0.9**visits) / (np.sqrt(second / (1 - 0.999**visits)) + epsilon)


class PlainSide:
    """A row is its factors followed by its bias."""

    def __init__(self, side, biased):
        k, rows = side.n_factors, side.rows

        def joined(of_factors, of_bias):
            return np.column_stack([np.broadcast_to(of_factors, (len(rows), k)), of_bias]).astype(
                float
            )

        self.values = joined(side.factors[:, :k], rows["bias"] * biased)
        self.priors = joined(0 if side.priors is None else side.priors[:, :k], rows["bias_prior"])
        self.rates = joined(rows["rate"][:, None], rows["bias_rate"] * biased)
        self.penalties = joined(rows["penalty"][:, None], rows["bias_penalty"])
        self.moments = np.zeros((len(rows), 2, k + 1))
        self.visits = np.zeros(len(rows))

    def step(self, row, data_slope, rate, step):
        rates, distance = rate * self.rates[row], self.values[row] - self.priors[row]
        self.visits[row] += 1
        if step.rule in ("constant", "adaerror", "two_rate"):
            shrink = np.minimum(rates * self.penalties[row], 1)
            self.values[row] += rates * data_slope - shrink * distance
        else:
            slope = data_slope - self.penalties[row] * distance
            move = moment_move(step.rule, step.epsilon, slope, *self.moments[row], self.visits[row])
            self.values[row] += rates * move


class PlainSgd:
    def __init__(self, sgd):
        self.sgd = sgd
        self.users, self.items = (PlainSide(side, sgd.biased) for side in sgd.sides)
        self.accumulators = sgd.accumulators.astype(float)

    def run_epoch(self, step, shifts):
        sgd, total = self.sgd, 0.0
        for n in visiting_order(sgd.schedule, shifts):
            weight = 1.0 if sgd.weights is None else sgd.weights[n]
            if weight == 0 or self.accumulators[n] < 0:
                continue
            u, i = sgd.schedule.users[n], sgd.schedule.items[n]
            p, q = self.users.values[u].copy(), self.items.values[i].copy()
            score = p[:-1] @ q[:-1] + p[-1] + q[-1]
            loss, pull = weight * np.array(loss_and_pull(sgd.loss, sgd.targets[n], score))
            total += loss
            self.accumulators[n] += loss
            rate = step.rate
            if step.rule == "adaerror":
                rate = rate / np.sqrt(self.accumulators[n] + step.epsilon) + step.floor
            elif step.rule == "two_rate":
                rate *= 0.9 if loss > step.threshold else 1.1
            p[-1] = q[-1] = 1
            self.users.step(u, pull * q, rate, step)
            self.items.step(i, pull * p, rate, step)
        return total
