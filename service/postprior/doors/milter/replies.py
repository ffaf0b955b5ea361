"""The bytes of each milter reply. None of them changes a body."""

import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

ADD_HEADERS, CHANGE_HEADERS = 0x01, 0x10


class Agreement(NamedTuple):
    """What the mail server and the milter have negotiated."""

    version: int
    actions: int
    options: int


def _packet(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


CONTINUE, ACCEPT = _packet(b"c"), _packet(b"a")
REJECT = _packet(b"y550 5.7.1 Rejected as spam\0")


def negotiated(agreed: Agreement) -> bytes:
    return _packet(b"O" + struct.pack("!III", *agreed))


def accepted(agreed: Agreement, remove: Sequence[bytes], add: Mapping[str, str]) -> bytes:
    """Accept the mail, with as many of these changes as the mail server allows.

    `remove` has a header's name once for each copy of it.
    """
    packets = bytearray()
    if remove and agreed.actions & CHANGE_HEADERS:
        for name, copies in Counter(map(bytes.title, remove)).items():
            # From the last, since some servers renumber the copies after each removal.
            for index in range(copies, 0, -1):
                packets += _packet(b"m%b%b\0\0" % (index.to_bytes(4), name))
    if agreed.actions & ADD_HEADERS:
        headers = [f"{name}\0{value}\0".encode() for name, value in add.items()]
        if agreed.version >= 6:  # Each is inserted at the top. Before that, there is only the end.
            packets += b"".join([_packet(b"i\0\0\0\0" + header) for header in reversed(headers)])
        else:
            packets += b"".join([_packet(b"h" + header) for header in headers])
    return bytes(packets) + ACCEPT
