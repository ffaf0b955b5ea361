"""Runs a service until it is told to stop."""

import asyncio
import gc
import logging
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import cast

import uvicorn

from postprior.api.app import create_app
from postprior.api.connection import Connection
from postprior.compat.spamd.listener import Listener
from postprior.heap import keep_free_memory
from postprior.service import Service

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 25
# How long a learning thread may keep the interpreter from one that scores. Python's own 5 ms
# would be most of a score's latency during an import.
_SWITCH_SECONDS = 0.0001
# More than a batch makes. They are freed when it ends, so looking for cycles in them is wasted.
_YOUNG_OBJECTS = 25_000


class _Server(uvicorn.Server):
    spamd: Listener | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if self.spamd:
            await self.spamd.start()
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        draining = [self.spamd.drain(_DRAIN_SECONDS)] if self.spamd else []
        await asyncio.gather(super().shutdown(sockets), *draining)

    async def on_tick(self, counter: int) -> bool:
        # One sweep a second is cheaper than a timer for every connection.
        if counter % 10 == 0:
            now = time.monotonic()
            for connection in list(cast(set[Connection], self.server_state.connections)):
                if connection.due < now:
                    connection.transport.abort()
        return await super().on_tick(counter)


def listen(host: str, port: int) -> socket.socket:
    """Raises `OSError`, naming the address."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=2048)


def serve(service: Service, load: Callable[[], None]) -> None:
    """Listen at once, call `load` meanwhile, and drain on SIGTERM. Raises what `load` raises."""
    options = service.options
    gate = create_app(service)
    config = uvicorn.Config(
        gate,
        http=Connection.through(gate),
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=max(1, int(options.client_timeout_seconds)),
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    server, listener = _Server(config), listen(options.host, options.port)
    port = listener.getsockname()[1]
    url = (
        f"http://[{options.host}]:{port}"
        if ":" in options.host
        else f"http://{options.host}:{port}"
    )
    places: dict[str, object] = {"url": url}
    if options.spamd_port is not None:
        spamd_socket = listen(options.spamd_host or options.host, options.spamd_port)
        server.spamd = Listener(service, spamd_socket)
        places["spamd_port"] = spamd_socket.getsockname()[1]
    failures: list[Exception] = []

    def load_or_stop() -> None:
        try:
            load()
        except Exception as error:
            failures.append(error)
            server.should_exit = True
        if service.filter.ready:
            # A full collection would walk all of numba and FastAPI, with every score waiting.
            gc.freeze()
            view = service.filter.view
            log.info("ready", extra={**places, "messages": view.counts.messages})

    async def run() -> None:
        await server.serve([listener])

    # uvicorn raises the signal again once it has drained; by then it has done its job.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    keep_free_memory()
    gc.set_threshold(_YOUNG_OBJECTS)
    sys.setswitchinterval(_SWITCH_SECONDS)
    log.info("loading the model; the first start also compiles the kernels", extra=places)
    threading.Thread(target=load_or_stop, name="load", daemon=True).start()
    try:
        with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
            runner.run(run())
    finally:
        service.close()
    if failures:
        raise failures[0]
    log.info("stopped")
