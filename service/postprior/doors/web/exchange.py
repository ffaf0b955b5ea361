"""A request and its reply as plain values, so that the busiest routes need no framework."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from postprior.monitoring.metrics import Door, Operation
from postprior.service.access import Role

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


class Rule(NamedTuple):
    """How the gate treats one route."""

    role: Role | None
    """`None` is open to all."""
    operation: Operation = "other"
    door: Door = "api"
    direct: Callable[[Call], Reply] | None = None
    """Answers a small request on the spot, from memory. Larger ones go to the route itself."""
    refuse: Callable[[Exception], Reply] | None = None
    """Words an error for this route's clients, in place of a problem document."""
    streams: bool = False
    """The route reads its own body, of any size."""


Rules = dict[tuple[str, str], Rule]
"""By method and path. A route without a rule needs the admin role."""
