"""Dataclass fields that carry their own check."""

from collections.abc import Callable
from dataclasses import field, fields
from functools import partial
from typing import Any

import numpy as np

from .checks import MOST_FACTORS, check_choice, check_count, check_number


def parameter(default: Any, check: Callable[[str, Any], None]) -> Any:
    """Declare a parameter that `fit` checks. If None is its default, None is allowed."""
    return field(default=default, metadata={"check": check})


def count(default: int | None, least: int = 1, most: float = np.inf) -> Any:
    return parameter(default, partial(check_count, least=least, most=most))


def rank(default: int, most: int = MOST_FACTORS) -> Any:
    return count(default, 1, most)


def number(default: float | None, least: float = 0, most: float = 1e9) -> Any:
    return parameter(default, partial(check_number, least=least, most=most))


def choice(*choices: object) -> Any:
    """The first is the default."""
    return parameter(choices[0], partial(check_choice, choices=choices))


def check_parameters(model: Any) -> None:
    for declared in fields(model):
        value = getattr(model, declared.name)
        if "check" in declared.metadata and not (value is declared.default is None):
            declared.metadata["check"](declared.name, value)
