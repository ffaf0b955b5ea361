"""HTTP clients so small that the server, not the client, is what gets measured."""

import random
import re
import select
import socket
import time
from collections.abc import Callable, Sequence
from itertools import cycle

HOST = "127.0.0.1"
TIMEOUT_SECONDS = 120.0

_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")
_MOST_IN_FLIGHT = 900  # select() takes descriptors below 1,024, but wakes to the microsecond


def post(path: str, body: bytes, kind: str = "message/rfc822", *, keep: bool = False) -> bytes:
    """The bytes of a request."""
    return (
        f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: {kind}\r\n"
        f"Content-Length: {len(body)}\r\nConnection: {'keep-alive' if keep else 'close'}\r\n\r\n"
    ).encode() + body


def connect(port: int) -> socket.socket:
    connection = socket.socket()
    connection.settimeout(TIMEOUT_SECONDS)
    connection.connect((HOST, port))
    return connection


def exchange(connection: socket.socket, request: bytes) -> tuple[int, bytes]:
    """Send a request, and give the answer's status and body."""
    connection.sendall(request)
    received = b""
    while b"\r\n\r\n" not in received:
        received += _receive(connection)
    head, _, body = received.partition(b"\r\n\r\n")
    length = _LENGTH.search(head)
    while length and len(body) < int(length[1]):
        body += _receive(connection)
    return int(head[9:12]), body


def ask(port: int, request: bytes) -> tuple[int, bytes]:
    """One exchange on a new connection."""
    with connect(port) as connection:
        return exchange(connection, request)


def _receive(connection: socket.socket) -> bytes:
    if data := connection.recv(1 << 16):
        return data
    raise ConnectionError("the server hung up before its answer was complete")


def open_loop(
    ports: Sequence[int], requests: Sequence[bytes], per_second: float, going: Callable[[], bool]
) -> list[float]:
    """Send at random moments while `going()`, each on a new connection; give the latencies.

    No request waits for an earlier answer, and each is timed from when it was due. A stall so
    counts against all that arrive during it, as it would for mail servers.
    """
    arrivals, next_port, next_request = random.Random(0), cycle(ports), cycle(requests)
    waiting: dict[socket.socket, tuple[float, bytearray]] = {}
    latencies: list[float] = []
    due = time.perf_counter()
    while (sending := going()) or waiting:
        sending = sending and len(waiting) < _MOST_IN_FLIGHT
        if sending and due <= time.perf_counter():
            connection = connect(next(next_port))
            connection.sendall(next(next_request))
            waiting[connection] = due, bytearray()
            due += arrivals.expovariate(per_second)
        pause = max(0.0, due - time.perf_counter()) if sending else TIMEOUT_SECONDS
        readable = select.select(list(waiting), [], [], pause)[0]
        if not readable and not sending:
            raise TimeoutError(f"no answer in {TIMEOUT_SECONDS:.0f} s")
        for connection in readable:
            started, answer = waiting[connection]
            answer += _receive(connection)
            head, ended, body = answer.partition(b"\r\n\r\n")
            if ended and len(body) >= int(_LENGTH.search(head)[1]):
                if not head.startswith(b"HTTP/1.1 200 "):
                    raise RuntimeError(f"a score failed: {bytes(answer)!r}")
                latencies.append(time.perf_counter() - started)
                del waiting[connection]
                connection.close()
    return latencies


def for_seconds(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() < end
