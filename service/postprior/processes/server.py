"""Runs a service until it is told to stop."""

import asyncio
import gc
import logging
import signal
import sys
import threading
from collections.abc import Callable

import uvloop

from postprior.doors.server import addresses, open_sockets, serve_doors
from postprior.runtime.heap import keep_free_memory
from postprior.service.service import Service

log = logging.getLogger(__name__)

# How long a learning thread may keep the interpreter from one that scores. Python's own 5 ms
# would be most of a score's latency during an import.
_SWITCH_SECONDS = 0.0001
# More than a batch makes. They are freed when it ends, so looking for cycles in them is wasted.
_YOUNG_OBJECTS = 25_000


def serve(service: Service, load: Callable[[], None]) -> None:
    """Listen at once, call `load` meanwhile, and drain on SIGTERM. Raises what `load` raises."""
    sockets = open_sockets(service.options)
    places = addresses(service.options, sockets)
    failures: list[Exception] = []

    def load_or_stop(stop: Callable[[], object]) -> None:
        try:
            load()
        except Exception as error:
            failures.append(error)
            stop()
        if service.filter.ready:
            # A full collection would walk all of numba and FastAPI, with every score waiting.
            gc.freeze()
            view = service.filter.view
            log.info("ready", extra={**places, "messages": view.counts.messages})

    async def run() -> None:
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stopping.set)
        stop = [lambda: loop.call_soon_threadsafe(stopping.set)]
        threading.Thread(target=load_or_stop, args=stop, name="load", daemon=True).start()
        await serve_doors(service, sockets, stopping)

    keep_free_memory()
    gc.set_threshold(_YOUNG_OBJECTS)
    sys.setswitchinterval(_SWITCH_SECONDS)
    log.info("loading the model; the first start also compiles the kernels", extra=places)
    try:
        uvloop.run(run())
    finally:
        service.close()
    if failures:
        raise failures[0]
    log.info("stopped")
