"""The default top-N fit: AdaError steps on the positives, and a Gram matrix for all other cells.

With the items fixed, a user's objective is Σ_positives w (1 − p·q)² + pᵀ H p, where
H = (Σ q qᵀ + λ I) / W. In the coordinates p' = H^½ p and q' = H^−½ q the scores are the same
and the second term is a plain L2 penalty, so the ordinary SGD loop applies, and is preconditioned.
"""

from typing import Any

import numpy as np

from ..data import Ratings
from ..scoring.fold_in import square_roots
from ..threads import Threads
from .average import Average
from .driver import Record
from .lone_rows import MergedRows
from .partners import Partners
from .schedule import Schedule, build_schedule
from .sgd import Sgd, Side
from .spectral import gram, noise_level, transform, truncated_svd
from .topn_learner import TopNLearner
from .topn_settings import TopNSettings

_USER_POWER = -0.15  # A user's weight a is their count to this power.
_DENSE, _DENSE_WEIGHT, _MOST_WEIGHT = 0.05, 0.8, 20  # W goes with 1 / √density.
_FIRST_STEP, _EPSILON, _TYPICAL_LOSS = 1.0, 60.0, 0.5
_STABLE_STEP = 1.5  # Times a positive's curvature; 2 would overshoot for ever.
_FINAL_EPOCHS, _ANNEALING, _AVERAGED_SHARE = 12, 0.5, 0.5
_CUTOFF_RATIO, _MOST_CUTOFFS, _CLOSE = 0.75, 16, 0.01
_SLACK = 0.17


def user_weights(counts: np.ndarray) -> np.ndarray:
    counts = np.maximum(counts, 1)
    weights = counts**_USER_POWER
    return (weights / np.average(weights, weights=counts)).astype(np.float32)


def positive_weight(n_positives: int, shape: tuple[int, int]) -> float:
    density = n_positives / shape[0] / shape[1]
    return min(_DENSE_WEIGHT * (_DENSE / density) ** 0.5, _MOST_WEIGHT)


