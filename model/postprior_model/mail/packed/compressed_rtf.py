"""Decompresses the RTF body of an Outlook mail (MS-OXRTFCP), as far as it is intact.

The `compressed-rtf` library takes only whole streams, cannot be stopped, and is slower.
"""

from postprior_model.kernels import kernel
from postprior_model.mail.compiled import checked
from postprior_model.mail.packed.budget import Budget

_HEADER_BYTES, _WINDOW_BYTES = 16, 4096
# The format's dictionary: references may point into this text from the start.
_DICTIONARY = (
    rb"{\rtf1\ansi\mac\deff0\deftab720{\fonttbl;}{\f0\fnil \froman \fswiss \fmodern \fscript "
    rb"\fdecor MS Sans SerifSymbolArialTimes New RomanCourier{\colortbl\red0\green0\blue0"
    b"\r\n"
    rb"\par \pard\plain\f0\fs20\b\i\u\tab\tx"
)
_START = _WINDOW_BYTES + len(_DICTIONARY)
_MOST_EXPANSION = 9  # Two bytes stand for up to 17.


def decompress_rtf(data: bytes, budget: Budget) -> bytes:
    """Spends at most half of what is left, so that the result can still be read."""
    method = data[8:12]
    if method != b"LZFu":
        return data[_HEADER_BYTES:] if method == b"MELA" else b""
    end = min(len(data), budget.steps_left // 2)
    if end < len(data):
        budget.note_limit()
    budget.spend(end)
    out = bytearray(_WINDOW_BYTES) + _DICTIONARY + bytes(_MOST_EXPANSION * end)
    return bytes(out[_START : _expand(data, end, out)])


@kernel()
def _expand(compressed: bytes, end: int, buffer: bytearray) -> int:
    """Write from `_START` on, and give the end of what was written."""
    data, out = checked(compressed), checked(buffer)
    at, written, flags = _HEADER_BYTES, _START, 1
    while at + 1 < end:
        if flags == 1:  # the next byte tells which of the eight items after it are references
            flags, at = data[at] | 256, at + 1
            continue
        if flags & 1:
            reference, at = data[at] << 8 | data[at + 1], at + 2
            distance = (written - (reference >> 4)) % _WINDOW_BYTES
            if not distance:
                break
            for _ in range((reference & 15) + 2):  # It may overlap its own output, and so repeat.
                out[written] = out[written - distance]
                written += 1
        else:
            out[written] = data[at]
            at, written = at + 1, written + 1
        flags >>= 1
    return written
