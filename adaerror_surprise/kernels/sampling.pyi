import numpy as np

def draw_triples(
    indptr: np.ndarray,
    indices: np.ndarray,
    users: np.ndarray,
    places: np.ndarray,
    n_pool: int,
    seed: int,
    adaptive: tuple[np.ndarray, np.ndarray, np.ndarray, float] | None = None,
) -> np.ndarray: ...
