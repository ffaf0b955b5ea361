"""What one log entry says."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import msgpack

from postprior.schema.state import PRIOR, RECORD, SCORING
from postprior.store.protocol import Key, Space
from postprior_model.counts import Delta

FOLLOWED = (RECORD, SCORING, PRIOR)
"""The rows that every replica keeps in memory."""


@dataclass(frozen=True, slots=True)
class Update:
    delta: Delta
    changes: int
    """How many lessons changed their label, or became or ceased to be samples."""
    state: Mapping[Key, bytes]
    """New values of the followed rows."""
    before: Mapping[Key, bytes | None]
    """What each written row held, so that a reader can see the store as it was."""
    fed_at: float | None = None
    """When labels arrived, if this entry is a batch."""

    @property
    def moves_version(self) -> bool:
        """Whether any score, verdict or setting can differ after it."""
        return bool(self.changes or self.state)

    def pack(self) -> bytes:
        state = [(*key, value) for key, value in self.state.items()]
        before = [(*key, value) for key, value in self.before.items()]
        return msgpack.packb((self.delta.pack(), self.changes, state, before, self.fed_at))

    @classmethod
    def unpack(cls, payload: bytes) -> Self:
        delta, changes, state, before, fed_at = msgpack.unpackb(payload)
        return cls(
            Delta.unpack(delta),
            changes,
            {(Space(space), key): value for space, key, value in state},
            {(Space(space), key): value for space, key, value in before},
            fed_at,
        )
