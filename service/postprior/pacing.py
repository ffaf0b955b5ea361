"""Lets single verdicts go before bulk work.

Threads share the interpreter evenly, so an import would leave scoring at most half of it, and a
replica at half load would queue without end. Bulk work therefore steps aside in proportion to the
verdicts being asked for. Like the interpreter's lock, this is one for the whole process.
"""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_SLICE_SECONDS = 0.0002
_PAUSE_PER_VERDICT_SECONDS = 0.0005
_MAX_PAUSE_SECONDS = 0.0015
_DEMAND_SECONDS = 0.1

_verdicts = 0
_latest_verdict = -_DEMAND_SECONDS


def note_verdict() -> None:
    """Called for each verdict given on the event loop."""
    global _verdicts, _latest_verdict
    _verdicts, _latest_verdict = _verdicts + 1, time.perf_counter()


def in_demand() -> bool:
    """Whether a long call that keeps the interpreter would be likely to hold up a verdict."""
    return time.perf_counter() - _latest_verdict < _DEMAND_SECONDS


class Pacer:
    """Pauses one stretch of bulk work. For workers only."""

    def __init__(self) -> None:
        self._seen, self._resumed = _verdicts, time.perf_counter()

    def __call__(self, item: Item) -> Item:
        """The item, after a short pause if verdicts have been given since the last one."""
        if _verdicts != self._seen and time.perf_counter() - self._resumed > _SLICE_SECONDS:
            owed, self._seen = _verdicts - self._seen, _verdicts
            time.sleep(min(owed * _PAUSE_PER_VERDICT_SECONDS, _MAX_PAUSE_SECONDS))
            self._resumed = time.perf_counter()
        return item


def paced(items: Iterable[Item]) -> Iterator[Item]:
    return map(Pacer(), items)
