"""A value that is worked out once, on first use."""

import os
import threading
from collections.abc import Callable


class Once[Value]:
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
