"""From bytes in any charset to text."""

import re

from w3lib.encoding import html_encoding, html_to_unicode, to_unicode

# The library's guess costs a hundred times its decoding, so it is shown only the opening of a long
# text: up to the first 8-bit byte, some more, and the rest of that word.
_OPENING = re.compile(rb"[\0-\x7f]*+.{0,400}+[^\0- ]{0,16384}+[\x80-\xbf]{0,3}", re.DOTALL)
# A label is nearly always known, and then nothing is guessed.
_LONG_BYTES, _LONG_LABELLED_BYTES = 1024, 16384


def decode(data: bytes, charset: str) -> str:
    """Decode as a browser would. `charset` may be empty or unknown."""
    label = f"text/plain; charset={charset}"
    is_long = len(data) > (_LONG_LABELLED_BYTES if charset else _LONG_BYTES)
    if is_long and (opening := _OPENING.match(data)):
        return to_unicode(data, html_encoding(label, opening[0])).removeprefix("\ufeff")
    return html_to_unicode(label, data)[1]


def to_utf8(data: bytes, charset: str) -> bytes:
    """The same text in UTF-8, which the scanners read."""
    # Most mail is ASCII and needs no work. ISO-2022 and UTF-16 can look so, but for ESC and NUL.
    if data.isascii() and 0x1B not in data and 0 not in data:
        return data
    return decode(data, charset).encode()
