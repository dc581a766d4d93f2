"""An NVIDIA GPU as a `Device`. Factors, priors and accumulators stay on it throughout a fit."""

from typing import Any

import cupy
import numpy as np

from ..kernels import cuda
from .device import Device

_MOST_WARPS = 64  # For each multiprocessor.
_MOST_AT_ONE_ROW = 8  # Bound: moves under way at the busiest row, lest together they overshoot.
_ENTRIES_PER_WARP = 200  # Bound: small data must not be stepped on all at once.
_BYTES_PER_ENTRY, _COPIES_OF_FACTORS = 64, 12  # At the peak, with some to spare.


class Cuda(Device):
    """It holds the entries of the last schedule that it arranged."""

    def __init__(self) -> None:
        try:
            self._n_processors = cupy.cuda.Device().attributes["MultiProcessorCount"]
        except RuntimeError as error:
            raise OSError(
                "device='cuda' found no NVIDIA GPU with a driver for CUDA 13. Without one, "
                f"set device='cpu'. CUDA said: {error}"
            ) from None
        self._copies: dict[int, tuple[np.ndarray, Any]] = {}
        self._by_side: list[Any] = []

    def __exit__(self, *_: object) -> None:
        self._copies, self._by_side = {}, []
        cupy.get_default_memory_pool().free_all_blocks()

    @property
    def kernels(self) -> Any:
        return cuda

    def free_bytes(self) -> int:
        return cupy.cuda.Device().mem_info[0] + cupy.get_default_memory_pool().free_bytes()

    def check_room(self, n_entries: int, n_rows: int, n_factors: int) -> None:
        needed = _BYTES_PER_ENTRY * n_entries + _COPIES_OF_FACTORS * 4 * n_rows * (n_factors + 16)
        if needed > (free := self.free_bytes()):
            raise MemoryError(
                f"This fit needs about {needed / 1e9:,.1f} GB on the GPU, which has "
                f"{free / 1e9:,.1f} GB free. Give fewer factors, or device='cpu'."
            )

    def put(self, array: Any) -> Any:
        return None if array is None else cupy.asarray(array)

    def copy_of(self, array: Any) -> Any:
        """`put`, once for all, for an array that will not change."""
        if id(array) not in self._copies:
            self._copies[id(array)] = array, self.put(array)
        return self._copies[id(array)][1]

    def zeros(self, n_rows: int, width: int) -> Any:
        return cupy.zeros((n_rows, width), np.float32)

    def pair_dots(
        self, left: Any, left_rows: np.ndarray, right: Any, right_rows: np.ndarray
    ) -> np.ndarray:
        return cuda.pair_dots(left, left_rows, right, right_rows)

    def sum_by(self, keys: np.ndarray, n_keys: int, values: Any, picks: Any = None) -> np.ndarray:
        values = self.put(values) if picks is None else self.put(values).take(self.copy_of(picks))
        return cupy.bincount(self.copy_of(keys), values, n_keys).get()

    def arrange(
        self, codes: tuple[np.ndarray, ...], slots: list[np.ndarray], seed: int
    ) -> tuple[list[np.ndarray], ...]:
        """Order the entries by the side that has more rows, and within a row at random.

        Return, by the rows' new numbers, both sides' counts; and then users, items and positions.
        """
        self._lead = lead = int(len(slots[1]) > len(slots[0]))
        rows = [self.put(new).take(self.put(old)) for new, old in zip(slots, codes, strict=True)]
        keys = cupy.random.default_rng(seed).integers(2**31, size=len(codes[0]), dtype=np.int64)
        keys |= rows[lead].astype(np.int64) << 32
        positions = keys.argsort().astype(np.int32)
        del keys
        rows = [own.take(positions) for own in rows]
        order = rows[1 - lead].argsort()
        self._by_side = [
            (rows[n], rows[1 - n]) if n == lead else (rows[n].take(order), rows[1 - n].take(order))
            for n in (0, 1)
        ]
        starts = [
            cupy.searchsorted(self._by_side[n][0], cupy.arange(len(slots[n]) + 1, dtype=np.int32))
            for n in (0, 1)
        ]
        self._indptr, counts = starts[lead].astype(np.int32), [np.diff(s.get()) for s in starts]
        calm = _MOST_AT_ONE_ROW * len(positions) // counts[1 - lead].max()
        limits = calm, len(positions) // _ENTRIES_PER_WARP, _MOST_WARPS * self._n_processors
        self.n_warps = max(int(min(limits)), 1)
        copies = [(own.get(), own) for own in (*rows, positions)]
        self._copies = {id(pair[0]): pair for pair in copies}
        return counts, [pair[0] for pair in copies]

    def run_epoch(
        self, per_entry: tuple[Any, ...], sides: list[Any], objective: Any, step: Any
    ) -> float:
        entries = self._indptr, self._by_side[self._lead][1], *per_entry
        in_order = [sides[self._lead], sides[1 - self._lead]]
        return cuda.run_epoch(entries, in_order, objective, step, self.n_warps)

    def sum_partners(self, side: int, source: Any, out: Any) -> None:
        rows, partners = self._by_side[side]
        cuda.sum_partners(rows, partners, source, out)
