"""The system's limit on open files, which every connection counts against."""

import resource
from contextlib import suppress


def raise_file_limit(wanted: int) -> int:
    """Allow `wanted` open files, as far as the hard limit permits. Returns how many of them fit.

    systemd and Docker start a service with a soft limit of 1,024, for it to raise.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    raised = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    with suppress(ValueError, OSError):  # macOS has a further limit of its own.
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        return raised
    return soft
