"""Finds the few links that may not lead where they seem to, so that the rest cost little."""

from string import ascii_letters, digits

import numpy as np

from postprior_model.kernels import kernel, step
from postprior_model.kernels.gil import release_gil, retake_gil
from postprior_model.mail.compiled import Buffer, checked, find
from postprior_model.mail.scanning import (
    COLON,
    DASH,
    DOT,
    FOLD,
    LF,
    SLASH,
    ZERO,
    byte_set,
    find_near,
    is_digit,
    key_table,
    look_up,
    peek,
    phrase,
    starts_with,
)

_HTTP, _HTTPS, _TRANSLATED = phrase("http"), phrase("https"), phrase(".goog")
_IN_HOST = byte_set(f"{ascii_letters}{digits}.-_".encode())
_ENDS_HOST = byte_set(b"/?#")
_PUNCTUATION = tuple(b"),;]")  # of the sentence around a link
_ENDS_LINK_IN_TEXT = byte_set(bytes(range(33)) + b'<>"')
# A piece of each pattern that `links` takes for the start of a target, in lower case.
_SIGNS = [
    *b"http ahr0 =eyj /eyj .eyj =// =www %3a %2f %25 %68".split(),
    *b"url= uri= ain= ect= get= est= oto= /amp /c/s /v/s".split(),
]
_SIGNS_OF_A_TARGET = key_table({int.from_bytes(sign): 1 for sign in _SIGNS})
# A look-up at every byte would be slow. This filter on the last three bytes spares nearly all.
_FILTER_SIZE = 2039
_ENDS_A_SIGN = np.isin(range(_FILTER_SIZE), [int.from_bytes(s[-3:]) % _FILTER_SIZE for s in _SIGNS])


@kernel()
def next_disguised_link(text: bytes, at: int, in_text: bool) -> tuple[int, int]:
    """The two ends of the next such web link; equal if there is none.

    Unless `in_text`, a link takes the rest of its line.
    """
    data, size = checked(text), len(text)
    released = release_gil(size - at)
    start = end = size
    while at < size:
        colon = find_near(data, COLON, at, size)
        if colon - at >= 5 and starts_with(data, colon - 5, colon, _HTTPS):
            first = colon - 5
        elif colon - at >= 4 and starts_with(data, colon - 4, colon, _HTTP):
            first = colon - 4
        else:
            at = colon + 1
            continue
        at = _end_in_text(data, colon) if in_text else find(data, LF, colon, size)
        if colon + 3 < at and _may_be_disguised(data, colon + 1, at):
            start, end = first, at
            break
    retake_gil(released)
    return start, end


@step
def _end_in_text(data: Buffer, at: int) -> int:
    while at < len(data) and not _ENDS_LINK_IN_TEXT[data[at]]:
        at += 1
    return at


@step
def _may_be_disguised(data: Buffer, at: int, end: int) -> bool:
    """Judges what follows the scheme."""
    if data[at] != SLASH or data[at + 1] != SLASH or data[at + 2] == SLASH:
        return True
    label = at = at + 2
    dots, is_octal = 0, False
    while at < end and _IN_HOST[data[at]]:
        if data[at] == DASH and data[at - 1] == DASH:
            return True  # Punycode
        is_octal |= at == label + 1 and data[label] == ZERO and data[at] != DOT
        if data[at] == DOT and _IN_HOST[peek(data, at + 1, end)]:
            label, dots = at + 1, dots + 1
        at += 1
    if is_digit(data[label]) and (dots != 3 or is_octal):
        return True
    if starts_with(data, label - 1, at, _TRANSLATED):
        return True
    while at < end and (data[at] == COLON or is_digit(data[at])):  # a port
        at += 1
    if at < end and not _ENDS_HOST[data[at]] and not (at + 2 >= end and data[at] in _PUNCTUATION):
        return True
    last_four = 0
    while at < end:
        last_four = (last_four << 8 | data[at] | FOLD) & 0xFFFF_FFFF
        if _ENDS_A_SIGN[(last_four & 0xFF_FFFF) % _FILTER_SIZE] and (
            look_up(_SIGNS_OF_A_TARGET, last_four)
            or look_up(_SIGNS_OF_A_TARGET, last_four & 0xFF_FFFF)
        ):
            return True
        at += 1
    return False
