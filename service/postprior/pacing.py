"""Lets single verdicts go before bulk work.

Threads share the interpreter evenly, and each hand-over is slow, so beside an import a verdict
would take twice as long, and a replica at half load would queue without end. Bulk work therefore
waits while the event loop is answering. Like the interpreter's lock, this is one for the process.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

# Together these leave bulk work a tenth of the time, however many verdicts are asked for.
_MAX_PAUSE_SECONDS = 0.009
_MIN_RUN_SECONDS = 0.001


class Turns:
    """Whose turn it is. `hold` and `release` are for the event loop, the rest for workers."""

    def __init__(self) -> None:
        self._held = False
        self._waiting: list[threading.Lock] = []
        self._exempt_until = 0.0

    def hold(self) -> None:
        """A request for a verdict has come, or is about to."""
        self._held = True

    def release(self) -> None:
        self._held = False
        while self._waiting:
            self._waiting.pop().release()

    def pause(self) -> None:
        """Wait until no verdict is being given, but not for long."""
        if not self._held or (now := time.monotonic()) < self._exempt_until:
            return
        deadline = now + _MAX_PAUSE_SECONDS
        while self._held and now < deadline:
            signal = threading.Lock()
            signal.acquire()
            self._waiting.append(signal)
            if self._held and not signal.acquire(timeout=deadline - now):
                self._held = False  # A client has connected, and has sent nothing.
            now = time.monotonic()
        if now >= deadline:
            self._exempt_until = now + _MIN_RUN_SECONDS

    def paced(self, items: Iterable[Item]) -> Iterator[Item]:
        """The items, with a `pause` before each."""
        for item in items:
            if self._held:
                self.pause()
            yield item


_TURNS = Turns()
hold, release, pause, paced = _TURNS.hold, _TURNS.release, _TURNS.pause, _TURNS.paced


def ahead_of_bulk(job: Callable[[], Item]) -> Item:
    """Run a short job on the event loop."""
    hold()
    try:
        return job()
    finally:
        release()
