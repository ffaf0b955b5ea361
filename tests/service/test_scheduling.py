"""What the writer and the scorers ask of Linux's scheduler."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from postprior.runtime.scheduling import run_in_background, wake_promptly

pytestmark = pytest.mark.system


def in_a_thread(job):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(job).result()


def priority():
    return os.sched_getscheduler(0) & ~os.SCHED_RESET_ON_FORK, os.nice(0)


def slice_nanoseconds():
    """`None` where Linux is older than 6.12, or does not show it."""
    path = Path("/proc/thread-self/sched")
    is_recent = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 12)
    found = is_recent and path.exists() and re.search(r"se\.slice +: +(\d+)", path.read_text())
    return int(found[1]) if found else None


def test_the_writers_threads_all_run_in_the_background():
    def writer():
        run_in_background()
        return priority(), in_a_thread(priority), in_a_thread(slice_nanoseconds)

    lowered = os.SCHED_BATCH, min(os.nice(0) + 10, 19)
    assert in_a_thread(writer) == (lowered, lowered, slice_nanoseconds() and 4_000_000)


def test_the_event_loop_alone_gets_short_slices_and_no_more_of_a_core():
    def scorer():
        wake_promptly()
        return priority(), slice_nanoseconds(), in_a_thread(slice_nanoseconds)

    usual = slice_nanoseconds()
    assert in_a_thread(scorer) == (priority(), usual and 500_000, usual)
