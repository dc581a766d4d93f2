"""The interface that baseline, avx2 and avx512 share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .sparse import Term, View

LOSSES: dict[str, int]
RULES: dict[str, int]
TILE_ITEMS: int

Arrays = tuple[np.ndarray | None, ...]

def run_rounds(
    entries: Arrays,
    users: Arrays,
    items: Arrays,
    objective: tuple[str, bool, int, bool],
    step: tuple[str, float, float, float, float],
    bounds: np.ndarray,
    shifts: np.ndarray,
    counters: np.ndarray,
    block_losses: np.ndarray,
) -> None: ...
def pair_dots(
    left: np.ndarray,
    left_rows: np.ndarray,
    right: np.ndarray,
    right_rows: np.ndarray,
    out: np.ndarray,
) -> None: ...
def sum_rows(
    indptr: np.ndarray, indices: np.ndarray, source: np.ndarray, scales: np.ndarray, out: np.ndarray
) -> None: ...
def add_partners(
    rows: np.ndarray,
    partners: np.ndarray,
    spans: np.ndarray,
    source: np.ndarray,
    out: np.ndarray,
    is_scattered: bool,
) -> None: ...
def one_dot(left: np.ndarray, left_row: int, right: np.ndarray, right_row: int) -> float: ...
def select_best(
    scores: np.ndarray, limits: Any, best: np.ndarray, best_scores: np.ndarray
) -> None: ...
def list_within_bounds(
    catalogue: Arrays,
    pu: np.ndarray,
    user_features: np.ndarray,
    seen_items: Arrays,
    limits: Any,
    terms: Sequence[Term],
    best: np.ndarray,
    best_scores: np.ndarray,
) -> None: ...
def count_rivals(
    scores: np.ndarray, rows: np.ndarray, items: np.ndarray, own_scores: np.ndarray, out: np.ndarray
) -> None: ...
def strike_out(
    scores: np.ndarray, users: np.ndarray, indptr: np.ndarray, indices: np.ndarray
) -> None: ...
def count_running(scores: np.ndarray, out: np.ndarray) -> None: ...
def solve_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    features: np.ndarray,
    penalties: np.ndarray,
    centres: np.ndarray,
    rows: np.ndarray,
    most_steps: int = ...,
    tolerance: float = ...,
) -> float: ...
def step_triples(
    triples: np.ndarray,
    pu: np.ndarray,
    qi: np.ndarray,
    n_factors: int,
    rate: float,
    penalty: float,
    biased: bool,
) -> float: ...
def sparse_product(left: Arrays, right: Arrays, out: np.ndarray) -> None: ...
def finish_scores(
    terms: Sequence[Term], scales: np.ndarray, biases: np.ndarray, scores: np.ndarray
) -> None: ...
def sums_at(
    terms: Sequence[Term], n_items: int, indptr: np.ndarray, items: np.ndarray, out: np.ndarray
) -> None: ...
def largest_sums(
    view: View,
    scales: np.ndarray,
    groups: np.ndarray,
    first_item: int,
    item_scales: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    out: np.ndarray,
) -> None: ...
def regress_on_neighbours(
    gram: csr_array,
    diagonals: np.ndarray,
    first_item: int,
    n_sweeps: int,
    neighbours: np.ndarray,
    out: np.ndarray,
) -> None: ...
def neighbour_means(
    similarities: np.ndarray,
    deviations: Arrays,
    users: np.ndarray,
    items: np.ndarray,
    k: int,
    out: np.ndarray,
) -> None: ...
def solve_lasso(
    gram: np.ndarray, first: int, l1: float, l2: float, max_iter: int, tol: float, out: np.ndarray
) -> None: ...
def hierarchical_prox(
    entry: np.ndarray, n_outputs: int, step: float, hierarchy: float
) -> float: ...
def column_at(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    rows: np.ndarray,
    column: int,
    out: np.ndarray,
) -> None: ...
def weigh_differences(
    left: np.ndarray, right: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None: ...
def scale_and_measure(
    rows: np.ndarray,
    scales: np.ndarray,
    last: np.ndarray,
    pulled: np.ndarray | None = None,
    pull: float = 0,
) -> tuple[float, float, float, float]: ...
def turn_and_advance(
    rows: np.ndarray,
    last: np.ndarray,
    share: float,
    total: np.ndarray,
    step: float,
    scales: np.ndarray | None = None,
) -> None: ...
