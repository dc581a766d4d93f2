"""The epochs of the SGD rating models: what is held out, tuned, annealed and averaged."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..data import Ratings
from ..scoring.fold_in import RowRule
from ..threads import Threads
from .average import Average
from .driver import Record, Stopping
from .holdout import held_out_share, hold_out
from .partners import Partners
from .penalties import COUNT_POWER, penalty_correction
from .priors import PriorRegression
from .rating_start import RatingStart
from .schedule import build_schedule
from .settings import SIDE_PARTS, RatingSettings
from .sgd import Sgd, Side, root_mean_square

_MOST_EPOCHS, _UNWATCHED_EPOCHS, _FINAL_EPOCHS = 300, 40, 18
_WARM_UP, _PATIENCE = 6, 5
_PENALTY_LIMITS = (0.01, 3.0)  # Relative to the start.
_ANNEALING, _AVERAGED_SHARE = 0.9, 0.8
_OVERFITTING, _BRAKE, _BRAKE_SHARE = 1.005, 0.7, 0.4
_NEW_ROW_PENALTY = 20

Weigh = Callable[[Sgd], np.ndarray]  # Each entry's weight in the next epoch, in schedule order.


class RatingLearner:
    """A `driver.Learner`. Side 0 is the users, and side 1 the items."""

    loss_name = "train_rmse"

    def __init__(
        self,
        data: Ratings,
        settings: RatingSettings,
        optimizer: tuple[str, float],
        rng: np.random.Generator,
        threads: Threads,
        weigh: Weigh | None = None,
    ) -> None:
        self._settings, self._rng, self._threads, self._weigh = settings, rng, threads, weigh
        schedule = build_schedule(data.user_codes, data.item_codes, data.shape, rng, threads)
        users, items = (Side(n_rows, settings.n_factors) for n_rows in data.shape)
        centred = (data.values - data.mean).astype(np.float32).take(schedule.positions)
        self.sgd = Sgd(schedule, users, items, centred, settings.biased)
        self._tuned = [n for n in (0, 1) if settings._given("reg", SIDE_PARTS[n][0]) is None]
        self._held_out = self._hold_out()
        self._start = RatingStart(self.sgd, data.mean, settings, optimizer, rng)
        self.runaway_loss = self._start.runaway_loss
        self.stopping = self._plan_stopping()
        self._regressions = self._start_priors() if settings.priors else []

        self._shifts = np.arange(schedule.n_groups)
        self._mean_loss = self._start.size**2
        self._epochs_done = np.zeros(1, int)  # Arrays, so that early stopping restores them.
        self._penalty_scale = np.ones(1)
        self._step_scale = 1.0
        self._held_out_rmse = self._least_rmse = math.inf
        self._average = Average()

    def search_epoch(self) -> Record:
        record = self._epoch(self._step_scale)
        if not len(self._held_out):
            return record
        errors = self.sgd.errors(self._held_out)
        self._held_out_rmse = record["valid_rmse"] = root_mean_square(errors)
        if self._tuned and self._epochs_done[0] > _WARM_UP and self._epochs_done[0] % 2 == 0:
            correction = penalty_correction(self.sgd, self._held_out, errors)
            self._scale_penalties(correction ** (self._start.steps.slowness**-0.5))
        if self._brakes() and self._held_out_rmse > self._least_rmse * _OVERFITTING:
            self._step_scale *= _BRAKE
        self._least_rmse = min(self._least_rmse, self._held_out_rmse)
        return record

    def held_out_loss(self) -> float:
        return self._held_out_rmse

    def state(self) -> list[np.ndarray]:
        return [self._epochs_done, self._penalty_scale, *self.sgd.state()]

    def start_final(self, n_search_epochs: int) -> int:
        sgd = self.sgd
        if len(self._held_out):
            # Rejoining rows are trusted as far as trained rows with a like error would be.
            squares = sgd.errors(self._held_out) ** 2
            typical = sgd.accumulators.sum(dtype=float) / (len(sgd.targets) - len(squares))
            sgd.accumulators[self._held_out] = squares * (typical / (squares.mean() or 1))
        sgd.weights, self._held_out = None, self._held_out[:0]
        # A given penalty may be too weak to stop overfitting; then only stopping early does.
        wanted = min(n_search_epochs, _FINAL_EPOCHS) if self._tuned else n_search_epochs // 4 + 1
        return self.stopping.final_epochs(wanted)

    def final_epoch(self, share_done: float) -> Record:
        # Small steps have little jitter to remove, and cannot spare the progress.
        jitter = 1 / self._start.steps.slowness
        record = self._epoch(self._step_scale * (1 - _ANNEALING * jitter * share_done))
        if 1 - share_done <= _AVERAGED_SHARE * jitter:
            self._average.add(self._parameters())
        return record

    def fitted(self) -> dict[str, Any]:
        """Return the model's attributes as they stand, averaged if any epochs were."""
        pu, qi, bu, bi = self._average.mean(self._parameters())
        schedule, offset = self.sgd.schedule, self._start.offset
        users, items = schedule.user_slots, schedule.item_slots
        pu, qi = schedule.restore(pu, qi, self._settings.n_factors)
        return {
            "pu": pu,
            "qi": qi,
            "bu": bu[users].astype(float) + offset,
            "bi": bi[items].astype(float),
            "new_user_bias_": self._new_row_bias(0, bi) + offset,
            "new_item_bias_": self._new_row_bias(1, bu),
            "_biased": bool(self._settings.biased),
            "_noise": schedule.unsort(self.sgd.accumulators),
            "_rules": np.array([self._row_rule(side) for side in (0, 1)]),
            "_user_priors": self._prior_shares(0)[items],
            "_item_priors": self._prior_shares(1)[users],
        }

    def _row_rule(self, side: int) -> RowRule:
        """Read the penalties' levels off one row, since each is a power of the count."""
        settings, bias = self._settings, SIDE_PARTS[side][1]
        row, count = self.sgd.sides[side].rows[0], max(self.sgd.schedule.counts[side][0], 1)
        power = COUNT_POWER if side in self._tuned else 1
        bias_power = 0 if settings._given("reg", bias) is None else 1
        scale, prior_power = self._regressions[side][1].scale_rule if self._regressions else (0, 0)
        return RowRule(
            float(row["penalty"]) * count ** (1 - power),
            power,
            float(row["bias_penalty"]) * count ** (1 - bias_power),
            bias_power,
            scale,
            prior_power,
            self._start.offset if side == 0 else 0,
            settings.biased and settings._given("lr", bias) != 0,
        )

    def _prior_shares(self, side: int) -> np.ndarray:
        k = self._settings.n_factors
        if not self._regressions:
            return np.zeros((self.sgd.schedule.shape[1 - side], k + 1), np.float32)
        _, of_factors, of_biases = self._regressions[side]
        return np.hstack([of_factors.coefficients[:, :k], of_biases.coefficients])

    def _brakes(self) -> bool:
        """Whether steps shrink on overfitting: the one defence left if epochs and L2 are given."""
        settings = self._settings
        defenceless = settings.n_epochs is not None and not self._tuned
        return defenceless and settings.early_stopping is None and settings.final_epochs != 0

    def _hold_out(self) -> np.ndarray:
        settings, share = self._settings, self._settings.validation_fraction
        if share is None:
            # A short run is over before held-out rows could change its course.
            long = settings.n_epochs is None or settings.n_epochs >= 2 * _WARM_UP
            adapts = long and settings.final_epochs != 0
            share = held_out_share(len(self.sgd.targets))
            if not (settings._stops_early() or (adapts and self._tuned)):
                # Small steps are slow to learn rows that rejoin late, so the brake gets few.
                share *= _BRAKE_SHARE if adapts and self._brakes() else 0
        schedule = self.sgd.schedule
        held = hold_out(*schedule.rows, schedule.shape, share, self._rng)
        if len(held):
            self.sgd.weights = np.ones_like(self.sgd.targets)
            self.sgd.weights[held] = 0
        return held

    def _plan_stopping(self) -> Stopping:
        settings = self._settings
        stops_early = settings._stops_early() and len(self._held_out) > 0
        total = settings._total_epochs(_MOST_EPOCHS if stops_early else _UNWATCHED_EPOCHS)
        automatic = total // 2 if self._tuned else (total + 2) // 3
        if not stops_early:
            return settings._stopping(total, automatic)
        patience = settings.n_iter_no_change or round(_PATIENCE * self._start.steps.slowness)
        least = 2 * _WARM_UP if self._tuned else 0
        return settings._stopping(total, automatic, patience, least)

    def _start_priors(self) -> list[tuple[Side, PriorRegression, PriorRegression]]:
        rows, shape = self.sgd.schedule.rows, self.sgd.schedule.shape
        partners = [Partners(rows[side], rows[1 - side], shape[side]) for side in (0, 1)]
        regressions = []
        for side, own, other in zip(self.sgd.sides, partners, partners[::-1], strict=True):
            of_factors = PriorRegression(own, other, side.factors.shape[1], self._threads)
            side.priors = of_factors.priors
            regressions.append((side, of_factors, PriorRegression(own, other, 1, self._threads)))
        return regressions

    def _epoch(self, step_scale: float) -> Record:
        if self._settings.shuffle:
            self._rng.shuffle(self._shifts)
        step = self._start.steps.step(int(self._epochs_done[0]), self._mean_loss, step_scale)
        total_weight: float = len(self.sgd.targets) - len(self._held_out)
        if self._weigh is not None:
            self.sgd.weights = self._weigh(self.sgd).astype(np.float32)
            self.sgd.weights[self._held_out] = 0
            total_weight = self.sgd.weights.sum(dtype=float)
        self._mean_loss = self.sgd.run_epoch(step, self._shifts, self._threads) / total_weight
        self._epochs_done += 1
        if self._epochs_done[0] % 2:
            self._threads.each(self._refresh_priors, self._regressions)
        return {"train_rmse": math.sqrt(self._mean_loss), "penalty": self._mean_penalty()}

    def _refresh_priors(self, regressions: tuple[Side, PriorRegression, PriorRegression]) -> None:
        side, of_factors, of_biases = regressions
        with np.errstate(all="ignore"):  # The driver reports divergence.
            of_factors.step(side.factors)
            if self._settings.biased:
                of_biases.step(side.rows["bias"][:, None])
                side.rows["bias_prior"] = of_biases.priors[:, 0]

    def _scale_penalties(self, factor: float) -> None:
        self._penalty_scale[:] = np.clip(self._penalty_scale * factor, *_PENALTY_LIMITS)
        for side in self._tuned:
            self.sgd.sides[side].rows["penalty"] = self._start.penalties[side] * self._penalty_scale

    def _mean_penalty(self) -> float:
        """The penalty per visit, comparable with reg_all."""
        pairs = zip(self.sgd.sides, self.sgd.schedule.counts, strict=True)
        return math.sqrt(math.prod(np.average(s.rows["penalty"], weights=n) for s, n in pairs))

    def _parameters(self) -> list[np.ndarray]:
        sides = self.sgd.sides
        return [side.factors for side in sides] + [side.rows["bias"] for side in sides]

    def _new_row_bias(self, side: int, partner_biases: np.ndarray) -> float:
        """Rows never seen are most like the rows seen once."""
        settings = self._settings
        frozen = settings._given("lr", SIDE_PARTS[side][1]) == 0
        if frozen or not (settings.biased and settings.baseline_start):
            return 0.0
        rows, counts = self.sgd.schedule.rows, self.sgd.schedule.counts
        lone = np.flatnonzero((counts[side] == 1).take(rows[side]))
        errors = self.sgd.targets[lone] - partner_biases[rows[1 - side][lone]]
        return float(errors.sum(dtype=float) / (len(lone) + _NEW_ROW_PENALTY))
