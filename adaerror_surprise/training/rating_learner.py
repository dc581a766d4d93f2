"""Training of the SGD rating models, with a rule for every setting that was left open."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from ..data import Ratings
from ..threads import Threads
from .biases import fit_baseline
from .driver import Record, Stopping
from .penalties import penalty_correction, starting_penalties
from .priors import Partners, PriorRegression
from .schedule import build_schedule
from .settings import RatingSettings
from .sgd import Sgd, Side
from .step_rules import plan_steps

_START_LENGTH = 0.85  # Of a random factor vector, in units of the noise's root.
_BIAS_RATE = 0.2
_BIAS_PENALTY = 1.5  # Times the baseline's, since the factors take over some of the work.
_HEAVY_ROW = 1000  # A row with this many ratings takes half the automatic step.
_HELD_OUT_SHARE, _HELD_OUT_LIMITS = 0.1, (50, 50_000)
_MOST_EPOCHS, _UNWATCHED_EPOCHS, _FINAL_EPOCHS = 300, 40, 18
_WARM_UP, _PATIENCE = 6, 5
_PENALTY_LIMITS = (0.01, 3.0)  # Relative to the start.
_ANNEALING, _AVERAGED_FROM = 0.9, 0.2
_COLD_PENALTY = 20


class Factors(NamedTuple):
    """A fitted model, in the data's numbering."""

    pu: np.ndarray
    qi: np.ndarray
    bu: np.ndarray
    bi: np.ndarray
    new_user_bias: float
    new_item_bias: float


