"""Algorithm 2: SGD over every cell of the matrix."""

import numpy as np

from ...engine.learner import Record
from ...engine.schedule import build_schedule
from ...engine.sgd import Sgd, Side
from ...models import Factors, ImplicitFoldIn, Noise, Part
from ..fit import Fit
from . import constants
from .learner import TopNLearner
from .settings import TopNSettings


class AllCellsLearner(TopNLearner):
    def __init__(self, fit: Fit, confidences: np.ndarray, settings: TopNSettings) -> None:
        data, rng, threads = fit.data, fit.rng, fit.threads
        n_cells = data.n_users * data.n_items
        if n_cells > constants.MOST_CELLS:
            raise ValueError(
                f"Visiting all {data.n_users:,} × {data.n_items:,} cells needs about "
                f"{n_cells * constants.BYTES_PER_CELL / 1e9:,.1f} GB of memory; the limit is "
                f"{constants.MOST_CELLS:,} cells. Use AdaErrorTopN(), whose cost follows the "
                "number of interactions."
            )
        super().__init__(fit, settings, constants.ALL_CELLS_EPOCHS)
        fit.device.check_room(n_cells, sum(data.shape), settings.n_factors)
        users, items = np.indices(data.shape, np.int32).reshape(2, -1)
        schedule = build_schedule(users, items, data.shape, rng, threads, device=fit.device)
        del users, items
        positive = confidences > 0
        users, items = data.user_codes[positive], data.item_codes[positive]
        self._row_cells = data.pair_keys()
        self._cells, self._weights = self._row_cells[positive], confidences[positive]
        held = self._hold_out(users, items, data.shape, tunes=False)

        k = settings.n_factors
        sides = [Side(n_rows, k) for n_rows in data.shape]
        self.sgd = Sgd(
            schedule, sides[0], sides[1], np.empty(n_cells, np.float32), loss=settings.loss
        )
        self._label(np.delete(np.arange(len(users)), held))
        self._penalty = settings.reg_all
        if self._penalty is None:
            self._penalty = constants.PENALTY_PER_ROOT / n_cells**0.5
        # The kernel's descent is half the squared loss's slope, and the whole of the others'.
        rate, penalty = (2, self._penalty) if settings.loss == "squared" else (1, 2 * self._penalty)
        deviation = (
            constants.START_DEVIATION if settings.init_std_dev is None else settings.init_std_dev
        )
        for side in sides:
            side.factors[:, :k] = rng.normal(0, deviation, (len(side.rows), k))
            side.rows["rate"], side.rows["penalty"] = rate, penalty
        first = float(np.clip(constants.STEP_PER_ROOT / n_cells**0.5, *constants.STEP_LIMITS))
        self._step = self._plan_step(first, epsilon=1.0, typical_loss=1.0)
        self.sgd.to_device()

    def _label(self, positives: np.ndarray | slice) -> None:
        """Make every cell a negative, but for the chosen positives."""
        weights = np.zeros_like(self.sgd.targets)
        weights[self._cells[positives]] = self._weights[positives]
        weights = weights.take(self.sgd.schedule.positions)
        empty = weights == 0
        self.sgd.targets[:] = np.where(empty, np.float32(-1), np.float32(1))
        weights[empty] = self._settings.negative_weight or constants.NEGATIVE_WEIGHT
        self.sgd.weights = weights

    def _epoch(self, step_scale: float) -> Record:
        shifts = np.arange(self.sgd.schedule.n_groups)
        loss = self.sgd.run_epoch(self._step, shifts, self._threads)
        return {"train_loss": loss / len(self._cells), "penalty": self._penalty}

    def state(self) -> list[np.ndarray]:
        return self.sgd.state()

    def start_final(self, n_search_epochs: int) -> int:
        if len(self._check.held_out):
            self._label(slice(None))
            self.sgd.to_device()
        return self.stopping.final_epochs(n_search_epochs // 3 + 1)

    def final_epoch(self, share_done: float) -> Record:
        return self._epoch(1.0)

    def _current(self) -> tuple[np.ndarray, np.ndarray]:
        return self.sgd.schedule.restore(
            self.sgd.users.factors, self.sgd.items.factors, self._settings.n_factors
        )

    def fitted(self) -> list[Part]:
        pu, qi = self._current()
        noise = self.sgd.schedule.unsort(self.sgd.accumulators)[self._row_cells]
        # New users get a ridge regression on these item factors, which is all that order needs.
        fold_in = ImplicitFoldIn(1.0, float(np.sum(qi**2)) / qi.shape[1], False, np.zeros(2))
        return [Factors(pu, qi), Noise(noise), fold_in]
