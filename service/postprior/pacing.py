"""Lets single verdicts go before bulk work.

Threads share the interpreter evenly, so an import would leave scoring at most half of it, and a
replica at half load would queue without end. Bulk loops therefore step aside in proportion to the
verdicts being asked for. Like the interpreter's lock, this is one for the whole process.
"""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_SLICE_SECONDS = 0.0002
_PAUSE_PER_VERDICT_SECONDS = 0.0005
_MAX_PAUSE_SECONDS = 0.0015

_verdicts = 0


def note_verdict() -> None:
    """Called for each verdict given on the event loop."""
    global _verdicts
    _verdicts += 1


def paced(items: Iterable[Item]) -> Iterator[Item]:
    """The items, with short pauses between them while verdicts are in demand. For workers only."""
    seen, resumed = _verdicts, time.perf_counter()
    for item in items:
        if _verdicts != seen and time.perf_counter() - resumed > _SLICE_SECONDS:
            owed, seen = _verdicts - seen, _verdicts
            time.sleep(min(owed * _PAUSE_PER_VERDICT_SECONDS, _MAX_PAUSE_SECONDS))
            resumed = time.perf_counter()
        yield item
