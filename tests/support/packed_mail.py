"""Writes small TNEF and S/MIME parts."""

import base64
import struct


def attached(media_type, content):
    head = f"Content-Type: {media_type}\nContent-Transfer-Encoding: base64\n\n"
    return head.encode() + base64.encodebytes(content)


def tnef(*records):
    return b"\x78\x9f\x3e\x22\1\0" + b"".join(records)


def record(level, name, value):
    checksum = struct.pack("<H", sum(value) % 65536)
    return struct.pack("<BHHI", level, name, 6, len(value)) + value + checksum


def mapi(*properties, level=1):
    """A record of (type, name, value) properties, after some of the kinds that must be skipped."""
    time = struct.pack("<HHQ", 0x40, 0x39, 7)
    named = struct.pack("<HH16sII8sI2I", 0x1003, 0x8001, b"", 1, 6, b"a\0b\0", 2, 8, 9)
    wanted = b"".join(
        struct.pack("<HHII", kind, name, 1, len(value)) + value + bytes(-len(value) % 4)
        for kind, name, value in properties
    )
    count = struct.pack("<I", len(properties) + 2)
    return record(level, 0x9003 if level == 1 else 0x9005, count + time + named + wanted)


def signed(pieces):
    """Signed data with indefinite lengths and no signer."""
    opening = "3080 06092a864886f70d010702 a080 3080 020101 3100 3080 06092a864886f70d010701"
    strings = b"".join(b"\4\x84" + len(piece).to_bytes(4) + piece for piece in pieces)
    return bytes.fromhex(f"{opening} a080 2480") + strings + bytes(6) + b"\x31\0" + bytes(6)
