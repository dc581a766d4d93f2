"""The one way to declare a parameter: a dataclass field that carries its own check."""

from collections.abc import Callable
from dataclasses import field, fields
from functools import partial
from typing import Any

import numpy as np

from .checks import (
    MOST_FACTORS,
    check_choice,
    check_count,
    check_function,
    check_n_jobs,
    check_number,
)


def parameter(default: Any, check: Callable[[str, Any], None]) -> Any:
    """Declare a parameter that `fit` checks. If None is its default, None is allowed."""
    return field(default=default, metadata={"check": check, "allows_none": default is None})


def new_default(declared_in: Any, name: str, default: Any) -> Any:
    """Declare a base class's parameter again, with its check."""
    return field(default=default, metadata=declared_in.__dataclass_fields__[name].metadata)


def count(default: int | None, least: int = 1, most: float = np.inf) -> Any:
    return parameter(default, partial(check_count, least=least, most=most))


def rank(default: int, most: int = MOST_FACTORS) -> Any:
    return count(default, 1, most)


def number(default: float | None, least: float = 0, most: float = 1e9) -> Any:
    return parameter(default, partial(check_number, least=least, most=most))


def choice(*choices: object) -> Any:
    """The first is the default."""
    return parameter(choices[0], partial(check_choice, choices=choices))


def function() -> Any:
    return parameter(None, check_function)


def jobs() -> Any:
    return parameter(None, check_n_jobs)


def check_parameters(owner: Any) -> None:
    for declared in fields(owner):
        value, rules = getattr(owner, declared.name), declared.metadata
        if "check" in rules and not (value is None and rules["allows_none"]):
            rules["check"](declared.name, value)
