"""A request and its reply as plain values, so that the busiest routes need no framework."""

from dataclasses import dataclass
from typing import NamedTuple

JSON = b"application/json"


@dataclass(slots=True)
class Call:
    method: str
    path: str
    query: bytes
    headers: dict[bytes, bytes]
    """By lower-case name."""
    body: bytes = b""
    """Whole, and no longer compressed."""
    token: str | None = None
    """The name of the caller's token."""

    @property
    def secret(self) -> bytes:
        """The token that the caller sent, or nothing."""
        scheme, _, secret = self.headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer":
            secret = self.headers.get(b"password", b"")  # What rspamd's clients send.
        return secret.strip()

    @property
    def is_json(self) -> bool:
        media_type = self.headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        return media_type == JSON or media_type.endswith(b"+json")


class Reply(NamedTuple):
    status: int
    body: bytes
    content_type: bytes = JSON
    headers: tuple[tuple[bytes, bytes], ...] = ()

    def with_header(self, header: tuple[bytes, bytes]) -> "Reply":
        return Reply(self.status, self.body, self.content_type, (*self.headers, header))

    def all_headers(self) -> list[tuple[bytes, bytes]]:
        length = (b"content-length", b"%d" % len(self.body))
        return [(b"content-type", self.content_type), length, *self.headers]
