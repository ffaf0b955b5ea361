"""SVG images, which the HTML reader can read once they are decompressed."""

import zlib
from collections.abc import Iterator

from postprior_model.mail.charsets import to_utf8
from postprior_model.mail.limits import MAX_SOURCE_BYTES
from postprior_model.mail.packed.budget import Budget

_GZIP_MAGIC, _GZIP_FORMAT = b"\x1f\x8b", 16 + zlib.MAX_WBITS


def unpack_svg(data: bytes, charset: str, budget: Budget) -> Iterator[bytes]:
    if data.startswith(_GZIP_MAGIC):
        if not budget.spend(copied_bytes=min(1000 * len(data), MAX_SOURCE_BYTES)):
            return  # that is the most that deflate can expand to
        try:
            data = zlib.decompressobj(_GZIP_FORMAT).decompress(data, MAX_SOURCE_BYTES)
        except zlib.error:
            return
    data = to_utf8(data, charset)
    if b"svg" in data or b"SVG" in data:
        yield b"Content-Type: text/html; charset=utf-8\n\n" + data
