"""The entries grouped by row, and the jobs that threads do on them row by row."""

import itertools

import numpy as np

from .. import kernels
from ..kernels import ordering
from ..threads import Threads

_ENTRIES_PER_TASK = 50_000


class Adjacency:
    """For each row of one side, the rows of the other side that it has an entry with."""

    def __init__(self, rows: np.ndarray, partners: np.ndarray, n_rows: int) -> None:
        self.indptr, self.indices = ordering.group_by(rows, partners, n_rows)
        self.counts = np.diff(self.indptr)
        cuts = np.searchsorted(self.indptr, range(0, len(rows), _ENTRIES_PER_TASK))
        self._tasks = list(itertools.pairwise(np.unique([*cuts, n_rows]).tolist()))

    def sum(
        self, source: np.ndarray, scales: np.ndarray, out: np.ndarray, threads: Threads
    ) -> None:
        """Set each row of `out` to its scale times the sum of its partners' source rows."""

        def sum_range(task: tuple[int, int]) -> None:
            first, stop = task
            indptr = self.indptr[first : stop + 1]
            kernels.vectorised.sum_rows(
                indptr, self.indices, source, scales[first:stop], out[first:stop]
            )

        threads.each(sum_range, self._tasks)


class RowProblems(Adjacency):
    """A ridge regression for each row, on the features of its partners."""

    def __init__(self, rows: np.ndarray, partners: np.ndarray, n_rows: int) -> None:
        super().__init__(rows, np.arange(len(rows), dtype=np.int32), n_rows)
        self.order = self.indices  # Where each entry stood in the input.
        self.indices = partners.take(self.order)

    def solve(
        self,
        entries: tuple[np.ndarray, np.ndarray],
        features: np.ndarray,
        penalties: np.ndarray,
        centres: np.ndarray | float,
        rows: np.ndarray,
        threads: Threads,
        most_steps: int = 1 << 30,
        tolerance: float = 1e-4,
    ) -> float:
        """Run `solve_rows` on the entries' targets and weights, which are grouped by row.

        `penalties` and `centres` may be shared by the rows.
        """
        penalties, centres = (
            np.broadcast_to(np.asarray(part, np.float32), (len(rows), width))
            for part, width in ((penalties, penalties.shape[-1]), (centres, rows.shape[1]))
        )
        losses = {}

        def solve_range(task: tuple[int, int]) -> None:
            part, indptr = slice(*task), self.indptr[task[0] : task[1] + 1]
            problem = *entries, features, penalties[part], centres[part], rows[part]
            losses[task] = kernels.vectorised.solve_rows(
                indptr, self.indices, *problem, most_steps, tolerance
            )

        threads.each(solve_range, self._tasks)
        return sum(map(losses.__getitem__, self._tasks))
