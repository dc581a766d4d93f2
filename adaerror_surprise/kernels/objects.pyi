from typing import Any

import numpy as np

def flatten_pairs(
    rows: list[list[tuple[int, float]]],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def transpose(rows: list[Any], width: int) -> list[np.ndarray]: ...
def call_on_pairs(
    function: Any, lefts: list[Any], rights: list[Any], error: type[Exception], fallback: Any
) -> list[Any]: ...
