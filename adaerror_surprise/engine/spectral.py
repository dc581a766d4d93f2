"""The truncated SVD of a scaled 0/1 matrix, and dense products on our own threads."""

import numpy as np

from ..chunks import chunks
from ..kernels import padded_zeros
from ..placement import beside, is_on_host, on_host
from ..threads import Threads
from .adjacency import Adjacency

_POWER_STEPS = 3
_CHUNK_ROWS = 1024


def _tasks(n_rows: int) -> list[slice]:
    """They depend on the data alone, so the number of threads changes no sum."""
    return chunks(n_rows, max(_CHUNK_ROWS, n_rows // 64))


def noise_level(n_entries: int, shape: tuple[int, int]) -> float:
    """About the largest singular value of a matrix with this many random entries of ±1."""
    return float(sum((n_entries / n_rows) ** 0.5 for n_rows in shape))


def transform(rows: np.ndarray, matrix: np.ndarray, threads: Threads) -> None:
    """Multiply the rows by the matrix, in place."""
    matrix = beside(matrix.astype(np.float32), rows)
    if not is_on_host(rows):
        rows[...] = rows @ matrix
        return

    def multiply(chunk: slice) -> None:
        own = rows[chunk]
        for part in (own[each] for each in chunks(len(own), _CHUNK_ROWS)):  # These stay in cache.
            part[...] = part @ matrix

    threads.each(multiply, _tasks(len(rows)))


def gram(rows: np.ndarray, root_weights: np.ndarray, threads: Threads) -> np.ndarray:
    """Return Σ weight × row rowᵀ."""
    tasks = _tasks(len(rows)) if is_on_host(rows) else [slice(None)]
    root_weights = beside(root_weights, rows)
    parts = [np.empty(0)] * len(tasks)

    def multiply(n: int) -> None:
        weighted = rows[tasks[n]] * root_weights[tasks[n], None]
        parts[n] = on_host(weighted.T @ weighted)

    threads.each(multiply, range(len(tasks)))
    return np.sum(parts, axis=0, dtype=float)


def truncated_svd(
    adjacency: list[Adjacency],
    scales: list[np.ndarray],
    rank: int,
    rng: np.random.Generator,
    threads: Threads,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Decompose diag(scales[0]) X diag(scales[1]) by subspace iteration.

    Return the left vectors, the singular values and the right vectors, padded with zeros.
    """
    vectors = [padded_zeros(len(scale), rank) for scale in scales]
    small = int(len(scales[1]) < len(scales[0]))
    vectors[small][:, :rank] = rng.standard_normal((len(scales[small]), rank), np.float32)

    def multiply_into(side: int) -> None:
        source = vectors[1 - side]
        source *= scales[1 - side][:, None]
        adjacency[side].sum(source, scales[side], vectors[side], threads)
        source /= scales[1 - side][:, None]

    def orthonormalise(side: int) -> tuple[np.ndarray, np.ndarray]:
        ones = np.ones(len(scales[side]), np.float32)
        squares, axes = np.linalg.eigh(gram(vectors[side], ones, threads)[:rank, :rank])
        # Directions beyond the matrix's rank hold only rounding error, and are dropped.
        real = squares[::-1] > 1e-6 * squares[-1]
        lengths = np.zeros(vectors[side].shape[1])
        lengths[:rank][real] = np.sqrt(squares[::-1][real])
        rotation = np.zeros((len(lengths), len(lengths)))
        rotation[:rank, :rank] = axes[:, ::-1] * real
        transform(vectors[side], rotation / np.where(lengths, lengths, 1), threads)
        return lengths, rotation

    for _ in range(_POWER_STEPS):
        for side in (1 - small, small):
            multiply_into(side)
            orthonormalise(side)
    multiply_into(1 - small)
    singular_values, rotation = orthonormalise(1 - small)
    transform(vectors[small], rotation, threads)
    return vectors[0], singular_values, vectors[1]
