"""Values that are worked out on first use."""

import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

Value = TypeVar("Value")

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        """Python 3.11's holds one lock for all instances, on which a forked child can hang."""

        def __init__(self, work_out):
            self._work_out, self.__doc__ = work_out, work_out.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self._work_out.__name__, self._work_out(instance))


class Once(Generic[Value]):
    """A value so dear that threads wait for the first of them to work it out."""

    def __init__(self) -> None:
        self.value: Value | None = None
        self._locks: dict[int, threading.Lock] = {}  # By process: a fork may copy one that is held.

    def fill(self, work_out: Callable[[], Value]) -> None:
        if self.value is None:
            with self._locks.setdefault(os.getpid(), threading.Lock()):
                self.value = self.value or work_out()

    def __getstate__(self) -> dict[str, object]:
        return {"value": self.value, "_locks": {}}


__all__ = ["Once", "cached_property"]
