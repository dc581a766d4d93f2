"""The epochs of the SGD rating models: what is held out, tuned, annealed and averaged."""

import math
from collections.abc import Callable

import numpy as np

from ...chunks import chunks, sum_of_squares, where
from ...engine.average import Average
from ...engine.holdout import held_out_share, hold_out
from ...engine.learner import Learner, Record, Stopping
from ...engine.schedule import build_schedule
from ...engine.sgd import HELD_OUT, Sgd, Side, root_mean_square
from ...models import Biases, Factors, Noise, Part, RatingFoldIn
from ...models.row_solvers import RowRule
from ...placement import beside
from ..fit import Fit
from ..settings import EpochDefaults, Epochs, check_first_step, divergence_advice
from . import constants
from .effort import effort_for
from .held_out import HeldOut
from .penalties import penalty_correction
from .priors import Priors
from .settings import SIDE_PARTS, RatingSettings, given
from .start import RatingStart
from .steps import Optimizer

Weigh = Callable[[Sgd, int], np.ndarray]  # Each entry's weight in an epoch, in schedule order.
Study = Callable[[HeldOut], list[np.ndarray]]  # Its findings must always have the same shapes.


class RatingLearner(Learner[list[Part]]):
    """Side 0 is the users, and side 1 the items."""

    CHANGING = (
        *("sgd", "_rng", "_priors", "_shifts", "_average", "_epochs_done", "_mean_loss"),
        *("_penalty_scale", "_step_scale", "_held_out_rmse", "_least_rmse", "findings"),
    )
    loss_name = "train_rmse"

    def __init__(
        self,
        fit: Fit,
        settings: RatingSettings,
        optimizer: Optimizer,
        weigh: Weigh | None = None,
        study: Study | None = None,
    ) -> None:
        check_first_step(settings, settings.lr_all)
        data, rng, threads, shards = fit.data, fit.rng, fit.threads, fit.shards
        self._epochs, self._mean = Epochs(settings, settings.n_epochs), data.mean
        self.advice = divergence_advice(settings, settings.lr_all)
        self._settings, self._rng, self._threads, self._weigh = settings, rng, threads, weigh
        schedule = build_schedule(
            data.user_codes, data.item_codes, data.shape, rng, threads, shards, fit.device
        )
        self._effort = effort = effort_for(schedule, settings)
        users, items = (Side(n_rows, effort.rank) for n_rows in data.shape)
        centred, mean = np.empty(len(data), np.float32), data.mean

        def centre(part: slice) -> None:
            centred[part] = data.values.take(schedule.positions[part]) - mean

        threads.each(centre, chunks(len(data)))
        self._shards, self._n_entries = shards, shards.sum(len(data))
        self.sgd = Sgd(schedule, users, items, centred, settings.biased)
        self._tuned = [n for n in (0, 1) if given(settings, "reg", SIDE_PARTS[n][0]) is None]
        self._held_out = self._hold_out()
        self._n_held = shards.sum(len(self._held_out))
        self._start = RatingStart(
            self.sgd, self._held_out, mean, settings, optimizer, effort.haste, rng, threads
        )
        self.runaway_loss, self.noise = self._start.runaway_loss, self._start.noise
        self.sgd.to_device()
        self._study, self.findings = study, list[np.ndarray]()
        self.stopping = self._plan_stopping()
        sides = enumerate(self.sgd.sides if settings.priors else ())
        features = {table.SIDE: table.rows for table in fit.model().features}
        self._priors = [Priors(schedule, n, side, threads, features.get(n)) for n, side in sides]

        self._shifts = np.arange(schedule.n_groups)
        self._mean_loss = self._start.size**2
        self._epochs_done = np.zeros(1, int)  # Arrays, so that early stopping restores them.
        self._first_penalty, self._penalty_scale = self._mean_penalty(), np.ones(1)
        self._step_scale = 1.0
        self._held_out_rmse = self._least_rmse = math.inf
        self._average = Average()

    def search_epoch(self) -> Record:
        record = self._epoch(self._step_scale)
        if not self._n_held:
            return record
        errors = self.sgd.errors(self._held_out)
        self._held_out_rmse = record["valid_rmse"] = root_mean_square(errors, self._shards)
        if (
            self._tuned
            and self._epochs_done[0] > self._effort.warm_up
            and self._epochs_done[0] % 2 == 0
        ):
            correction = penalty_correction(self.sgd, self._held_out, errors, self._threads)
            self._scale_penalties(correction ** (self._start.steps.slowness**-0.5))
        if self._brakes() and self._held_out_rmse > self._least_rmse * constants.OVERFITTING:
            self._step_scale *= constants.BRAKE
        self._least_rmse = min(self._least_rmse, self._held_out_rmse)
        return record

    def held_out_loss(self) -> float:
        return self._held_out_rmse

    def state(self) -> list[np.ndarray]:
        return [self._epochs_done, self._penalty_scale, *self.sgd.state()]

    def start_final(self, n_search_epochs: int) -> int:
        sgd = self.sgd
        if self._n_held:
            # Rejoining rows are trusted as far as trained rows with a like error would be.
            errors, shards = sgd.errors(self._held_out), self._shards
            sgd.accumulators[self._held_out] = 0
            if self._study is not None:
                self.findings = self._study(HeldOut(sgd, self._held_out, errors))
            typical = shards.sum(float(sgd.accumulators.sum(dtype=float))) / (
                self._n_entries - self._n_held
            )
            mean_square = shards.sum(sum_of_squares(errors)) / self._n_held
            losses = errors**2 * (typical / (mean_square or 1))
            sgd.accumulators[self._held_out] = beside(losses, sgd.accumulators)
        self._held_out, self._n_held = self._held_out[:0], 0
        # A given penalty may be too weak to stop overfitting; then only stopping early does.
        wanted = (
            min(n_search_epochs, constants.FINAL_EPOCHS)
            if self._tuned
            else n_search_epochs // 4 + 1
        )
        return self.stopping.final_epochs(wanted)

    def final_epoch(self, share_done: float) -> Record:
        # Small steps have little jitter to remove, and cannot spare the progress.
        jitter = 1 / self._start.steps.slowness
        averages = 1 - share_done <= constants.AVERAGED_SHARE * jitter
        for priors in self._priors if averages else ():
            priors.freeze()
        record = self._epoch(
            self._step_scale * (1 - constants.ANNEALING * jitter * share_done), not averages
        )
        if averages:
            self._average.add(self._parameters())
        return record

    def finish(self) -> None:
        """Free what `fitted` does not need, to make room for its copies."""
        for priors in self._priors:
            priors.freeze()
        for side, factors in zip(
            self.sgd.sides, self._average.mean(self._parameters()), strict=False
        ):
            side.factors, side.priors, side.moments = factors, None, None

    def fitted(self) -> list[Part]:
        """Return the parts as they stand, averaged if any epochs were."""
        pu, qi, bu, bi = self._average.mean(self._parameters())
        schedule, offset, biased = self.sgd.schedule, self._start.offset, self._settings.biased
        users, items = schedule.user_slots, schedule.item_slots
        factors = Factors(*schedule.restore(pu, qi, self._settings.n_factors))
        biases = bu[users].astype(float) + offset, bi[items].astype(float)
        of_new_rows = self._new_row_bias(0, bi) + offset, self._new_row_bias(1, bu)
        noise = schedule.unsort(self.sgd.accumulators)
        rules = np.array([self._row_rule(side) for side in (0, 1)])
        return [
            factors,
            Biases(self._mean if biased else 0.0, *biases, *of_new_rows, bool(biased)),
            Noise(np.maximum(noise, 0, out=noise)),
            RatingFoldIn(rules, self._prior_shares(0, items), self._prior_shares(1, users)),
        ]

    def _row_rule(self, side: int) -> RowRule:
        """Read the penalties' levels off one row, since each is a power of the count."""
        settings, bias = self._settings, SIDE_PARTS[side][1]
        row, count = self.sgd.sides[side].rows[0], max(self.sgd.schedule.counts[side][0], 1)
        power = constants.COUNT_POWER if side in self._tuned else 1
        bias_power = 0 if given(settings, "reg", bias) is None else 1
        scale, prior_power = self._priors[side].scale_rule if self._priors else (0, 0)
        return RowRule(
            float(row["penalty"]) * count ** (1 - power),
            power,
            float(row["bias_penalty"]) * count ** (1 - bias_power),
            bias_power,
            scale,
            prior_power,
            self._start.offset if side == 0 else 0,
            settings.biased and given(settings, "lr", bias) != 0,
        )

    def _prior_shares(self, side: int, partners: np.ndarray) -> np.ndarray:
        if self._priors:
            return self._priors[side].shares(partners)
        return np.zeros((len(partners), self.sgd.users.n_factors + 1), np.float32)

    def _brakes(self) -> bool:
        """Whether steps shrink on overfitting: the one defence left if epochs and L2 are given."""
        settings = self._settings
        defenceless = settings.n_epochs is not None and not self._tuned
        return defenceless and settings.early_stopping is None and settings.final_epochs != 0

    def _hold_out(self) -> np.ndarray:
        settings, share = self._settings, self._settings.validation_fraction
        if share is None:
            # A short run is over before held-out rows could change its course.
            long = settings.n_epochs is None or settings.n_epochs >= 2 * constants.WARM_UP
            adapts = long and settings.final_epochs != 0
            share = held_out_share(self._n_entries)
            if not (self._epochs.stops_early or (adapts and self._tuned)):
                # Small steps are slow to learn rows that rejoin late, so the brake gets few.
                share *= constants.BRAKE_SHARE if adapts and self._brakes() else 0
        schedule = self.sgd.schedule
        held = hold_out(
            *schedule.rows, schedule.shape, share, self._shards.generators(self._rng)[0]
        )
        self.sgd.accumulators[held] = HELD_OUT
        return held

    def _plan_stopping(self) -> Stopping:
        patience = round(self._effort.patience * self._start.steps.slowness)
        least = 2 * self._effort.warm_up if self._tuned else 0
        defaults = EpochDefaults(constants.MOST_EPOCHS, constants.UNWATCHED_EPOCHS, patience, least)
        return self._epochs.plan(
            defaults,
            self._n_held > 0,
            lambda total: total // 2 if self._tuned else (total + 2) // 3,
        )

    def _epoch(self, step_scale: float, refresh: bool = True) -> Record:
        if self._settings.shuffle:
            self._rng.shuffle(self._shifts)
        step = self._start.steps.step(int(self._epochs_done[0]), self._mean_loss, step_scale)
        total_weight: float = self._n_entries - self._n_held
        if self._weigh is not None:
            self.sgd.weights = self._weigh(self.sgd, int(self._epochs_done[0])).astype(np.float32)
            self.sgd.weights[self._held_out] = 0
            total_weight = self.sgd.weights.sum(dtype=float)
        self._mean_loss = self.sgd.run_epoch(step, self._shifts, self._threads) / total_weight
        self._epochs_done += 1
        if refresh and self._epochs_done[0] % 2:
            self._refresh_priors()
        penalty = self._first_penalty * float(self._penalty_scale[0]) ** (len(self._tuned) / 2)
        return {"train_rmse": math.sqrt(self._mean_loss), "penalty": penalty}

    def _refresh_priors(self) -> None:
        is_large = max(side.factors.nbytes for side in self.sgd.sides) > constants.MOST_SPARE_BYTES
        # Shards differ in size, and all must take the sides in the same way.
        in_turn = is_large and self._shards.count == 1
        for some in [[each] for each in self._priors] if in_turn else [self._priors]:
            self._threads.each(lambda priors: priors.refresh(self._settings.biased), some)

    def _scale_penalties(self, factor: float) -> None:
        self._penalty_scale[:] = np.clip(self._penalty_scale * factor, *constants.PENALTY_LIMITS)
        for side in self._tuned:
            self.sgd.sides[side].rows["penalty"] = self._start.penalties[side] * self._penalty_scale

    def _mean_penalty(self) -> float:
        """The penalty per visit, comparable with reg_all."""
        sides, counts = self.sgd.sides, self.sgd.schedule.counts
        means = (self._shards.over(n).average(sides[n].rows["penalty"], counts[n]) for n in (0, 1))
        return math.sqrt(math.prod(means))

    def _parameters(self) -> list[np.ndarray]:
        sides = self.sgd.sides
        return [side.factors for side in sides] + [side.rows["bias"] for side in sides]

    def _new_row_bias(self, side: int, partner_biases: np.ndarray) -> float:
        """Rows never seen are most like the rows seen once."""
        settings = self._settings
        frozen = given(settings, "lr", SIDE_PARTS[side][1]) == 0
        if frozen or not (settings.biased and settings.baseline_start):
            return 0.0
        rows, counts = self.sgd.schedule.rows, self.sgd.schedule.counts
        is_lone = counts[side] == 1
        n_to_search = len(rows[side]) if is_lone.any() else 0  # Saves a pass over all entries.
        lone = where(lambda part: is_lone.take(rows[side][part]), n_to_search)
        errors = self.sgd.targets[lone] - partner_biases[rows[1 - side][lone]]
        total, n_lone = self._shards.sum(np.array([errors.sum(dtype=float), len(lone)]))
        return float(total / (n_lone + constants.NEW_ROW_PENALTY))
