"""The spamd port: one request a connection, under the limits and metrics of the HTTP port."""

import asyncio
import itertools
import logging
import secrets
import socket
import time
from functools import partial
from typing import cast

from postprior.doors.common.mail import check, teach
from postprior.doors.spamd import replies
from postprior.doors.spamd.request import Request, RequestReader, inflate
from postprior.doors.web.problems import TooSlow, explain
from postprior.monitoring.logs import request_id
from postprior.monitoring.metrics import Operation
from postprior.service.access import Forbidden
from postprior.service.intake import Allowance
from postprior.service.service import Service

log = logging.getLogger(__name__)

_OPERATIONS: dict[str | None, Operation] = {
    None: "other",
    "PING": "other",
    "SKIP": "other",
    "TELL": "learn",
}


class Listener:
    """For the event loop's thread only."""

    def __init__(self, service: Service, listening: socket.socket) -> None:
        self.service, self._socket = service, listening
        self.connections: set[_Connection] = set()
        prefix = secrets.token_hex(4)
        self.ids = (f"{prefix}-{number}" for number in itertools.count(1))

    async def start(self) -> None:
        self._server = await asyncio.get_running_loop().create_server(
            partial(_Connection, self), sock=self._socket, backlog=2048
        )

    async def drain(self, seconds: float) -> None:
        """Take no more connections, and answer the requests that have begun."""
        self._server.close()
        deadline = time.monotonic() + seconds
        while self.connections and time.monotonic() < deadline:
            # Pausing first lets a client that has only just connected begin.
            await asyncio.sleep(0.1)
            for connection in list(self.connections):
                connection.close_if_idle()
        for connection in list(self.connections):
            connection.transport.abort()


async def _answer(service: Service, request: Request, held: Allowance) -> bytes:
    if request.verb == "SKIP":
        return b""
    if request.verb == "PING":
        _ = service.filter.view  # Raises `Unavailable` while loading.
        return replies.PONG
    if request.verb == "TELL" and not service.options.spamd_allow_tell:
        raise Forbidden("TELL is off; start the service with --spamd-allow-tell")
    if b"compress" in request.headers:
        request.body = await service.lanes.scoring.run(partial(inflate, request.body))
        held.grow_to(len(request.body))
    if request.verb == "TELL":
        label, user = request.label(), request.headers.get(b"user") or b"spamd"
        return replies.told(label, await teach(service, request.body, label, user))
    return await service.lanes.score(
        len(request.body), lambda: replies.checked(request, check(service, request.body))
    )


class _Connection(asyncio.Protocol):
    """Reads a request, answers it, and then waits for the client to close.

    Closing first, with bytes unread, would reset the connection and lose the reply.
    """

    def __init__(self, listener: Listener) -> None:
        self._listener, self._service = listener, listener.service
        self._reader: RequestReader | None = RequestReader()
        """`None` once the request is whole or refused."""
        self._held = self._service.intake.open()
        self._task: asyncio.Task[None] | None = None
        self._started: float | None = None
        self._answered = self._ended = self._lost = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._listener.connections.add(self)
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost = True
        self._timer.cancel()
        if self._task is None or self._answered:
            self._leave()

    def close_if_idle(self) -> None:
        if self._answered or self._started is None:
            self.transport.close()

    def data_received(self, data: bytes) -> None:
        if (reader := self._reader) is None:
            return
        self._started = self._started or time.perf_counter()
        try:
            request = reader.feed(data)
            self._held.grow_to(len(request.body) if request else reader.size_bytes)
        except Exception as error:
            self._begin(error)
        else:
            if request:
                self._begin(request)

    def eof_received(self) -> bool:
        self._ended = True
        if self._answered or self._started is None:  # The latter is a port check.
            return False
        if self._reader is not None:
            try:
                self._begin(self._reader.finish())
            except Exception as error:
                self._begin(error)
        return True

    def _start_timer(self) -> None:
        seconds = self._service.options.client_timeout_seconds
        self._timer = asyncio.get_running_loop().call_later(seconds, self._time_out)

    def _time_out(self) -> None:
        if self._answered or self._started is None:
            self.transport.abort()
        else:
            seconds = self._service.options.client_timeout_seconds
            self._begin(TooSlow(f"the request took over {seconds:g} s to arrive"))

    def _begin(self, request: Request | Exception) -> None:
        self._reader = None
        self._timer.cancel()
        self._task = asyncio.create_task(self._serve(request))

    async def _serve(self, request: Request | Exception) -> None:
        request_id.set(next(self._listener.ids))
        verb = request.verb if isinstance(request, Request) else None
        status, reason = 200, None
        try:
            if isinstance(request, Exception):
                raise request
            reply = await _answer(self._service, request, self._held)
        except Exception as error:
            problem = explain(error)
            status, reason = problem.status, problem.detail
            reply = replies.refused(status, reason)
            self._held.release()
            error.__traceback__ = None  # Its frames hold the mail, in a cycle with this one.
        self._record(verb, status, reason)
        self._send(reply)

    def _record(self, verb: str | None, status: int, reason: str | None) -> None:
        seconds = time.perf_counter() - (self._started or 0)
        operation = _OPERATIONS.get(verb, "score")
        self._service.filter.metrics.count_request("spamd", operation, status, seconds)
        routine = operation != "learn" and status < 400
        if log.isEnabledFor(level := logging.DEBUG if routine else logging.INFO):
            facts = {"command": verb, "status": status, "ms": round(seconds * 1000, 2)}
            # spamc shows its user no reason.
            log.log(level, "spamd request", extra=facts | ({"reason": reason} if reason else {}))

    def _send(self, reply: bytes) -> None:
        self._answered = True
        if self._lost:
            self._leave()
        elif not self.transport.is_closing():
            self._start_timer()
            self.transport.write(reply)
            if self._ended:
                self.transport.close()
            elif not self.transport.is_closing():
                self.transport.write_eof()

    def _leave(self) -> None:
        self._held.release()
        self._listener.connections.discard(self)
