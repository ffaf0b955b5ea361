"""The mail inside an opaque S/MIME signature (RFC 8551). The signature is not checked.

ASN.1 libraries parse a whole structure or fail, and take as long as it asks. The reader has only
the start of a large part, so it walks the BER headers itself, as far as the end of the content.
"""

import re
from collections.abc import Iterator

from postprior_model.mail.packed.budget import Budget

_END_OF_CONTENTS, _OCTET_STRING, _OBJECT_IDENTIFIER = 0, 4, 6
_CONSTRUCTED, _FIRST_FIELD = 0x20, 0xA0
_DATA, _SIGNED_DATA = bytes.fromhex("2a864886f70d010701"), bytes.fromhex("2a864886f70d010702")
# Documents are signed in the same way.
_BINARY = re.compile(rb"%PDF|[^\0-\x08]{0,256}+[\0-\x08]")


def unpack_signed(data: bytes, _charset: str, budget: Budget) -> Iterator[bytes]:
    elements = _elements(data, budget)
    identifiers = (value for tag, value in elements if tag == _OBJECT_IDENTIFIER)
    if next(identifiers, None) != _SIGNED_DATA or _DATA not in identifiers:
        return
    if next(elements, None) != (_FIRST_FIELD, b""):
        return
    # A sender that streams cuts the content into many strings.
    pieces = []
    for tag, value in elements:
        if tag & ~_CONSTRUCTED not in (_OCTET_STRING, _END_OF_CONTENTS):
            break
        pieces.append(value)
    content = b"".join(pieces)
    if content and not _BINARY.match(content):
        yield content


def _elements(data: bytes, budget: Budget) -> Iterator[tuple[int, bytes]]:
    """Each tag with its value, in order. A constructed element is empty, and its members follow."""
    at = 0
    while at + 2 <= len(data) and budget.spend(4):
        tag, size = data[at : at + 2]
        at += 2
        if size & 0x80:  # the size of the size, which is 0 if that is indefinite
            size, at = int.from_bytes(data[at : at + size - 0x80]), at + size - 0x80
        size = 0 if tag & _CONSTRUCTED else size
        yield tag, data[at : at + size]
        at += size
