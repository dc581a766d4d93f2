import numpy as np

def flatten_pairs(
    rows: list[list[tuple[int, float]]],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
