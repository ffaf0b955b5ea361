"""Which thread gets a core when scoring and learning both want it.

Each function holds for the calling thread, and does less or nothing where the system is not Linux.
"""

import ctypes
import os
import platform
import struct
import sys
from contextlib import suppress

# Beside a busy scorer on the same core, this leaves the writer a quarter of it.
_WRITER_NICENESS = 5
# Longer than a verdict takes, and shorter than Linux's default on any number of cores.
_SLICE_NANOSECONDS = 500_000

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # glibc has no function for it before 2.41.
_SCHED_ATTR = struct.Struct("IIQiIQQQ")
_NOT_INHERITED = 1


def run_in_background() -> None:
    """Take a smaller share of a core, and never interrupt another thread to get it.

    Threads that start from this one inherit both.
    """
    os.nice(_WRITER_NICENESS)
    if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def wake_promptly() -> None:
    """Ask for short time slices, with no larger share of a core. It needs no privilege.

    Linux lets a running thread finish its slice, which takes milliseconds even at a low priority.
    Since 6.12, a thread with a shorter slice need not wait for that. Earlier versions ignore it.
    """
    call = _SCHED_SETATTR.get(platform.machine())
    if sys.platform != "linux" or call is None or sys.maxsize < 2**32:
        return
    if os.sched_getscheduler(0) != os.SCHED_OTHER:  # An operator has chosen another policy.
        return
    niceness = os.nice(0)
    # The flag would also take a raised priority from the threads that start from this one.
    flags = _NOT_INHERITED if niceness >= 0 else 0
    attributes = _SCHED_ATTR.pack(
        _SCHED_ATTR.size, os.SCHED_OTHER, flags, niceness, 0, _SLICE_NANOSECONDS, 0, 0
    )
    ctypes.CDLL(None).syscall(call, 0, attributes, 0)
