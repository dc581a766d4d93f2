"""The rows that a fit sets aside to judge itself on."""

import numpy as np

from ..chunks import where

_SHARE, _FEWEST, _MOST = 0.1, 50, 50_000
_SCRAMBLE = np.uint32(2654435761)


def held_out_share(n_entries: int) -> float:
    """A tenth, but no more rows than a steady estimate needs, and none if too few for one."""
    return min(_SHARE, _MOST / n_entries) if _SHARE * n_entries >= _FEWEST else 0.0


def hold_out(
    users: np.ndarray,
    items: np.ndarray,
    shape: tuple[int, int],
    share: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the indices of about `share` of the entries, and never of all.

    The draw depends on the pair alone, so that a repeated pair cannot be on both sides.
    """
    if share == 0:
        return np.empty(0, int)
    user_keys, item_keys = (rng.integers(2**32, size=n, dtype=np.uint32) for n in shape)

    def is_drawn(part: slice) -> np.ndarray:
        return (
            user_keys.take(users[part]) ^ item_keys.take(items[part])
        ) * _SCRAMBLE < share * 2**32

    held = where(is_drawn, len(users))
    return held if len(held) < len(users) else held[:0]
