import numpy as np

def group_by(
    keys: np.ndarray, values: np.ndarray, n_keys: int
) -> tuple[np.ndarray, np.ndarray]: ...
def sum_by(
    keys: np.ndarray, n_keys: int, values: np.ndarray, picks: np.ndarray | None = None
) -> np.ndarray: ...
def count_by(keys: np.ndarray, n_keys: int) -> np.ndarray: ...
def choose_of_pairs(
    users: np.ndarray,
    items: np.ndarray,
    n_users: int,
    n_items: int,
    times: np.ndarray,
    earliest: bool,
) -> np.ndarray: ...
def number_by_appearance(keys: np.ndarray, n_keys: int) -> tuple[np.ndarray, np.ndarray]: ...
def mark_members(
    groups: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    pair_indptr: np.ndarray,
    pairs: np.ndarray,
    values: np.ndarray,
    n_values: int,
    found: np.ndarray,
) -> None: ...
def places_in(lists: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray: ...
def windows(
    indptr: np.ndarray, times: np.ndarray, keys: np.ndarray, moments: np.ndarray, spans: np.ndarray
) -> tuple[np.ndarray, np.ndarray]: ...
def fill_batches(
    leads: np.ndarray,
    others: np.ndarray,
    positions: np.ndarray,
    batch_sizes: np.ndarray,
    last_batch: np.ndarray,
    seed: int,
) -> None: ...
def sort_into_blocks(
    indptr: np.ndarray,
    by_lead: np.ndarray,
    others: np.ndarray,
    lead_groups: np.ndarray,
    other_groups: np.ndarray,
    n_blocks: int,
    n_columns: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
