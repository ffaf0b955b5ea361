"""Bounds the memory that requests take, one by one and all together, at every front door."""

from postprior.errors import Busy, TooLarge
from postprior.service.lanes import INLINE_BYTES

MAX_REQUEST_BYTES = 64 << 20
MAX_HELD_BYTES = 4 * MAX_REQUEST_BYTES


def too_large() -> TooLarge:
    return TooLarge(f"a request holds at most {MAX_REQUEST_BYTES >> 20} MiB; send smaller batches")


class Intake:
    """The bytes of all requests in progress. For the event loop's thread only."""

    def __init__(self) -> None:
        self.held_bytes = 0

    def open(self) -> "Allowance":
        return Allowance(self)


class Allowance:
    """One request's share. A small one takes none, so ordinary mail is always scored."""

    __slots__ = ("_intake", "size_bytes")

    def __init__(self, intake: Intake) -> None:
        self._intake, self.size_bytes = intake, 0

    def grow_to(self, size_bytes: int) -> None:
        """Raises `TooLarge` past the limit of one request, and `Busy` past that of all."""
        if size_bytes > MAX_REQUEST_BYTES:
            raise too_large()
        more = size_bytes - self.size_bytes
        if size_bytes > INLINE_BYTES and more > 0:
            if self._intake.held_bytes + more > MAX_HELD_BYTES:
                raise Busy("too many large requests are in progress; try again shortly")
            self._intake.held_bytes += more
            self.size_bytes = size_bytes

    def release(self) -> None:
        self._intake.held_bytes -= self.size_bytes
        self.size_bytes = 0
