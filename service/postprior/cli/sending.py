"""Turns what sources yield into the JSON of requests."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pybase64

from postprior.cli.output import tell_of
from postprior.sources import Item, Skip

_BATCH_MESSAGES = 500
_BATCH_BYTES = 4 << 20
_KEPT_SKIPS = 1000


class EncodedMessage(NamedTuple):
    place: str
    json: bytes


class Skips:
    """Tells of each skip as it happens, and keeps the first for the JSON report."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[dict[str, str]] = []

    def rows(self, entries: Iterable[Item | Skip], *, labelled: bool) -> Iterator[EncodedMessage]:
        for entry in entries:
            if isinstance(entry, Item):
                yield EncodedMessage(entry.place, _encode(entry, labelled))
                continue
            self.count += 1
            if self.count <= _KEPT_SKIPS:
                self.first.append({"place": entry.place, "reason": entry.reason})
            tell_of(entry)


def _encode(item: Item, labelled: bool) -> bytes:
    fields: dict[str, object] = {"label": item.label} if labelled else {}
    if item.signals:
        fields["signals"] = dict(item.signals)
    if item.raw is None:
        fields |= {"text": item.text, "subject": item.subject, "id": item.id}
        return json.dumps(fields, ensure_ascii=False).encode(errors="backslashreplace")
    # Spliced in: base64 needs no escapes, and it is nearly all of the request.
    start = json.dumps(fields | {"raw_base64": ""}).encode().removesuffix(b'"}')
    return b'%b%b"}' % (start, pybase64.b64encode(item.raw))


def in_batches(rows: Iterable[EncodedMessage]) -> Iterator[list[EncodedMessage]]:
    batch: list[EncodedMessage] = []
    size = 0
    for row in rows:
        if batch and (len(batch) == _BATCH_MESSAGES or size + len(row.json) > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(row)
        size += len(row.json)
    if batch:
        yield batch


def request_body(rows: Iterable[EncodedMessage], **fields: object) -> bytes:
    """A JSON object with these fields, and the rows as its `messages`."""
    start = json.dumps(fields | {"messages": []}).encode().removesuffix(b"]}")
    return b"%b%b]}" % (start, b",".join(row.json for row in rows))
