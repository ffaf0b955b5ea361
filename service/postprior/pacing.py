"""Lets single verdicts go before bulk work.

Threads share the interpreter evenly, and each hand-over is slow, so beside an import a verdict
would take twice as long, and a replica at half load would queue without end. Bulk work therefore
waits while the event loop is answering. Like the interpreter's lock, this is one for the process.
"""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

# Together these leave bulk work a tenth of the time, however many verdicts are asked for.
_MAX_PAUSE_SECONDS = 0.009
_MIN_RUN_SECONDS = 0.001

# numpy drops the interpreter's lock for an instant at a time. That is too short for the loop to
# take it, and each drop restarts the loop's wait to demand it. So workers also take real naps.
_NAP_SECONDS = 0.00002
_NAP_EVERY_SECONDS = 0.0004
_TRAFFIC_SECONDS = 0.1
"""For how long after a verdict another is expected."""


class Turns:
    """Whose turn it is. `pause` and `paced` are for workers, the rest for the event loop."""

    def __init__(self) -> None:
        self._held = False
        self._holds = 0
        self._holder: int | None = None
        self._waiting: list[threading.Lock] = []
        self._traffic_until = self._exempt_until = self._nap_due = -math.inf

    def hold(self) -> None:
        """A request has come, or is about to, and may be for a verdict."""
        self._held, self._holder = True, threading.get_ident()
        self._holds += 1

    def release(self, *, answered: bool) -> None:
        """A waiting worker goes on once the loop finds no more to do."""
        if answered:
            self._traffic_until = time.monotonic() + _TRAFFIC_SECONDS
        if not self._waiting:
            self._held = False
            return
        # Between two callbacks in a row, the loop looks at its sockets.
        soon = asyncio.get_running_loop().call_soon
        soon(soon, self._wake, self._holds)

    def _wake(self, holds: int) -> None:
        if holds == self._holds:
            self._held = False
            while self._waiting:
                self._waiting.pop().release()

    async def step_aside(self) -> None:
        """`pause`, for bulk work on the loop itself."""
        deadline, seen = time.monotonic() + _MAX_PAUSE_SECONDS, None
        while seen != self._holds and time.monotonic() < deadline:
            seen = self._holds
            await asyncio.sleep(0)
            await asyncio.sleep(0)

    def pause(self) -> None:
        """Wait until no verdict is being given, but not for long."""
        now = time.monotonic()
        if not (self._held or self._nap_due <= now < self._traffic_until):
            return
        if now >= self._exempt_until and threading.get_ident() != self._holder:
            if not self._held:
                time.sleep(_NAP_SECONDS)
            self._wait(now + _MAX_PAUSE_SECONDS)

    def _wait(self, deadline: float) -> None:
        while (now := time.monotonic()) < deadline and self._held:
            signal = threading.Lock()
            signal.acquire()
            self._waiting.append(signal)
            if self._held and not signal.acquire(timeout=deadline - now):
                self._held = False  # A client has connected, and has sent nothing.
        self._nap_due = now + _NAP_EVERY_SECONDS
        if now >= deadline:
            self._exempt_until = now + _MIN_RUN_SECONDS

    def paced(self, items: Iterable[Item]) -> Iterator[Item]:
        """The items, with a `pause` before each."""
        for item in items:
            self.pause()
            yield item


_TURNS = Turns()
hold, release, step_aside = _TURNS.hold, _TURNS.release, _TURNS.step_aside
pause, paced = _TURNS.pause, _TURNS.paced


def ahead_of_bulk(job: Callable[[], Item]) -> Item:
    """Run a short job on the event loop."""
    hold()
    try:
        return job()
    finally:
        release(answered=True)
