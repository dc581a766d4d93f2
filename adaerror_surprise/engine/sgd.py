"""The state that SGD works on, and one pass over it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .. import kernels
from ..chunks import chunks, sum_of_squares
from ..threads import Threads
from .device import CPU
from .schedule import Schedule
from .shards import ALONE, Shards

# The layout of the kernel's `Row`. Rates multiply the step rule's; penalties are per visit.
ROW = np.dtype(
    [
        (name, np.float32)
        for name in (
            *("bias", "bias_prior", "bias_rate", "bias_penalty"),
            *("rate", "penalty", "visits", "unused"),
        )
    ]
)
MOMENT_RULES = ("adagrad", "adadelta", "rmsprop", "adam")
HELD_OUT = -1  # An entry with this accumulator is skipped, at no cost in memory.
# About a tenth of a second's work, after which Python can notice Ctrl-C.
_FLOATS_PER_CALL = 1e9


def root_mean_square(values: np.ndarray, shards: Shards = ALONE) -> float:
    squares, count = shards.sum(np.array([sum_of_squares(values), len(values)]))
    return math.sqrt(squares / count)


class Step(NamedTuple):
    """A step rule and its constants for one epoch."""

    rule: str
    rate: float
    floor: float = 0.0  # Added to AdaError's rate.
    epsilon: float = 0.0
    threshold: float = 0.0  # The loss above which the two-rate rule slows down.


class Side:
    """The parameters of all users, or of all items, numbered as in the schedule."""

    CHANGING = ("factors", "rows", "priors", "moments")

    def __init__(self, n_rows: int, n_factors: int) -> None:
        self.n_factors = n_factors
        self.factors = kernels.padded_zeros(n_rows, n_factors)
        self.rows = np.zeros(n_rows, ROW)
        self.rows["rate"] = self.rows["bias_rate"] = 1
        self.priors: np.ndarray | None = None  # What the penalty shrinks towards, if not zero.
        self.moments: np.ndarray | None = None

    def state(self) -> list[np.ndarray]:
        """Return the arrays that an epoch changes."""
        return [part for part in (self.factors, self.rows, self.moments) if part is not None]

    def checked_arrays(self, n_rows: int, stride: int) -> tuple[np.ndarray | None, ...]:
        arrays = self.rows, self.factors, self.priors, self.moments
        _check_shapes(arrays, [(n_rows,), *[(n_rows, stride)] * 2, (n_rows, 2, stride + 1)])
        return arrays


@dataclass
class Sgd:
    """A factor model and the entries to fit it to, in the schedule's order."""

    CHANGING = ("accumulators", "users", "items")

    schedule: Schedule
    users: Side
    items: Side
    targets: np.ndarray
    biased: bool = False
    loss: str = "squared"  # Only this one takes biases; the others need targets of ±1.
    weights: np.ndarray | None = None  # They scale the loss; an entry of weight 0 is skipped.
    accumulators: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.accumulators = np.zeros_like(self.targets)

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.users, self.items

    def to_device(self) -> None:
        """Call it once the start is set, and after any change to the targets.

        The rows and the targets stay on the host, and all other arrays move.
        """
        put = self.schedule.device.put
        self.accumulators, self.weights = put(self.accumulators), put(self.weights)
        self._targets_on_device = put(self.targets)
        for side in self.sides:
            side.factors, side.priors = put(side.factors), put(side.priors)

    def errors(self, entries: np.ndarray | slice) -> np.ndarray:
        """Return target minus score for the chosen entries."""
        users, items = self.schedule.users[entries], self.schedule.items[entries]
        biases = self.users.rows["bias"][users] + self.items.rows["bias"][items]
        dots = self.schedule.device.pair_dots(self.users.factors, users, self.items.factors, items)
        return self.targets[entries] - biases - dots

    def state(self) -> list[np.ndarray]:
        return [self.accumulators, *self.users.state(), *self.items.state()]

    def run_epoch(self, step: Step, shifts: np.ndarray, threads: Threads) -> float:
        """Visit every entry once and return the summed loss.

        `shifts` orders the rounds: shift s pairs each user group g with item group g + s.
        """
        if (device := self.schedule.device) is not CPU:
            per_entry = self._targets_on_device, self.weights, self.accumulators
            stride = self.users.factors.shape[1]
            sides = [
                s.checked_arrays(n, stride)
                for s, n in zip(self.sides, self.schedule.shape, strict=True)
            ]
            return device.run_epoch(per_entry, sides, (self.loss, self.biased), step)
        shards, size, loss = self.schedule.shards, self.schedule.n_groups, 0.0
        for side in self.sides:
            if step.rule in MOMENT_RULES and side.moments is None:
                side.moments = np.zeros((len(side.rows), 2, side.factors.shape[1] + 1), np.float32)
        for turn in range(shards.count):
            first = (shards.index + turn) % shards.count * size
            loss += self._run_square(
                step, self.schedule.bounds[:, first : first + size], shifts, threads
            )
            losses = self._pass_items(turn, loss)
        return sum(losses[shard] for shard in range(shards.count))

    def _run_square(
        self, step: Step, bounds: np.ndarray, shifts: np.ndarray, threads: Threads
    ) -> float:
        n_groups, losses, schedule = len(bounds), np.zeros(bounds.shape[:2]), self.schedule
        per_entry, stride = (
            (self.targets, self.weights, self.accumulators),
            self.users.factors.shape[1],
        )
        _check_shapes(per_entry, [schedule.users.shape] * 3)
        problem = (
            (*schedule.rows, schedule.batch_sizes, *per_entry),
            self.users.checked_arrays(schedule.shape[0], stride),
            self.items.checked_arrays(schedule.shape[1], stride),
            (self.loss, self.biased, self.users.n_factors, schedule.is_scattered),
            step,
        )

        def run_rounds(part: np.ndarray) -> None:
            counters = np.zeros(1 + 2 * n_groups, np.int32)
            threads.each(
                lambda _: kernels.vectorised.run_rounds(*problem, bounds, part, counters, losses),
                range(min(threads.count, n_groups)),
            )

        work = len(self.targets) * self.users.factors.shape[1] / _FLOATS_PER_CALL
        for part in chunks(len(shifts), math.ceil(len(shifts) / max(work, 1))):
            run_rounds(shifts[part].astype(np.int32))
        return float(losses.sum())

    def _pass_items(self, turn: int, loss: float) -> dict[int, float]:
        """Hand the items just trained to the shard that is next; after the last turn, to all.

        The loss goes with them, which saves a message. Return the losses by shard.
        """
        shards, cuts = self.schedule.shards, self.schedule.item_cuts

        def held_by(shard: int) -> list[np.ndarray]:
            square = (shard + turn) % shards.count
            return [array[cuts[square] : cuts[square + 1]] for array in self.items.state()]

        gaps = range(1, shards.count if turn == shards.count - 1 else 2)
        to, sources = ([(shards.index + way * n) % shards.count for n in gaps] for way in (-1, 1))
        messages = shards.exchange((held_by(shards.index), loss), to, sources)
        losses = {shards.index: loss}
        for source, (arrays, their_loss) in zip(sources, messages, strict=True):
            losses[source] = their_loss
            for own, received in zip(held_by(source), arrays, strict=True):
                own[...] = received
        return losses


def _check_shapes(arrays: tuple[np.ndarray | None, ...], shapes: list[tuple[int, ...]]) -> None:
    """The kernel would run past the end of an array that is too short."""
    for array, shape in zip(arrays, shapes, strict=True):
        if array is not None and array.shape != shape:
            raise ValueError(f"An array of the fit has the shape {array.shape}, not {shape}.")
