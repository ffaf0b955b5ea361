"""Gets the compiled kernels ready, on two cores if they are not in the cache yet."""

import os
import subprocess
import sys
from contextlib import suppress
from functools import cache

from numba.core import event

from postprior_model.model import warm_up
from postprior_model.rehearsal import rehearse_scoring

_HELPER = "from postprior_model.rehearsal import rehearse_reading; rehearse_reading()"
_PATIENCE_SECONDS = 300


class _Helper(event.Listener):
    """A process that compiles the mail reader into the cache, from the first miss on."""

    process: subprocess.Popen[bytes] | None = None

    def on_start(self, _event: object) -> None:
        if self.process is None and _cores() > 1:
            # Whatever it fails to do, this process then does itself, and reports.
            with suppress(OSError):
                quiet = subprocess.DEVNULL
                command = [sys.executable, "-P", "-c", _HELPER]
                self.process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)

    def on_end(self, _event: object) -> None:
        pass


@cache
def warm_kernels() -> None:
    """`warm_up`, shared with a second process if anything has to be compiled."""
    helper = _Helper()
    try:
        with event.install_listener("numba:compile", helper):
            rehearse_scoring()
        if helper.process:
            with suppress(subprocess.TimeoutExpired):
                helper.process.wait(_PATIENCE_SECONDS)
    finally:
        if helper.process:
            helper.process.kill()
            helper.process.wait()
    warm_up()


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