class ImplicitLearner(TopNLearner):
    """Side 0 is the users, and side 1 the items."""

    CHANGING = (*TopNLearner.CHANGING, "_average")
    _MOST_EPOCHS, _PATIENCE, _UNWATCHED_EPOCHS = 100, 2, 10

    def __init__(
        self,
        data: Ratings,
        confidences: np.ndarray,
        settings: TopNSettings,
        rng: np.random.Generator,
        threads: Threads,
    ) -> None:
        super().__init__(settings, rng, threads)
        positive = slice(None) if confidences.all() else confidences > 0
        self._positive, self._n_rows = positive, len(data)
        merged = MergedRows(
            data.user_codes[positive], data.item_codes[positive], confidences[positive], data.shape
        )
        schedule = build_schedule(merged.codes[0], merged.codes[1], merged.shape, rng, threads)
        held = self._hold_out(*schedule.rows, merged.shape, tunes=settings.reg_all is None)
        self._slots = [schedule.user_slots[merged.rows[0]], schedule.item_slots[merged.rows[1]]]
        self._entries = merged.entries
        self._activity = np.empty(merged.shape[0], np.float32)
        self._activity[self._slots[0]] = user_weights(merged.counts[0])
        sizes = [np.bincount(slots).astype(np.float32) for slots in self._slots]
        self._row_weights = [self._activity * sizes[0], sizes[1]]
        self._n_positives = int(merged.counts[0].sum())
        self._noise_level = noise_level(self._n_positives, data.shape)
        automatic = positive_weight(self._n_positives, data.shape)
        self._positive_weight = 1 / (settings.negative_weight or 1 / automatic)

        self._rank = min(settings.n_factors, *merged.shape)  # Further factors would stay at zero.
        users, items = (Side(n_rows, self._rank) for n_rows in merged.shape)
        users.factors, items.factors = self._factors = self._start(schedule, held)
        self.sgd = Sgd(schedule, users, items, np.ones(len(schedule.users), np.float32))
        weights = merged.confidences.take(schedule.positions)
        self._most_confidence = float(weights.max())
        weights *= self._activity.take(schedule.users)
        self._held_weights = weights[held]
        weights[held] = 0
        entry_sizes = sizes[0].take(schedule.users) * sizes[1].take(schedule.items)
        self._heavy, self._held_sizes = np.flatnonzero(entry_sizes > 1), entry_sizes[held]
        self._heavy_sizes = entry_sizes[self._heavy]
        self._n_trained = self._n_positives - float(self._held_sizes.sum())
        self.sgd.weights = weights * entry_sizes
        for side, weight, n in zip(self.sgd.sides, self._row_weights, schedule.counts, strict=True):
            side.rows["penalty"] = weight / np.maximum(n, 1)
        self._step = self._plan_step(_FIRST_STEP, _EPSILON, _TYPICAL_LOSS)
        self._average = Average()
        if settings.init_std_dev is None:
            self.runaway_loss = 3.0  # Factors of zero have a loss of 1.

    def _start(self, schedule: Schedule, held: np.ndarray) -> list[np.ndarray]:
        """Choose the penalty and return starting factors, both from the matrix's SVD.

        As W falls to 0 the solution becomes that SVD with every singular value lowered by λ / W,
        so one decomposition lets many penalties be tried.
        """
        settings, rows = self._settings, [np.delete(side, held) for side in schedule.rows]
        partners = [Partners(rows[n], rows[1 - n], schedule.shape[n]) for n in (0, 1)]
        del rows
        roots = [np.sqrt(weight) for weight in self._row_weights]
        left, singular_values, right = truncated_svd(
            partners, roots, self._rank, self._rng, self._threads
        )
        left /= roots[0][:, None]
        right /= roots[1][:, None]

        # A positive that is already fitted pulls less, the more so the larger W is.
        shrink = 1 / (1 + _SLACK * self._positive_weight**0.5)
        self._cutoff: float = settings.reg_all or 0.0
        if settings.reg_all is None:
            cutoff = min(self._noise_level, singular_values[0] * _CUTOFF_RATIO)
            if len(held):
                cutoff = self._best_cutoff(left, singular_values, right, cutoff)
            else:  # Too few positives to tell; small groups of users should still get a factor.
                cutoff /= 2
            self._cutoff = shrink * cutoff
        # Weak components start small, not at zero, from which they could never grow.
        sizes = np.maximum(singular_values - self._cutoff, singular_values / 20)
        lengths = np.sqrt(sizes * self._positive_weight * shrink).astype(np.float32)
        for factors in (left, right):
            factors *= lengths
            if settings.init_std_dev is not None:
                shape = len(factors), self._rank
                factors[:, : shape[1]] = self._rng.normal(0, settings.init_std_dev, shape)
        return [left, right]

    def _best_cutoff(
        self, left: np.ndarray, singular_values: np.ndarray, right: np.ndarray, guess: float
    ) -> float:
        """Walk from the guess until the NDCG falls on both sides, and return the peak's centre."""
        tried: dict[int, float] = {}
        highest = int(np.log(singular_values[0] / guess) / -np.log(_CUTOFF_RATIO) - 0.01)
        while len(tried) < _MOST_CUTOFFS:
            best = max(tried, key=tried.__getitem__, default=0)
            nearby = [best + step for step in (0, -1, 1, -2, 2)]
            untried = [n for n in nearby if n not in tried and n <= highest]
            if not untried:
                break
            sizes = np.maximum(singular_values - guess / _CUTOFF_RATIO ** untried[0], 0)
            scaled = right * sizes.astype(np.float32)
            tried[untried[0]] = self._check.ndcg(left, scaled, self._threads)
        steps, scores = np.array(list(tried.items())).T
        # The single best is a noisy choice, so all that come close get a say.
        votes = np.exp((scores / (scores.max() or 1) - 1) / _CLOSE)
        return guess / _CUTOFF_RATIO ** np.average(steps, weights=votes)

    def _epoch(self, step_scale: float) -> Record:
        # What each side's factors must be multiplied by to be plain again. That waits for the end.
        back = [np.eye(self._factors[0].shape[1])] * 2
        losses = [self._half_epoch(side, step_scale, back) for side in (0, 1)]
        for factors, matrix in zip(self._factors, back, strict=True):
            transform(factors, matrix, self._threads)
        return {"train_loss": losses[-1] / self._n_trained, "penalty": self._cutoff}

    def _half_epoch(self, side: int, step_scale: float, back: list[np.ndarray]) -> float:
        threads, (moving, fixed) = self._threads, self.sgd.sides[:: 1 - 2 * side]
        products = gram(fixed.factors, np.sqrt(self._row_weights[1 - side]), threads)
        products = back[1 - side].T @ products @ back[1 - side]
        if not np.isfinite(products).all():
            return np.inf
        root, inverse_root = square_roots(products / self._positive_weight, self._cutoff)
        transform(moving.factors, back[side] @ root, threads)
        transform(fixed.factors, back[1 - side] @ inverse_root, threads)
        back[side], back[1 - side] = inverse_root, root

        fixed.rows["rate"] = 0
        moving.rows["rate"] = step_scale / self._row_weights[side]
        if self._settings.lr_all is None and self._settings.ada_lambda is None:
            curvatures = np.einsum("ij,ij->i", fixed.factors, fixed.factors)
            curvatures *= self._row_weights[1 - side]
            steepest = float(curvatures.max()) * self._most_confidence * _FIRST_STEP
            moving.rows["rate"] /= max(steepest / _STABLE_STEP, 1)
        shifts = self._rng.permutation(self.sgd.schedule.n_groups)
        heavy, accumulators = self._heavy, self.sgd.accumulators
        before = accumulators[heavy]
        loss = self.sgd.run_epoch(self._step, shifts, threads)
        # A merged positive is no noisier than each of its members.
        accumulators[heavy] = before + (accumulators[heavy] - before) / self._heavy_sizes
        return loss

    def _current(self) -> tuple[np.ndarray, np.ndarray]:
        return self._factors[0], self._factors[1]

    def state(self) -> list[np.ndarray]:
        return [self.sgd.accumulators, *self._factors]

    def start_final(self, n_search_epochs: int) -> int:
        held, sgd = self._check.held_out, self.sgd
        assert sgd.weights is not None
        sgd.weights[held] = self._held_weights * self._held_sizes
        self._n_trained = self._n_positives
        sgd.accumulators[held] = sgd.accumulators.mean() * self._held_weights
        return self.stopping.final_epochs(_FINAL_EPOCHS)

    def final_epoch(self, share_done: float) -> Record:
        record = self._epoch(1 - _ANNEALING * share_done)
        if 1 - share_done <= _AVERAGED_SHARE:
            self._average.add(self._factors)
        return record

    def fitted(self) -> dict[str, Any]:
        schedule, k = self.sgd.schedule, self._settings.n_factors
        means = zip(self._average.mean(self._factors), self._slots, strict=True)
        pu, qi = (_rows(factors, slots, k) for factors, slots in means)
        noise = np.zeros(self._n_rows, np.float32)
        losses = self.sgd.accumulators / self._activity.take(schedule.users)
        noise[self._positive] = schedule.unsort(losses)[self._entries]
        objective = {"_positive_weight": self._positive_weight, "_cutoff": self._cutoff}
        return {"pu": pu, "qi": qi, "_noise": noise, **objective}


def _rows(factors: np.ndarray, which: np.ndarray, width: int) -> np.ndarray:
    """Return these rows, cut or filled with zeros to the width."""
    rows = factors[which, :width]
    return rows if rows.shape[1] == width else np.pad(rows, [(0, 0), (0, width - rows.shape[1])])
