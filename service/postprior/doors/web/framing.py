"""Finds HTTP/1 requests in a stream of bytes, however it was cut into pieces. No I/O.

llhttp parses each head. Bodies are framed here, because llhttp skips the body of a request that
offers an upgrade, as curl and Java do, and does not say where a pipelined request ends.
"""

import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

import httptools

from postprior.doors.common.errors import HeadTooLarge, Malformed
from postprior.doors.web.exchange import Call
from postprior.service.intake import MAX_HEAD_BYTES

_INVALID = "not a valid HTTP/1.1 request; its lines must end in CRLF"
_BARE_LF = re.compile(rb"\n(?<!\r\n)")  # llhttp lets one pass in some places.
_CHUNK_LINE = re.compile(rb"([0-9a-fA-F]{1,16})[ \t]*(?:;[^\r\n]*)?\r\n")
_LISTS = frozenset((b"connection", b"transfer-encoding", b"content-encoding", b"rcpt"))
"""Headers whose repeats add up. Of any other, the last counts."""
_LINES_PER_TURN = 512


class Head(NamedTuple):
    call: Call
    version: str
    keep_alive: bool
    length: int | None
    """Of the body. `None` if it comes in chunks."""


class HeadReader:
    """Reads the heads of one connection. Raises `Malformed` as early as the bytes allow."""

    def __init__(self) -> None:
        self._checked_bytes = 0
        self._checker: httptools.HttpRequestParser | None = None

    def take(self, buffer: bytearray) -> Head | None:
        """Remove a whole head from the start of `buffer`, if it holds one."""
        if buffer.startswith((b"\r", b"\n")):
            buffer[:] = buffer.lstrip(b"\r\n")
        end = buffer.find(b"\r\n\r\n", max(0, self._checked_bytes - 3), MAX_HEAD_BYTES)
        try:
            if end < 0:
                self._check_unfinished(buffer)
                return None
            head = self._parse(buffer[: end + 4])
        except (httptools.HttpParserError, UnicodeDecodeError):
            raise Malformed(_INVALID) from None
        del buffer[: end + 4]
        self._checked_bytes, self._checker = 0, None
        return head

    def _check_unfinished(self, buffer: bytearray) -> None:
        """Whoever speaks another protocol here may be waiting for an answer already."""
        self._checker = self._checker or httptools.HttpRequestParser(None)
        try:
            self._checker.feed_data(buffer[self._checked_bytes : MAX_HEAD_BYTES])
        except httptools.HttpParserUpgrade:
            raise Malformed(_INVALID) from None
        if _BARE_LF.search(buffer, self._checked_bytes, MAX_HEAD_BYTES):
            raise Malformed(_INVALID)
        self._checked_bytes = len(buffer)
        if len(buffer) >= MAX_HEAD_BYTES:
            raise HeadTooLarge

    def _parse(self, text: bytearray) -> Head:
        if _BARE_LF.search(text):
            raise Malformed(_INVALID)
        fields = _Fields()
        parser = httptools.HttpRequestParser(fields)
        with suppress(httptools.HttpParserUpgrade):  # A server may ignore the offer (RFC 9110).
            parser.feed_data(text)
        version, headers = parser.get_http_version(), fields.headers
        if version not in ("1.1", "1.0"):
            raise Malformed(_INVALID)
        url = httptools.parse_url(fields.url)
        path = unquote((url.path or b"/").decode("ascii"))
        call = Call(parser.get_method().decode(), path, url.query or b"", headers)
        keep_alive = version == "1.1" and b"close" not in headers.get(b"connection", b"").lower()
        return Head(call, version, keep_alive, _body_length(headers))


class _Fields:
    """Collects what llhttp finds."""

    __slots__ = ("headers", "url")

    def __init__(self) -> None:
        self.url = b""
        self.headers: dict[bytes, bytes] = {}

    def on_url(self, url: bytes) -> None:
        self.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        name, value = name.lower(), value.rstrip(b" \t")
        if name in self.headers and name in _LISTS:
            value = self.headers[name] + b", " + value
        self.headers[name] = value


def _body_length(headers: dict[bytes, bytes]) -> int | None:
    if (coding := headers.get(b"transfer-encoding")) is not None:
        if coding.lower() != b"chunked" or b"content-length" in headers:
            raise Malformed("Transfer-Encoding must be chunked, without a Content-Length")
        return None
    length = headers.get(b"content-length", b"0")
    if not (length.isdigit() and len(length) <= 20):
        raise Malformed("Content-Length must be a number of at most 20 digits")
    return int(length)


class BodyReader:
    """Reads one body, of a stated length or in chunks. Trailers are skipped."""

    def __init__(self, length: int | None) -> None:
        self.done = length == 0
        self._chunked, self._left_bytes = length is None, length or 0
        self._after_chunk = self._in_trailers = False
        self._trailer_bytes = 0

    def take(self, buffer: bytearray) -> bytes | None:
        """Remove the next part of the body from `buffer`. `None` if more input is needed first.

        Raises `Malformed`. One call does a bounded amount of work, however small the chunks are.
        """
        pieces, size_before = [], len(buffer)
        for _ in range(_LINES_PER_TURN):
            if self.done or not buffer:
                break
            if self._left_bytes:
                pieces.append(buffer[: self._left_bytes])
                del buffer[: self._left_bytes]
                self._left_bytes -= len(pieces[-1])
                self.done = not (self._left_bytes or self._chunked)
            elif end := buffer.find(b"\n", 0, MAX_HEAD_BYTES) + 1:
                self._read_line(buffer[:end])
                del buffer[:end]
            elif len(buffer) >= MAX_HEAD_BYTES:
                raise HeadTooLarge
            else:
                break
        return b"".join(pieces) if self.done or len(buffer) < size_before else None

    def _read_line(self, line: bytearray) -> None:
        if self._in_trailers and line.endswith(b"\r\n"):
            self._trailer_bytes += len(line)
            if self._trailer_bytes > MAX_HEAD_BYTES:
                raise HeadTooLarge
            self.done = line == b"\r\n"
        elif self._after_chunk and line == b"\r\n":
            self._after_chunk = False
        elif not self._after_chunk and (size := _CHUNK_LINE.fullmatch(line)):
            self._left_bytes = int(size[1], 16)
            self._after_chunk, self._in_trailers = self._left_bytes > 0, self._left_bytes == 0
        else:
            raise Malformed("the body's chunks are not valid")
