"""Decompresses the RTF body of an Outlook mail (MS-OXRTFCP), as far as it is intact.

The `compressed-rtf` library takes only whole streams, cannot be stopped, and is slower.
"""

from postprior_model.mail.packed.budget import Budget

_HEADER_BYTES, _WINDOW_BYTES = 16, 4096
# The format's dictionary: references may point into this text from the start.
_DICTIONARY = (
    rb"{\rtf1\ansi\mac\deff0\deftab720{\fonttbl;}{\f0\fnil \froman \fswiss \fmodern \fscript "
    rb"\fdecor MS Sans SerifSymbolArialTimes New RomanCourier{\colortbl\red0\green0\blue0"
    b"\r\n"
    rb"\par \pard\plain\f0\fs20\b\i\u\tab\tx"
)


def decompress_rtf(data: bytes, budget: Budget) -> bytes:
    """Spends at most half of what is left, so that the result can still be read."""
    method = data[8:12]
    if method != b"LZFu":
        return data[_HEADER_BYTES:] if method == b"MELA" else b""
    end = min(len(data), budget.steps_left // 2)
    if end < len(data):
        budget.note_limit()
    budget.spend(end)
    out = bytearray(_WINDOW_BYTES) + _DICTIONARY
    at, start, flags = _HEADER_BYTES, len(out), 1
    while at + 1 < end:
        if flags == 1:  # the next byte tells which of the eight items after it are references
            flags, at = data[at] | 256, at + 1
            continue
        if flags & 1:
            reference, at = data[at] << 8 | data[at + 1], at + 2
            distance, size = (len(out) - (reference >> 4)) % _WINDOW_BYTES, (reference & 15) + 2
            if not distance:
                break
            if size < distance:
                out += out[-distance : size - distance]
            else:  # it overlaps its own output, and so repeats
                out += (out[-distance:] * size)[:size]
        else:
            out.append(data[at])
            at += 1
        flags >>= 1
    return bytes(out[start:])
