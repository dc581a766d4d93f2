"""Checks of parameters, with messages that name the parameter."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

MOST_FACTORS = 10_000

type Seed = int | np.random.RandomState | np.random.Generator | None


def check_count(name: str, value: Any, least: int = 0, most: float = math.inf) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, (int, Integral))  # The first is much quicker to check.
        or not least <= int(value) <= most
    ):
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value!r}.")


def check_number(name: str, value: Any, least: float = 0, most: float = 1e30) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise ValueError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[object]) -> None:
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_function(name: str, value: Any) -> None:
    if not callable(value):
        raise ValueError(f"{name} must be a function, not {value!r}.")


def check_sizes(name: str, value: Any) -> None:
    """Check the widths of a network's hidden layers."""
    if not isinstance(value, list | tuple) or not value:
        raise ValueError(f"{name} must be a list of layer widths, such as [100], not {value!r}.")
    for size in value:
        check_count(f"Each of {name}", size, 1, 100_000)


def check_n_jobs(name: str, value: Any) -> None:
    if not isinstance(value, Integral) or value == 0:
        raise ValueError(f"{name} must be None or a whole number other than 0, not {value!r}.")


def not_fitted(message: str) -> Exception:
    from sklearn.exceptions import NotFittedError  # scikit-learn is slow to import.

    return NotFittedError(message)


def generator_from(random_state: Seed) -> np.random.Generator:
    """As in Surprise, None follows `np.random.seed` and a RandomState is advanced."""
    if random_state is None:
        return np.random.default_rng(np.random.randint(2**31, size=4))  # noqa: NPY002
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    if not isinstance(random_state, np.random.Generator):
        check_count("random_state", random_state)
    return np.random.default_rng(random_state)
