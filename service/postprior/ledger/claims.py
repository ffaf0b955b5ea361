"""The labels claimed for one message, and which of them counts."""

import struct
from collections import defaultdict
from typing import Literal, NamedTuple, get_args

import msgpack

from postprior.errors import StoreDamaged
from postprior.schema.features import FEATURE_OF_CLAIM_FIELD
from postprior.store.protocol import Index, IndexEntry
from postprior_model.message import Label

Kind = Literal["automatic", "sample", "correction"]
ClaimLabel = Literal["spam", "ham", "forget"]

KINDS: tuple[Kind, ...] = ("automatic", "sample", "correction")
"""From the lowest rank to the highest."""
MAX_CLAIMS = 32
SAMPLE_INDEX: dict[Label, Index] = {"spam": Index.SPAM_SAMPLES, "ham": Index.HAM_SAMPLES}

_LESSON_INDEX: dict[ClaimLabel, Index] = {label: Index(label) for label in get_args(ClaimLabel)}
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

_FORMAT_1_FIELDS = 6
_DEFAULTS = Claim._field_defaults


def pack_claims(claims: Claims) -> bytes | None:
    if not claims:
        return None
    return msgpack.packb([_stored(claim) for claim in claims] if _DEFAULTS else claims)


def _stored(claim: Claim) -> tuple[object, ...]:
    """Without the defaults at its end, so that a claim which uses no feature stays format 1."""
    length = len(claim)
    while length > _FORMAT_1_FIELDS and claim[length - 1] == _DEFAULTS[Claim._fields[length - 1]]:
        length -= 1
    return claim[:length]


def unpack_claims(data: bytes | None) -> Claims:
    try:
        return tuple([Claim(*each) for each in msgpack.unpackb(data)]) if data else ()
    except (ValueError, TypeError) as error:
        raise StoreDamaged("a message's claims cannot be read; run `postprior verify`") from error


def claim_features(claims: Claims) -> set[str]:
    return {
        feature
        for name, feature in FEATURE_OF_CLAIM_FIELD.items()
        if any(getattr(claim, name) != _DEFAULTS[name] for claim in claims)
    }


def microseconds(seconds: float) -> int:
    return max(0, round(seconds * 1e6))


def time_prefix(at: int) -> bytes:
    """Sorts below every index entry made at `at` or later."""
    return at.to_bytes(8)


def seconds_of(entry: bytes) -> float:
    return int.from_bytes(entry[:8]) / 1e6


def identity_of(entry: bytes) -> bytes:
    return entry[_AGE.size :]


def _strength(claim: Claim) -> tuple[int, int]:
    return _RANK[claim.kind], claim.at


def winner(claims: Claims) -> Claim:
    """The highest rank wins; within it the latest time, and then the latest commit."""
    return claims[0] if len(claims) == 1 else max(reversed(claims), key=_strength)


def lesson(claims: Claims) -> Label | None:
    """The label under which the message is counted, if it is."""
    if not claims:
        return None
    label = winner(claims).label
    return None if label == "forget" else label


def _sample_claims(claims: Claims) -> list[Claim]:
    return [claim for claim in claims if claim.kind == "sample" and claim.label != "forget"]


def is_sample(claims: Claims) -> bool:
    """Whether the message is counted, and was ever offered without regard to its score."""
    return lesson(claims) is not None and bool(_sample_claims(claims))


def with_claim(claims: Claims, claim: Claim) -> Claims:
    """Add a claim. Past `MAX_CLAIMS`, drop the repeat that an undo is least likely to need."""
    claims = (*claims, claim)
    if len(claims) <= MAX_CLAIMS:
        return claims
    by_source, by_label = defaultdict(list), defaultdict(list)
    for place, each in enumerate(claims):
        by_source[each.label, each.kind, each.source].append(place)
        by_label[each.label, each.kind].append(place)
    # With nine pairs of label and kind, one of them always has more than two claims.
    repeats = max(by_source.values(), key=len)
    if len(repeats) <= 2:
        repeats = max(by_label.values(), key=len)
    # The first of a run dates the lesson and outlasts every undo; the last ones get undone.
    dropped = sorted(repeats, key=lambda place: claims[place].at)[1]
    return claims[:dropped] + claims[dropped + 1 :]


def _index_value(identity: bytes, claim: Claim) -> bytes:
    return _AGE.pack(claim.at, claim.row) + identity


def origin(claims: Claims) -> Claim:
    """The claim that dates the lesson: the first of the winning rank's last run of one label."""
    first = best = winner(claims)
    rank = sorted([each for each in claims if each.kind == best.kind], key=_strength)
    while rank and rank[-1].label == best.label:
        first = rank.pop()
    return first


def claim_index_entries(identity: bytes, claims: Claims) -> list[IndexEntry]:
    """Where the message stands among its label's lessons and samples, oldest first.

    A repeated import renews neither age. A correction renews the lesson, but not the sample.
    """
    if not claims:
        return []
    first = claims[0] if len(claims) == 1 else origin(claims)
    label, entry = first.label, _index_value(identity, first)
    entries = [(_LESSON_INDEX[label], entry)]
    if label == "forget":
        return entries
    if len(claims) == 1:
        return [*entries, (SAMPLE_INDEX[label], entry)] if first.kind == "sample" else entries
    if samples := _sample_claims(claims):
        entries.append((SAMPLE_INDEX[label], _index_value(identity, min(samples, key=_strength))))
    return entries