class RatingLearner:
    """A `driver.Learner`. Lists of two hold the users' entry and then the items'."""

    loss_name = "train_rmse"

    def __init__(
        self,
        data: Ratings,
        settings: RatingSettings,
        optimizer: str,
        decay: float,
        rng: np.random.Generator,
        threads: Threads,
    ) -> None:
        self._settings, self._rng, self._threads = settings, rng, threads
        schedule = build_schedule(data.user_codes, data.item_codes, data.shape, rng, threads)
        self._rows = [schedule.users, schedule.items]
        self._counts = [np.bincount(self._rows[side], minlength=data.shape[side]) for side in (0, 1)]
        n_factors = settings.n_factors
        self._sides = [Side(n_rows, n_factors) for n_rows in data.shape]
        centred = (data.values - data.mean).astype(np.float32).take(schedule.positions)
        self.sgd = Sgd(schedule, self._sides[0], self._sides[1], centred, settings.biased)

        self._tuned = [
            side for side, part in enumerate(("pu", "qi")) if settings._given("reg", part) is None
        ]
        self._held_out = self._hold_out()
        self.stopping = self._prepare(data.mean, optimizer, decay)
        self._shifts = np.arange(schedule.n_groups)
        self._epochs_done = np.zeros(1, int)  # Arrays, so that early stopping restores them.
        self._penalty_scale = np.ones(1)
        self._held_out_rmse = math.inf
        self._average: list[np.ndarray] = []
        self._n_averaged = 0
        self._regressions = self._start_priors() if settings.priors else []

    def search_epoch(self) -> Record:
        record = self._epoch(1.0)
        if len(self._held_out):
            errors = self.sgd.errors(self._held_out)
            self._held_out_rmse = record["valid_rmse"] = _root_mean_square(errors)
            if self._tuned and self._epochs_done[0] > _WARM_UP and self._epochs_done[0] % 2 == 0:
                correction = penalty_correction(self.sgd, self._held_out, errors)
                self._scale_penalties(correction ** (self._steps.slowness**-0.5))
        return record

    def held_out_loss(self) -> float:
        return self._held_out_rmse

    def state(self) -> list[np.ndarray]:
        return [self._epochs_done, self._penalty_scale, *self.sgd.state()]

    def start_final(self, n_search_epochs: int) -> int:
        sgd, settings = self.sgd, self._settings
        if len(self._held_out):
            # Rejoining rows are trusted as far as trained rows with a like error would be.
            squares = sgd.errors(self._held_out) ** 2
            typical = sgd.accumulators.sum(dtype=float) / (len(sgd.targets) - len(squares))
            sgd.accumulators[self._held_out] = squares * (typical / (squares.mean() or 1))
            sgd.weights, self._held_out = None, self._held_out[:0]
        if settings.final_epochs is not None:
            return settings.final_epochs
        # A given penalty may be too weak to stop overfitting; then only stopping early does.
        wanted = min(n_search_epochs, _FINAL_EPOCHS) if self._tuned else n_search_epochs // 4 + 1
        if self._reserved_epochs is None:
            return wanted
        return self._reserved_epochs

    def final_epoch(self, share_done: float) -> Record:
        # Small steps have no jitter to remove, and cannot spare the progress.
        jitter = self._steps.slowness**-1
        record = self._epoch(1 - _ANNEALING * jitter * share_done)
        if 1 - share_done <= (1 - _AVERAGED_FROM) * jitter:
            self._n_averaged += 1
            if self._n_averaged == 1:
                self._average = [array.copy() for array in self._parameters()]
            else:
                for total, array in zip(self._average, self._parameters(), strict=True):
                    total += array
        return record

    def factors(self) -> Factors:
        """Return the model as it stands: the mean of the averaged epochs, if there were any."""
        pu, qi, bu, bi = [total / self._n_averaged for total in self._average] or self._parameters()
        new_biases = [self._new_row_bias(0, bi), self._new_row_bias(1, bu)]
        users, items = self.sgd.schedule.user_slots, self.sgd.schedule.item_slots
        k = self.sgd.users.n_factors
        return Factors(
            np.ascontiguousarray(pu[users, :k]),
            np.ascontiguousarray(qi[items, :k]),
            bu[users].astype(float) + self._offset,
            bi[items].astype(float),
            new_biases[0] + self._offset,
            new_biases[1],
        )

    def _hold_out(self) -> np.ndarray:
        """Choose the held-out entries, and give them no weight."""
        settings, n_entries = self._settings, len(self.sgd.targets)
        stops_early = settings.early_stopping
        if stops_early is None:
            stops_early = settings.n_epochs is None
        # A short run ends before the first correction of the penalty could act.
        tunes = self._tuned and (settings.n_epochs is None or settings.n_epochs >= 3 * _WARM_UP)
        share, least = settings.validation_fraction, 1
        if share is None:
            least, most = _HELD_OUT_LIMITS
            wanted = stops_early or (tunes and settings.final_epochs != 0)
            share = min(_HELD_OUT_SHARE, most / n_entries) if wanted else 0
        if share * n_entries < least:
            return np.empty(0, int)
        # The draw depends on the pair alone, so that a repeated pair cannot be on both sides.
        keys = [self._rng.integers(2**32, size=len(n), dtype=np.uint32) for n in self._counts]
        draws = (keys[0].take(self._rows[0]) ^ keys[1].take(self._rows[1])) * np.uint32(2654435761)
        kept = draws >= share * 2**32
        if not kept.any():
            return np.empty(0, int)
        self.sgd.weights = kept.astype(np.float32)
        return np.flatnonzero(~kept)

    def _prepare(self, mean: float, optimizer: str, decay: float) -> Stopping:
        settings, sgd = self._settings, self.sgd
        kept = np.ones(len(sgd.targets)) if sgd.weights is None else sgd.weights.astype(float)
        shape = tuple(map(len, self._counts))
        baseline = fit_baseline(coo_array((kept, tuple(self._rows)), shape), sgd.targets)
        noise = baseline.noise or abs(mean) or 1.0
        spread = _root_mean_square(sgd.targets)
        size = spread if settings.biased else math.hypot(mean, spread)
        self._steps = plan_steps(settings, optimizer, decay, noise, size)
        self._mean_loss = size**2

        # Biases that the user constrains have to carry their own level, as in SVD.
        self._free_biases = settings.biased and settings.baseline_start and all(
            settings._given("reg", part) is None and settings._given("lr", part) != 0
            for part in ("bu", "bi")
        )
        self._offset = baseline.offset if self._free_biases else 0.0
        sgd.targets += np.float32(-self._offset if settings.biased else mean)

        self._start_penalties = starting_penalties(self._counts, noise)
        k = sgd.users.n_factors
        deviation = settings.init_std_dev
        if deviation is None:
            deviation = _START_LENGTH * math.sqrt(baseline.noise / max(k, 1))
        for index, (factor, bias) in enumerate((("pu", "bu"), ("qi", "bi"))):
            side, counts = self._sides[index], np.maximum(self._counts[index], 1)
            normal = self._rng.standard_normal((len(counts), k), np.float32)
            side.factors[:, :k] = settings.init_mean + deviation * normal
            rows = side.rows
            rows["rate"] = self._relative_rate(factor, counts, 1.0)
            rows["bias_rate"] = self._relative_rate(bias, counts, _BIAS_RATE * noise)
            rows["penalty"] = _first(settings._given("reg", factor), self._start_penalties[index])
            learned = baseline.penalties[index] / counts
            rows["bias_penalty"] = _first(settings._given("reg", bias), _BIAS_PENALTY * learned)
            start = baseline.biases[index] + (0 if self._free_biases else baseline.offset / 2)
            if settings.baseline_start and settings.biased and settings._given("lr", bias) != 0:
                rows["bias"] = start * np.minimum((1 + learned) / (1 + rows["bias_penalty"]), 1)
            elif settings.baseline_start and not settings.biased:
                if k and settings.init_mean == 0 and abs(mean) >= spread and mean:
                    sign = math.copysign(1, mean) if index == 0 else 1
                    side.factors[:, 0] = sign * (1 + start / mean) * math.sqrt(abs(mean))
        start_score = k * settings.init_mean**2 + math.sqrt(k) * deviation**2
        self.runaway_loss = 100 * (size + noise + start_score)
        return self._plan_stopping()

    def _plan_stopping(self) -> Stopping:
        settings = self._settings
        stops_early = len(self._held_out) > 0 and (
            settings.early_stopping or (settings.early_stopping is None and settings.n_epochs is None)
        )
        total = _first(settings.n_epochs, _MOST_EPOCHS if stops_early else _UNWATCHED_EPOCHS)
        reserved = _first(settings.final_epochs, total // 2)
        self._reserved_epochs = None if stops_early and settings.n_epochs is None else reserved
        if not stops_early:
            return Stopping(max(total - reserved, 0), tol=settings.tol)
        patience = _first(settings.n_iter_no_change, round(_PATIENCE * self._steps.slowness))
        least = 2 * _WARM_UP if self._tuned else 0
        return Stopping(max(total - reserved, 0), patience, least, settings.tol)

    def _relative_rate(self, part: str, counts: np.ndarray, automatic: float) -> np.ndarray | float:
        given = self._settings._given("lr", part)
        if given is not None:
            return given / (self._steps.first_step or 1)
        if self._settings.ada_lambda is not None or self._settings.final_epochs == 0:
            return 1.0
        return automatic / (1 + counts / _HEAVY_ROW)

    def _start_priors(self) -> list[tuple[Side, PriorRegression, PriorRegression]]:
        partners = [
            Partners(self._rows[side], self._rows[1 - side], len(self._counts[side]))
            for side in (0, 1)
        ]
        regressions = []
        for side, own, other in zip(self._sides, partners, partners[::-1], strict=True):
            of_factors = PriorRegression(own, other, side.factors.shape[1], self._threads)
            side.priors = of_factors.priors
            regressions.append((side, of_factors, PriorRegression(own, other, 1, self._threads)))
        return regressions

    def _epoch(self, step_scale: float) -> Record:
        if self._settings.shuffle:
            self._rng.shuffle(self._shifts)
        step = self._steps.step(int(self._epochs_done[0]), self._mean_loss, step_scale)
        loss = self.sgd.run_epoch(step, self._shifts, self._threads)
        self._mean_loss = loss / (len(self.sgd.targets) - len(self._held_out))
        self._epochs_done += 1
        if self._epochs_done[0] % 2:
            self._threads.each(self._refresh_priors, self._regressions)
        return {"train_rmse": math.sqrt(self._mean_loss), "penalty": self._mean_penalty()}

    def _refresh_priors(self, regressions: tuple[Side, PriorRegression, PriorRegression]) -> None:
        side, of_factors, of_biases = regressions
        with np.errstate(all="ignore"):
            of_factors.step(side.factors)
            if self._free_biases:
                of_biases.step(side.rows["bias"][:, None])
                side.rows["bias_prior"] = of_biases.priors[:, 0]

    def _scale_penalties(self, factor: float) -> None:
        self._penalty_scale[:] = np.clip(self._penalty_scale * factor, *_PENALTY_LIMITS)
        for side in self._tuned:
            self._sides[side].rows["penalty"] = self._start_penalties[side] * self._penalty_scale

    def _mean_penalty(self) -> float:
        """The penalty per visit, comparable with reg_all."""
        pairs = zip(self._sides, self._counts, strict=True)
        return math.sqrt(math.prod(np.average(s.rows["penalty"], weights=n) for s, n in pairs))

    def _parameters(self) -> list[np.ndarray]:
        return [side.factors for side in self._sides] + [side.rows["bias"] for side in self._sides]

    def _new_row_bias(self, side: int, partner_biases: np.ndarray) -> float:
        """Rows never seen are most like the rows seen once."""
        if not self._free_biases:
            return 0.0
        lone = np.flatnonzero((self._counts[side] == 1).take(self._rows[side]))
        errors = self.sgd.targets[lone] - partner_biases[self._rows[1 - side][lone]]
        return float(errors.sum(dtype=float) / (len(lone) + _COLD_PENALTY))


def _first(given, fallback):
    return fallback if given is None else given


def _root_mean_square(values: np.ndarray) -> float:
    return math.sqrt(np.mean(np.square(values), dtype=float))
