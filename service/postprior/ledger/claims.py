"""The labels claimed for one message, and which of them counts."""

import struct
from collections import defaultdict
from typing import Literal, NamedTuple

import msgpack

from postprior.store.protocol import Index, Mark
from postprior_model.message import Label

Kind = Literal["automatic", "sample", "correction"]
ClaimLabel = Literal["spam", "ham", "forget"]

KINDS: tuple[Kind, ...] = ("automatic", "sample", "correction")
"""From the lowest rank to the highest."""
MAX_CLAIMS = 32
SAMPLE_INDEX: dict[Label, Index] = {"spam": Index.SPAM_SAMPLES, "ham": Index.HAM_SAMPLES}

_RANK = {kind: rank for rank, kind in enumerate(KINDS)}
_AGE = struct.Struct(">QH")


class Claim(NamedTuple):
    label: ClaimLabel
    kind: Kind
    at: int
    """Unix microseconds."""
    row: int
    """The message's place in its batch."""
    batch: bytes
    """The batch's serial. Its id will not do: that may be used again once it has left history."""
    source: str


Claims = tuple[Claim, ...]
"""In the order of their commits."""


def pack_claims(claims: Claims) -> bytes | None:
    return msgpack.packb(claims) if claims else None


def unpack_claims(data: bytes | None) -> Claims:
    return tuple(map(Claim._make, msgpack.unpackb(data))) if data else ()


def microseconds(seconds: float) -> int:
    return max(0, round(seconds * 1e6))


def time_mark(at: int) -> bytes:
    """Sorts below every mark made at `at` or later."""
    return at.to_bytes(8)


def seconds_of(mark: bytes) -> float:
    return int.from_bytes(mark[:8]) / 1e6


def identity_of(mark: bytes) -> bytes:
    return mark[_AGE.size :]


def _strength(claim: Claim) -> tuple[int, int]:
    return _RANK[claim.kind], claim.at


def winner(claims: Claims) -> Claim:
    """The highest rank wins; within it the latest time, and then the latest commit."""
    return claims[0] if len(claims) == 1 else max(reversed(claims), key=_strength)


def lesson(claims: Claims) -> Label | None:
    """The label under which the message is counted, if it is."""
    label = winner(claims).label if claims else "forget"
    return None if label == "forget" else label


def is_sample(claims: Claims) -> bool:
    """Whether the message is counted, and was ever offered without regard to its score."""
    for claim in claims:
        if claim.kind == "sample" and claim.label != "forget":
            return lesson(claims) is not None
    return False


def with_claim(claims: Claims, claim: Claim) -> Claims:
    """Add a claim. Past `MAX_CLAIMS`, drop the one that an undo is least likely to need."""
    claims = (*claims, claim)
    if len(claims) <= MAX_CLAIMS:
        return claims
    repeats = defaultdict(list)
    for place, each in enumerate(claims):
        repeats[each.label, each.kind, each.source].append(place)
    longest = max(repeats.values(), key=len)
    if len(longest) > 2:
        # The first of a run of repeats dates the lesson; the last ones are what gets undone.
        dropped = sorted(longest, key=lambda place: claims[place].at)[1]
    else:
        highest = _RANK[winner(claims).kind]
        # A lone lower claim is what an undo of all the others falls back on, so it stays.
        crowd = [p for p, each in enumerate(claims) if _RANK[each.kind] == highest]
        places = crowd if len(crowd) > len(claims) // 2 else range(len(claims))
        dropped = min(places, key=lambda place: _strength(claims[place]))
    return claims[:dropped] + claims[dropped + 1 :]


def claim_marks(identity: bytes, claims: Claims) -> list[Mark]:
    """Where the message stands among its label's lessons and samples, oldest first.

    A lesson is as old as the first claim of its label, so a repeated import does not renew it.
    """
    if not claims:
        return []
    label = winner(claims).label
    mark = _AGE.pack(*min([(c.at, c.row) for c in claims if c.label == label])) + identity
    if label != "forget" and is_sample(claims):
        return [(Index(label), mark), (SAMPLE_INDEX[label], mark)]
    return [(Index(label), mark)]
