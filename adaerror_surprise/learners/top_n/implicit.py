"""The top-N factors: AdaError steps on the positives, and a Gram matrix for all other cells.

With the items fixed, a user's objective is Σ_positives b w (1 − p·q)² + pᵀ H p, where b is an
item's weight and H = (Σ b q qᵀ + λ I) / W. In the coordinates p' = H^½ p and q' = H^−½ q the scores
are the same and the second term is a plain L2 penalty, so the ordinary SGD loop applies, and is
preconditioned.
"""

import numpy as np

from ...engine.adjacency import Adjacency
from ...engine.average import Average
from ...engine.learner import Record
from ...engine.schedule import Schedule, build_schedule
from ...engine.sgd import Sgd, Side
from ...engine.spectral import gram, noise_level, transform, truncated_svd
from ...engine.whitening import Whitening
from ...models import Factors, ImplicitFoldIn, Noise, Part
from ...models.fold_in import row_weights
from ...placement import beside, on_host
from ..fit import Fit
from . import constants
from .learner import TopNLearner
from .lone_rows import MergedRows
from .settings import TopNSettings


def positive_weight(n_positives: int, shape: tuple[int, int]) -> float:
    density = n_positives / shape[0] / shape[1]
    weight = constants.DENSE_WEIGHT * (constants.DENSE / density) ** constants.WEIGHT_POWER
    return min(weight, constants.MOST_WEIGHT)


