"""A thread pool for kernels that release the GIL."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

import joblib
from threadpoolctl import ThreadpoolController


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`. None is every core that this process, or joblib worker, should use."""
    cores = joblib.cpu_count()
    if n_jobs is not None:
        return min(n_jobs, cores) if n_jobs > 0 else max(cores + 1 + n_jobs, 1)
    share = os.environ.get("OMP_NUM_THREADS", "")  # joblib sets it in its worker processes.
    if share.isdecimal():
        return min(max(int(share), 1), cores)
    return 1 if joblib.parallel.get_active_backend()[0].nesting_level else cores


@functools.cache
def _blas(has_scipy: bool) -> ThreadpoolController:
    """Looking for the libraries is slow, and SciPy brings a second one when it is imported."""
    return ThreadpoolController().select(user_api="blas")


def _let_go() -> None:
    """threadpoolctl 3.8 lets only one thread set OpenBLAS's limit, until that one lets go."""
    for library in _blas("scipy.linalg" in sys.modules).lib_controllers:
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


class _SerialBlas:
    """Keep BLAS on one thread while any pool is open: its idle threads spin on our cores."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limit: Any = None

    def after_fork(self) -> None:
        """The thread that held the lock, if any did, is not in the child."""
        self._lock = threading.Lock()

    def hold(self) -> None:
        with self._lock:
            if self._holders == 0:
                self._limit = _blas("scipy.linalg" in sys.modules).limit(limits=1)
                _let_go()
            self._holders += 1

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                self._limit.restore_original_limits()
                _let_go()


_SERIAL_BLAS = _SerialBlas()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_SERIAL_BLAS.after_fork)


class Threads:
    """A context in which work runs on the calling thread and on `count - 1` helpers."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._helpers = ThreadPoolExecutor(max(count - 1, 1))

    def __enter__(self) -> Self:
        _SERIAL_BLAS.hold()
        return self

    def __exit__(self, *_: object) -> None:
        _SERIAL_BLAS.release()
        self._helpers.shutdown(cancel_futures=True)

    def submit[Result](self, work: Callable[..., Result], *arguments: Any) -> "Future[Result]":
        """Start the work on a helper. Once the main thread has ended none starts, so do it now."""
        try:
            return self._helpers.submit(work, *arguments)
        except RuntimeError:
            done: Future[Result] = Future()
            done.set_result(work(*arguments))
            return done

    def each[Task](self, work: Callable[[Task], object], tasks: Iterable[Task]) -> None:
        """Call `work` on every task, in no fixed order."""
        # A cancelled helper lingers in the pool, so it must reach `work` only through this list.
        queue = [functools.partial(work, task) for task in tasks]
        pending = iter(queue)

        def drain() -> None:
            try:
                for job in pending:
                    job()
            finally:
                queue.clear()  # After an error or Ctrl-C, the other threads take no new task.

        helpers = [self.submit(drain) for _ in range(min(self.count, len(queue)) - 1)]
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
