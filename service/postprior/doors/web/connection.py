"""HTTP connections for uvicorn: a short cut for scoring, and bounds on slow or endless heads.

Serving a request through ASGI costs more than filtering the mail in it. So a connection starts
as a `Connection`, which answers plain requests for the gate's direct routes in the callback that
reads them. At the first other request it hands itself over to uvicorn's own protocol.
"""

import asyncio
import math
import time
from typing import Any, ClassVar, cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from postprior.doors.web.exchange import Call, Reply, Rule
from postprior.doors.web.gate import Gate
from postprior.service.lanes import INLINE_BYTES

MAX_HEAD_BYTES = 64 << 10

_NOT_PLAIN = frozenset(
    (b"transfer-encoding", b"content-encoding", b"compression", b"expect", b"upgrade")
)


class Connection(asyncio.Protocol):
    gate: ClassVar[Gate]

    def __init__(self, **uvicorn_arguments: Any) -> None:
        self._arguments = uvicorn_arguments
        self._state = uvicorn_arguments["server_state"]
        self._buffer = bytearray()
        self._pending: tuple[Rule, Call, int, int] | None = None
        """A request whose head is read: where its body starts and ends in the buffer."""
        self._keep_alive = self._stopping = False
        self._url = b""
        self._headers: dict[bytes, bytes] = {}
        self.due = time.monotonic() + self.gate.timeout_seconds
        """When the server drops the connection, unless a whole request has come by then."""

    @classmethod
    def through(cls, gate: Gate) -> type["Connection"]:
        return type(cls.__name__, (cls,), {"gate": gate})

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._state.connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._state.connections.discard(self)

    def shutdown(self) -> None:
        """Called by uvicorn on SIGTERM. A request that has begun is still answered."""
        self._stopping = True
        if not self._buffer:
            self.transport.close()

    def pause_writing(self) -> None:
        self.transport.pause_reading()

    def resume_writing(self) -> None:
        self.transport.resume_reading()

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value.rstrip(b" \t")

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        self._serve()

    def _serve(self) -> None:
        buffer = self._buffer
        while buffer:
            if self._pending is None:
                head_end = buffer.find(b"\r\n\r\n", 0, MAX_HEAD_BYTES)
                if (
                    head_end < 0
                    and len(buffer) < 4096
                    and buffer.startswith(b"POST "[: len(buffer)])
                ):
                    return
                self._pending = self._plain_request(head_end + 4) if head_end > 0 else None
                if self._pending is None:
                    self._hand_over()
                    return
            rule, call, start, end = self._pending
            if len(buffer) < end:
                return
            call.body, self._pending = bytes(buffer[start:end]), None
            del buffer[:end]
            staying = self._keep_alive and not self._stopping
            self._send(self.gate.answer(rule, call), staying)
            self.due = time.monotonic() + self.gate.timeout_seconds
            if not staying:
                self.transport.close()
                return

    def _plain_request(self, head_bytes: int) -> tuple[Rule, Call, int, int] | None:
        self._url, self._headers = b"", {}
        parser = httptools.HttpRequestParser(self)
        try:
            parser.feed_data(self._buffer[:head_bytes])
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            return None
        headers, (path, _, query) = self._headers, self._url.partition(b"?")
        call = Call(parser.get_method().decode(), path.decode("latin-1"), query, headers)
        rule, length = self.gate.rule(call), int(headers.get(b"content-length", -1))
        if not (rule.direct and 0 < length <= INLINE_BYTES and _NOT_PLAIN.isdisjoint(headers)):
            return None
        self._keep_alive = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        return rule, call, head_bytes, head_bytes + length

    def _send(self, reply: Reply, staying: bool) -> None:
        lines = [b"%b: %b\r\n" % pair for pair in (*self._state.default_headers, *reply.headers)]
        self.transport.write(
            b"%b%bcontent-type: %b\r\ncontent-length: %d\r\n%b\r\n%b"
            % (
                STATUS_LINE[reply.status],
                b"".join(lines),
                reply.content_type,
                len(reply.body),
                b"" if staying else b"connection: close\r\n",
                reply.body,
            )
        )

    def _hand_over(self) -> None:
        self._state.connections.discard(self)
        served = ServedConnection(**self._arguments)
        served.due, served.timeout_seconds = self.due, self.gate.timeout_seconds
        served.connection_made(self.transport)
        self.transport.set_protocol(served)
        served.data_received(bytes(self._buffer))
        if self._stopping:
            served.shutdown()


class ServedConnection(HttpToolsProtocol):
    """uvicorn's protocol, with the bounds that it lacks. The gate times a request's body."""

    due: float
    timeout_seconds: float
    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"A request's head holds at most {MAX_HEAD_BYTES >> 10} KiB.")

    def on_headers_complete(self) -> None:
        self._head_bytes, self.due = 0, math.inf
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self.due = time.monotonic() + self.timeout_seconds
        super().on_response_complete()

    def eof_received(self) -> bool:  # type: ignore[override]
        """Stay open for a client that closes its side once it has sent a whole request."""
        cycle = self.cycle
        if cycle is None or cycle.more_body or cycle.response_complete:
            return False
        cycle.keep_alive = False
        return True
