"""Recent traffic: histograms of prior-free evidence that all replicas add to.

They live in rings of time buckets, from fine to coarse, so their size is bounded by design.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import msgpack

from postprior.filter.buffers import Buffers
from postprior.replica.replica import Replica
from postprior.replica.view import ModelView
from postprior.schema.state import MAX_WINDOW_SECONDS, RECORD
from postprior.store.protocol import Change, Key, Space, Stale
from postprior_model.histogram import Histogram

_MAX_BUFFERED = 200_000
_FLUSH_TRIES = 20

_Noted = tuple[str, float]
"""A scored message's evidence, after the tag of the settings that gave it."""


class _Ring(NamedTuple):
    bucket_seconds: int
    reach_seconds: int

    def bucket(self, at: float) -> int:
        return int(at // self.bucket_seconds)

    def key(self, bucket: int) -> Key:
        slots = self.reach_seconds // self.bucket_seconds + 2
        return Space.TRAFFIC, b"%d:%d" % (self.bucket_seconds, bucket % slots)


_RINGS = (_Ring(1, 120), _Ring(30, 3600), _Ring(600, 86_400), _Ring(3600, MAX_WINDOW_SECONDS))


def _held(row: bytes | None, bucket: int, tag: str) -> Histogram:
    """What a slot holds of this bucket. It may hold an older one, or other settings' evidence."""
    if row is not None:
        held_bucket, held_tag, packed = msgpack.unpackb(row)
        if (held_bucket, held_tag) == (bucket, tag):
            return Histogram.unpack(packed)
    return Histogram()


class Traffic:
    def __init__(self, replica: Replica, buffers: Buffers, clock: Callable[[], float]) -> None:
        self._replica, self._buffers, self._clock = replica, buffers, clock
        self._buffer = buffers.new(_MAX_BUFFERED, self._store)

    def add(self, view: ModelView, evidence: float) -> None:
        """Note a scored message. Touches memory only."""
        self._buffer.add((view.settings.evidence_tag, evidence))

    def flush(self) -> None:
        """Add what this replica has noted to the store."""
        self._buffers.flush(self._buffer)

    def _store(self, noted: list[_Noted]) -> None:
        """If this fails the evidence is dropped, never added twice."""
        view, store = self._replica.view, self._replica.store
        tag = view.settings.evidence_tag
        added = Histogram.of([evidence for noted_tag, evidence in noted if noted_tag == tag])
        for _ in range(_FLUSH_TRIES if added.total else 0):
            now = self._clock()
            buckets = {ring.key(ring.bucket(now)): ring.bucket(now) for ring in _RINGS}
            old = dict(zip(buckets, store.read(list(buckets))[1], strict=True))
            rows = {
                key: msgpack.packb((bucket, tag, (_held(old[key], bucket, tag) + added).pack()))
                for key, bucket in buckets.items()
            }
            with suppress(Stale):
                store.commit(Change(expect={**old, RECORD: view.state.rows[RECORD]}, rows=rows))
                return

    def recent(self, window_seconds: float) -> Histogram:
        """All replicas' traffic in the window, which is widened to whole buckets."""
        self.flush()
        now, tag = self._clock(), self._replica.view.settings.evidence_tag
        ring = next(ring for ring in _RINGS if window_seconds <= ring.reach_seconds)
        buckets = range(ring.bucket(now - window_seconds), ring.bucket(now) + 1)
        rows = self._replica.store.read([ring.key(bucket) for bucket in buckets])[1]
        held = (_held(row, bucket, tag) for bucket, row in zip(buckets, rows, strict=True) if row)
        return sum(held, Histogram())
