"""Serves every door on sockets that are already listening, until it is told to stop."""

import asyncio
import socket
import time
from typing import cast

import uvicorn

from postprior.doors.app import create_app
from postprior.doors.spamd.listener import Listener
from postprior.doors.web.connection import Connection
from postprior.service.options import ServeOptions
from postprior.service.service import Service

DRAIN_SECONDS = 25

Sockets = dict[str, socket.socket]
"""Listening sockets, by the name of their listener."""


def open_sockets(options: ServeOptions) -> Sockets:
    """Raises `OSError`, naming the address."""
    sockets = {"http": _listen(options.host, options.port)}
    if options.spamd_port is not None:
        sockets["spamd"] = _listen(options.spamd_host or options.host, options.spamd_port)
    return sockets


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=2048)


def addresses(options: ServeOptions, sockets: Sockets) -> dict[str, object]:
    """Where the doors are, for the log."""
    host = f"[{options.host}]" if ":" in options.host else options.host
    ports = {name: listening.getsockname()[1] for name, listening in sockets.items()}
    url = f"http://{host}:{ports.pop('http')}"
    return {"url": url, **{f"{name}_port": port for name, port in ports.items()}}


class _Server(uvicorn.Server):
    spamd: Listener | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if self.spamd:
            await self.spamd.start()
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        draining = [self.spamd.drain(DRAIN_SECONDS)] if self.spamd else []
        await asyncio.gather(super().shutdown(sockets), *draining)

    async def on_tick(self, counter: int) -> bool:
        # One sweep a second is cheaper than a timer for every connection.
        if counter % 10 == 0:
            now = time.monotonic()
            for connection in list(cast(set[Connection], self.server_state.connections)):
                if connection.due < now:
                    connection.transport.abort()
        return await super().on_tick(counter)


async def serve_doors(service: Service, sockets: Sockets, stopping: asyncio.Event) -> None:
    """Answer until `stopping` is set, and then finish the requests that have begun."""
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
        timeout_keep_alive=max(1, int(service.options.client_timeout_seconds)),
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    server = _Server(config)
    if "spamd" in sockets:
        server.spamd = Listener(service, sockets["spamd"])
    # Not `serve`, which would take over the signals.
    serving = asyncio.create_task(server._serve([sockets["http"]]))
    waiting = asyncio.create_task(stopping.wait())
    await asyncio.wait([serving, waiting], return_when=asyncio.FIRST_COMPLETED)
    server.should_exit = True
    await serving
