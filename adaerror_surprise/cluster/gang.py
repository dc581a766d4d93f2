"""Running one task for each shard, all at once, and again if a worker dies."""

import contextlib
import time
import uuid
import warnings
from collections.abc import Callable
from typing import Any

import distributed

from .mail import Mailbox, WorkerShards, close_mailboxes

_ATTEMPTS = 4
_POLL_SECONDS, _NOTICE_SECONDS = 0.5, 2


class _WorkerLost(Exception):
    pass


def current_client() -> Any:
    try:
        return distributed.get_client()
    except ValueError:
        raise ValueError(
            "Fitting from Dask or from a path needs a running distributed.Client. To fit on this "
            "machine alone, load the data with Ratings.from_file or Ratings.from_frame."
        ) from None


def workers_of(client: Any) -> list[str]:
    if not client.nthreads():  # An adaptive cluster starts a worker only for a task.
        client.submit(int, pure=False).result()
    return sorted(client.nthreads())


def run_together(client: Any, work: Callable[..., Any], parts: list[Any]) -> list[Any]:
    """Return work(part, shards) for each part, which is a future. Dask remakes a lost part."""
    for _ in range(_ATTEMPTS):
        with contextlib.suppress(_WorkerLost):
            return _attempt(client, work, parts)
        warnings.warn("A worker was lost, so the fit starts again.", stacklevel=2)
    raise RuntimeError(f"Workers were lost {_ATTEMPTS} times. They may be short of memory.")


def _attempt(client: Any, work: Callable[..., Any], parts: list[Any]) -> list[Any]:
    distributed.wait(parts)
    run, holders = uuid.uuid4().hex, client.who_has(parts)
    homes = _spread([holders.get(part.key, ()) for part in parts], workers_of(client))
    futures: list[Any] = []

    def check_workers() -> None:
        if not set(homes) <= set(client.nthreads()):
            raise _WorkerLost

    def results(pending: list[Any]) -> list[Any]:
        futures.extend(pending)
        # A task that is tied to a dead worker would wait for ever.
        while waiting := [future for future in pending if future.status != "finished"]:
            with contextlib.suppress(TimeoutError):
                for future in distributed.wait(waiting, _POLL_SECONDS, "FIRST_COMPLETED").done:
                    if future.status != "finished":
                        future.result()
            check_workers()
        return client.gather(pending)

    try:
        places = [{"workers": [home], "pure": False} for home in homes]
        mailboxes = results(
            [client.submit(Mailbox, f"{run}-{n}", actor=True, **at) for n, at in enumerate(places)]
        )
        return results(
            [
                client.submit(_run_shard, work, part, run, n, mailboxes, **places[n])
                for n, part in enumerate(parts)
            ]
        )
    except (OSError, RuntimeError, distributed.CancelledError, distributed.KilledWorker):
        time.sleep(_NOTICE_SECONDS)  # A shard may notice a death before the scheduler does.
        check_workers()
        raise
    finally:
        client.run(close_mailboxes, run, on_error="ignore")
        client.cancel(futures)


def _spread(holders: list[Any], workers: list[str]) -> list[str]:
    """Give each part to one of the least busy workers, if possible one that holds it."""
    homes: list[str] = []
    for own in holders:
        others = {worker for theirs in holders[len(homes) + 1 :] for worker in theirs}
        homes.append(min(workers, key=lambda w: (homes.count(w), w not in own, w in others)))
    return homes


def _run_shard(work: Callable[..., Any], part: Any, run: str, index: int, mailboxes: Any) -> Any:
    distributed.secede()  # After a loss, a worker may have more shards than threads.
    return work(part, WorkerShards(run, index, mailboxes))
