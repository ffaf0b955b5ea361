"""Character references: `&eacute;`, `&#233;` and `&#xE9;`."""

from functools import reduce
from html import unescape
from html.entities import html5

import numpy as np

from postprior_model.kernels import step
from postprior_model.mail.compiled import Buffer, find
from postprior_model.mail.scanning import (
    AMPERSAND,
    EQUALS,
    FOLD,
    HASH,
    SEMICOLON,
    SPACE,
    extend_key,
    hex_value,
    is_digit,
    is_letter,
    key_table,
    look_up,
    peek,
)

# Names are case-sensitive. Of the few that stand for two characters, the first is kept.
_NAMED = key_table(
    {reduce(extend_key, name.encode(), 0): ord(text[0]) for name, text in html5.items()}
)
_LONGEST_NAME, _LONGEST_WITHOUT_SEMICOLON = 32, 6
# Browsers read the numbers 128 to 159 as Windows-1252.
_WINDOWS = np.array([ord(unescape(f"&#{number};")) for number in range(128, 160)])
_LETTER_X, _NO_BREAK_SPACE, _REPLACEMENT, _BEYOND_UNICODE = ord("x"), 0xA0, 0xFFFD, 0x110000


@step
def read_reference(html: Buffer, start: int, end: int, in_attribute: bool) -> tuple[int, int]:
    """The character that the `&` at `start` stands for, and where the text goes on."""
    if peek(html, start + 1, end) == HASH:
        return _numeric(html, start, end)
    key, at = 0, start + 1
    character, after = AMPERSAND, at
    while at < min(end, start + _LONGEST_NAME) and (is_letter(html[at]) or is_digit(html[at])):
        key = extend_key(key, html[at])
        at += 1
        if at - start <= _LONGEST_WITHOUT_SEMICOLON + 1 and look_up(_NAMED, key):
            character, after = look_up(_NAMED, key), at
    if peek(html, at, end) == SEMICOLON and look_up(_NAMED, extend_key(key, SEMICOLON)):
        character, after = look_up(_NAMED, extend_key(key, SEMICOLON)), at + 1
    elif in_attribute and (after < at or peek(html, at, end) == EQUALS):
        return AMPERSAND, start + 1  # "?a=1&copy=2" in a link
    return SPACE if character == _NO_BREAK_SPACE else character, after


@step
def _numeric(html: Buffer, start: int, end: int) -> tuple[int, int]:
    base = 16 if peek(html, start + 2, end) | FOLD == _LETTER_X else 10
    at = first = start + (3 if base == 16 else 2)
    number = 0
    while 0 <= hex_value(peek(html, at, end)) < base:
        number = min(number * base + hex_value(html[at]), _BEYOND_UNICODE)
        at += 1
    if at == first:
        return AMPERSAND, start + 1
    if number in (0, _BEYOND_UNICODE) or 0xD800 <= number <= 0xDFFF:
        number = _REPLACEMENT
    elif 128 <= number < 160:
        number = int(_WINDOWS[number - 128])
    return SPACE if number == _NO_BREAK_SPACE else number, at + (peek(html, at, end) == SEMICOLON)


@step
def write_utf8(character: int, out: Buffer, written: int) -> int:
    """Append a character, which never takes more room than the reference to it."""
    if character < 0x80:
        out[written] = character
        return written + 1
    following = 1 if character < 0x800 else 2 if character < 0x10000 else 3
    out[written] = (0xFF80 >> following) & 0xFF | character >> 6 * following
    for index in range(1, following + 1):
        out[written + index] = 0x80 | (character >> 6 * (following - index)) & 0x3F
    return written + following + 1


@step
def resolve_attribute(html: Buffer, start: int, end: int) -> int:
    """Resolve the references of an attribute's value in place, and give its new end."""
    at = written = find(html, AMPERSAND, start, end)
    while at < end:
        if html[at] == AMPERSAND:
            character, at = read_reference(html, at, end, True)
            written = write_utf8(character, html, written)
        else:
            html[written] = html[at]
            written += 1
            at += 1
    return written
