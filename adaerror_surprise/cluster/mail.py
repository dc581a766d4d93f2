"""Messages between shards, straight from worker to worker."""

import contextlib
import copy
import pickle
import queue
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from ..engine.shards import Shards


class Aborted(Exception):
    """Another shard failed, or the client gave up."""


class Mailbox:
    """A Dask actor. The shard that it serves runs in the same process, and reads it directly."""

    def __init__(self, address: str) -> None:
        self._address, self._lock, self._is_open = address, threading.Lock(), True
        self._queues: dict[Any, queue.SimpleQueue[Any]] = defaultdict(queue.SimpleQueue)
        _MAILBOXES[address] = self

    def _queue(self, sender: object) -> "queue.SimpleQueue[Any]":
        with self._lock:
            return self._queues[sender]

    async def put(self, sender: object, message: Any) -> None:
        """As a coroutine it runs where the message arrives, and waits for no other thread."""
        self._queue(sender).put(message)

    def get(self, sender: object, receipts: list[Any]) -> Any:
        """The sender may be waiting for a message that failed, which its receipt tells."""

        def look(timeout: float) -> Any:
            for receipt in receipts:
                if receipt.done():
                    receipt.result()
            return self._queue(sender).get(timeout=timeout)

        return self.wait_for(look)

    def wait_for(self, job: Callable[..., Any]) -> Any:
        """A job that involves a dead worker may never end, so keep an eye on the box."""
        while self._is_open:
            with contextlib.suppress(queue.Empty, TimeoutError):
                return job(timeout=0.2)
        raise Aborted


_MAILBOXES: dict[str, Mailbox] = {}


def close_mailboxes(run: str) -> None:
    """Stop the run's shards in this process, at their next message."""
    for address in [address for address in list(_MAILBOXES) if address.startswith(run)]:
        _MAILBOXES.pop(address)._is_open = False


class WorkerShards(Shards):
    def __init__(self, run: str, index: int, mailboxes: list[Any]) -> None:
        self.index, self.count, self._mailboxes = index, len(mailboxes), mailboxes
        self._own, self._channel = _MAILBOXES[f"{run}-{index}"], ""
        self._receipts: dict[str, list[Any]] = {}  # Of the last message on each channel.

    def channel(self, name: object) -> Shards:
        twin = copy.copy(self)
        twin._channel = str(name)
        return twin

    def exchange(self, message: Any, to: Iterable[int], sources: Iterable[int]) -> list[Any]:
        if not self._own._is_open:
            raise Aborted
        message = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)  # Also a copy, for a shard nearby.
        for receipt in self._receipts.get(self._channel, ()):  # This keeps the messages in order.
            self._own.wait_for(receipt.result)
        receipts = [self._mailboxes[n].put(f"{self._channel}/{self.index}", message) for n in to]
        self._receipts[self._channel] = receipts
        return [pickle.loads(self._own.get(f"{self._channel}/{n}", receipts)) for n in sources]