class ImplicitLearner(TopNLearner):
    """Side 0 is the users, and side 1 the items."""

    CHANGING = (*TopNLearner.CHANGING, "_average", "_searched")

    def __init__(self, fit: Fit, confidences: np.ndarray, settings: TopNSettings) -> None:
        data, rng, threads = fit.data, fit.rng, fit.threads
        super().__init__(fit, settings, constants.EPOCHS)
        positive = slice(None) if confidences.all() else confidences > 0
        self._positive, self._n_rows = positive, len(data)
        merged = MergedRows(
            data.user_codes[positive], data.item_codes[positive], confidences[positive], data.shape
        )
        schedule = build_schedule(
            merged.codes[0], merged.codes[1], merged.shape, rng, threads, device=fit.device
        )
        tunes = settings.reg_all is None or settings.blends
        held = self._hold_out(*schedule.rows, merged.shape, tunes)
        self._slots = [schedule.user_slots[merged.rows[0]], schedule.item_slots[merged.rows[1]]]
        self._entries = merged.entries
        self._activity = [np.empty(n_rows, np.float32) for n_rows in merged.shape]
        for axis, power in enumerate(constants.ROW_POWERS):
            self._activity[axis][self._slots[axis]] = row_weights(merged.counts[axis], power)
        sizes = [np.bincount(slots).astype(np.float32) for slots in self._slots]
        self._row_weights = [self._activity[side] * sizes[side] for side in (0, 1)]
        self._n_positives = int(merged.counts[0].sum())
        self._noise_level = noise_level(self._n_positives, data.shape)
        automatic = positive_weight(self._n_positives, data.shape)
        self._positive_weight = 1 / (settings.negative_weight or 1 / automatic)

        self._rank = min(settings.n_factors, *merged.shape)  # Further factors would stay at zero.
        users, items = (Side(n_rows, self._rank) for n_rows in merged.shape)
        users.factors, items.factors = self._start(schedule, held)
        self.sgd = Sgd(schedule, users, items, np.ones(len(schedule.users), np.float32))
        weights = merged.confidences.take(schedule.positions)
        self._most_confidence = float(weights.max())
        weights *= self._entry_activity(schedule)
        self._held_weights = weights[held]
        weights[held] = 0
        entry_sizes = sizes[0].take(schedule.users) * sizes[1].take(schedule.items)
        self._heavy, self._held_sizes = np.flatnonzero(entry_sizes > 1), entry_sizes[held]
        self._heavy_sizes = fit.device.put(entry_sizes[self._heavy])
        self._n_trained = self._n_positives - float(self._held_sizes.sum())
        self.sgd.weights = weights * entry_sizes
        for side, weight, n in zip(self.sgd.sides, self._row_weights, schedule.counts, strict=True):
            side.rows["penalty"] = weight / np.maximum(n, 1)
        self._step = self._plan_step(
            constants.FIRST_STEP, constants.EPSILON, constants.TYPICAL_LOSS
        )
        self.sgd.to_device()
        self._factors, self._average = [users.factors, items.factors], Average()
        self._searched: list[np.ndarray] = []  # The item factors before the held-out rows rejoin.
        if settings.init_std_dev is None:
            self.runaway_loss = 3.0  # Factors of zero have a loss of 1.

    def _entry_activity(self, schedule: Schedule) -> np.ndarray:
        return self._activity[0].take(schedule.users) * self._activity[1].take(schedule.items)

    def _start(self, schedule: Schedule, held: np.ndarray) -> list[np.ndarray]:
        """Choose the penalty and return starting factors, both from the matrix's SVD.

        As W falls to 0 the solution becomes that SVD with every singular value lowered by λ / W,
        so one decomposition lets many penalties be tried.
        """
        settings, rows = self._settings, [np.delete(side, held) for side in schedule.rows]
        adjacency = [Adjacency(rows[n], rows[1 - n], schedule.shape[n]) for n in (0, 1)]
        del rows
        roots = [np.sqrt(weight) for weight in self._row_weights]
        left, singular_values, right = truncated_svd(
            adjacency, roots, self._rank, self._rng, self._threads
        )
        left /= roots[0][:, None]
        right /= roots[1][:, None]

        # A positive that is already fitted has less slope, the more so the larger W is.
        shrink = 1 / (1 + constants.SLACK * self._positive_weight**0.5)
        self._ridge: float = settings.reg_all or 0.0
        if settings.reg_all is None:
            ridge = min(self._noise_level, singular_values[0] * constants.RIDGE_RATIO)
            if len(held):
                ridge = self._best_ridge(left, singular_values, right, ridge)
            else:  # Too few positives to tell; small groups of users should still get a factor.
                ridge /= 2
            self._ridge = shrink * ridge
        # Weak components start small, not at zero, from which they could never grow.
        sizes = np.maximum(singular_values - self._ridge, singular_values / 20)
        lengths = np.sqrt(sizes * self._positive_weight * shrink).astype(np.float32)
        lengths *= _without_overshoot(left, right, lengths, schedule)
        for factors in (left, right):
            factors *= lengths
            if settings.init_std_dev is not None:
                shape = len(factors), self._rank
                factors[:, : shape[1]] = self._rng.normal(0, settings.init_std_dev, shape)
        return [left, right]

    def _best_ridge(
        self, left: np.ndarray, singular_values: np.ndarray, right: np.ndarray, guess: float
    ) -> float:
        """Walk from the guess until the NDCG falls on both sides, and return the peak's centre."""
        tried: dict[int, float] = {}
        highest = int(np.log(singular_values[0] / guess) / -np.log(constants.RIDGE_RATIO) - 0.01)
        while len(tried) < constants.MOST_RIDGES:
            best = max(tried, key=tried.__getitem__, default=0)
            nearby = [best + step for step in (0, -1, 1, -2, 2)]
            untried = [n for n in nearby if n not in tried and n <= highest]
            if not untried:
                break
            sizes = np.maximum(singular_values - guess / constants.RIDGE_RATIO ** untried[0], 0)
            scaled = right * sizes.astype(np.float32)
            tried[untried[0]] = self._check.ndcg(left, scaled, self._threads)
        steps, scores = np.array(list(tried.items())).T
        # The single best is a noisy choice, so all that come close get a say.
        votes = np.exp((scores / (scores.max() or 1) - 1) / constants.CLOSE)
        return guess / constants.RIDGE_RATIO ** np.average(steps, weights=votes)

    def _epoch(self, step_scale: float) -> Record:
        # What each side's factors must be multiplied by to be plain again. That waits for the end.
        back = [np.eye(self._factors[0].shape[1])] * 2
        losses = [self._half_epoch(side, step_scale, back) for side in (0, 1)]
        for factors, matrix in zip(self._factors, back, strict=True):
            transform(factors, matrix, self._threads)
        return {"train_loss": losses[-1] / self._n_trained, "penalty": self._ridge}

    def _half_epoch(self, side: int, step_scale: float, back: list[np.ndarray]) -> float:
        threads, moving, fixed = self._threads, self.sgd.sides[side], self.sgd.sides[1 - side]
        products = gram(fixed.factors, np.sqrt(self._row_weights[1 - side]), threads)
        products = back[1 - side].T @ products @ back[1 - side]
        if not np.isfinite(products).all():
            return np.inf
        root, inverse_root = Whitening.of(products / self._positive_weight, self._ridge)
        transform(moving.factors, back[side] @ root, threads)
        transform(fixed.factors, back[1 - side] @ inverse_root, threads)
        back[side], back[1 - side] = inverse_root, root

        fixed.rows["rate"] = 0
        moving.rows["rate"] = step_scale / self._row_weights[side]
        if self._settings.lr_all is None and self._settings.ada_lambda is None:
            curvatures = on_host(np.einsum("ij,ij->i", fixed.factors, fixed.factors))
            curvatures *= self._row_weights[1 - side]
            steepest = float(curvatures.max()) * self._most_confidence * constants.FIRST_STEP
            moving.rows["rate"] /= max(steepest / constants.STABLE_STEP, 1)
        shifts = self._rng.permutation(self.sgd.schedule.n_groups)
        heavy, accumulators = self._heavy, self.sgd.accumulators
        before = accumulators[heavy]
        loss = self.sgd.run_epoch(self._step, shifts, threads)
        # A merged positive is no noisier than each of its members.
        accumulators[heavy] = before + (accumulators[heavy] - before) / self._heavy_sizes
        return loss

    def _current(self) -> tuple[np.ndarray, np.ndarray]:
        return on_host(self._factors[0]), on_host(self._factors[1])

    def state(self) -> list[np.ndarray]:
        return [self.sgd.accumulators, *self._factors]

    def start_final(self, n_search_epochs: int) -> int:
        held, sgd = self._check.held_out, self.sgd
        assert sgd.weights is not None
        if len(held) and self._settings.blends:
            self._searched = [self._factors[1].copy()]
        sgd.weights[held] = beside(self._held_weights * self._held_sizes, sgd.weights)
        self._n_trained = self._n_positives
        sgd.accumulators[held] = sgd.accumulators.mean() * beside(self._held_weights, sgd.weights)
        return self.stopping.final_epochs(constants.FINAL_EPOCHS)

    def final_epoch(self, share_done: float) -> Record:
        record = self._epoch(1 - constants.ANNEALING * share_done)
        if 1 - share_done <= constants.AVERAGED_SHARE:
            self._average.add(self._factors)
        return record

    def fitted(self) -> list[Part]:
        schedule, k = self.sgd.schedule, self._settings.n_factors
        means = zip(self._average.mean(self._factors), self._slots, strict=True)
        pu, qi = (_rows(factors, slots, k) for factors, slots in means)
        noise = np.zeros(self._n_rows, np.float32)
        losses = on_host(self.sgd.accumulators) / self._entry_activity(schedule)
        noise[self._positive] = schedule.unsort(losses)[self._entries]
        powers = np.array(constants.ROW_POWERS)
        fold_in = ImplicitFoldIn(self._positive_weight, self._ridge, True, powers)
        return [Factors(pu, qi), Noise(noise), fold_in]

    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Return which of the data's rows were held out, and item factors that never saw them."""
        schedule, is_held = self.sgd.schedule, np.zeros(self._n_rows, bool)
        (marks := np.zeros(len(schedule.users), bool))[self._check.held_out] = True
        is_held[self._positive] = schedule.unsort(marks)[self._entries]
        (factors,) = self._searched or self._factors[1:]
        return is_held, _rows(factors, self._slots[1], self._rank)


def _without_overshoot(
    left: np.ndarray, right: np.ndarray, lengths: np.ndarray, schedule: Schedule
) -> np.float32:
    """The SVD's scores grow with W, where fitted ones stop at 1. Return the best rescaling."""
    sample = slice(None, None, 1 + len(schedule.users) // constants.START_SAMPLES)
    scores = (left[schedule.users[sample]] * right[schedule.items[sample]]) @ lengths**2
    return np.float32(np.clip(scores.sum() / (scores @ scores or 1), 0, 1) ** 0.5)


def _rows(factors: np.ndarray, which: np.ndarray, width: int) -> np.ndarray:
    """Return these rows, cut or filled with zeros to the width."""
    rows = on_host(factors)[which, :width]
    return rows if rows.shape[1] == width else np.pad(rows, [(0, 0), (0, width - rows.shape[1])])
