"""What a store promises: rows, ordered marks and a log of bytes, changed atomically.

What the bytes mean is decided above this protocol, once for every kind of store.
"""

import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Protocol, Self


class Space(StrEnum):
    """A map from key to row."""

    STATE = "state"
    CLAIMS = "claims"
    TOKENS = "tokens"
    BATCHES = "batches"
    MEMBERS = "members"
    SHARDS = "shards"
    FOLDS = "folds"
    TRAFFIC = "traffic"


class Index(StrEnum):
    """A set of marks in byte order."""

    HISTORY = "history"
    SPAM = "spam"
    HAM = "ham"
    FORGET = "forget"
    SPAM_SAMPLES = "spam-samples"
    HAM_SAMPLES = "ham-samples"


Key = tuple[Space, bytes]
Mark = tuple[Index, bytes]


class Link(NamedTuple):
    """A place in the log. The id is random, so it vouches for the whole history before it."""

    position: int
    id: bytes

    @classmethod
    def at(cls, position: int) -> Self:
        return cls(position, new_link_id())


ORIGIN = Link(0, b"")
LOG_PAGE_BYTES = 4 << 20
LOG_PAGE_ENTRIES = 500


def new_link_id() -> bytes:
    return secrets.token_bytes(8)


class Entry(NamedTuple):
    link: Link
    payload: bytes


@dataclass(frozen=True, slots=True)
class Change:
    """One atomic commit. `None` stands for a row that does not exist."""

    after: Link | None = None
    """Commit only if the log still holds this link."""
    expect: Mapping[Key, bytes | None] = field(default_factory=dict)
    rows: Mapping[Key, bytes | None] = field(default_factory=dict)
    add: Collection[Mark] = ()
    remove: Collection[Mark] = ()
    payload: bytes | None = None
    """A new log entry."""
    stamp: Key | None = None
    """A row among `rows` to which the store appends the entry's position, in decimal digits."""
    durable: bool = False
    """Wait for the store's own replicas, if it is configured to."""


class Stale(Exception):
    """A row or the log is not as the change expected. Nothing was written."""


class Gap(Exception):
    """The log does not hold the link: it was trimmed, taken back or replaced."""


class Store(Protocol):
    """Safe to share between threads. Any method may raise `StoreUnavailable`."""

    def commit(self, change: Change) -> Link:
        """Apply all of `change` or none, and return the log's head. Raises `Stale`."""

    def read(self, keys: Sequence[Key]) -> tuple[Link, list[bytes | None]]:
        """The log's head and these rows, at one instant."""

    def keys(self, space: Space) -> Iterator[list[bytes]]:
        """Pages that hold, at least once, every key that exists from the first to the last."""

    def marks(
        self, index: Index, limit: int, *, below: bytes | None = None, newest: bool = False
    ) -> list[bytes]:
        """The lowest marks, or with `newest` the highest in falling order, under `below`."""

    def count(self, index: Index, *, below: bytes | None = None) -> int:
        """How many marks there are under `below`."""

    def follow(self, after: Link) -> tuple[Link, list[Entry]]:
        """The log's head and the next page of entries. Raises `Gap`."""

    def trim(self, through: int, expect: Mapping[Key, bytes | None]) -> None:
        """Drop the entries up to a position, if the rows are as expected. Its link stays."""

    def staging(self) -> "Store":
        """A second store, emptied, whose content `promote` puts in this one's place."""

    def promote(self, replacing: Link, head: Link, expect: tuple[Key, bytes]) -> None:
        """Replace everything with the staged content and a log that starts at `head`.

        Raises `Stale` unless the head is `replacing` and the staged row is as expected.
        """

    def risks(self) -> dict[str, str]:
        """Settings of the store that can lose data: advice by `eviction` or `persistence`."""

    def close(self) -> None: ...
