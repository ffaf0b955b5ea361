"""Where words start and end.

A word is a run of letters and digits, a run of punctuation, one symbol, or one character of a
script that is written without spaces.
"""

import string

import numpy as np

from postprior_model.kernels import inlined_step, step
from postprior_model.tokens.alphabet import (
    DIGIT,
    IGNORED,
    LETTER,
    MARK,
    PUNCTUATION,
    SEVERAL,
    SPELLINGS,
    SYLLABLE,
    Text,
    read_character,
)
from postprior_model.tokens.hashing import EMPTY, extend

NOTHING, WORD, CODE, SIGN, OVERLONG, BLOB = range(6)
"""What was found. A code is a word whose digits matter: a phone number, not a year or a price."""

Found = tuple[int, int, int, np.uint64, np.uint64]
"""What, its start, its end, its hash with every digit as 9, and its hash as written."""

_LONGEST_WORD = 32
_LONGEST_PLAIN_NUMBER = 4
_SHORTEST_BLOB = 40
_FIRST_SCRIPT_WITH_MARKS = 0x900
_NINE, _LOWER_A, _SPACE, _LINE_FEED, _RETURN, _PADDING = b"9a \n\r="

_OTHER, _UPPER, _LOWER, _REST = range(4)
_BASE64 = np.zeros(129, np.int8)
_BASE64[list(string.ascii_uppercase.encode())] = _UPPER
_BASE64[list(string.ascii_lowercase.encode())] = _LOWER
_BASE64[list(b"0123456789+/=")] = _REST
_ENDS_WORD = np.zeros(128, np.bool_)
_ENDS_WORD[list(f" \t\r\n{string.punctuation}".encode())] = True
_ENDS_WORD[list(b"+/=")] = False  # These may be part of a blob.
_ENDS_SIGN = np.zeros(128, np.bool_)
_ENDS_SIGN[list(f" \t\r\n{string.ascii_letters}{string.digits}".encode())] = True

# Four Greek letters look like one Latin letter in capitals and like another in lower case. The
# alphabet reads them by the capital, so that Greek words agree in either case.
_GREEK_AS_DRAWN = np.zeros(0x3C6, np.uint8)
_GREEK_AS_DRAWN[[ord(letter) for letter in "ημνυ"]] = list(b"nuvu")


@inlined_step
def next_word_quickly(text: Text, at: int, stop: int) -> Found:
    """`next_word`, with short cuts for a plain ASCII word and for one punctuation mark."""
    # Unsigned indices spare each character numba's check for a negative one.
    while at < stop and text[np.uint64(at)] <= _SPACE:
        at += 1
    end, hashed = at, EMPTY
    while end < stop:
        code = text[np.uint64(end)]
        if np.uint64((code | 32) - _LOWER_A) < np.uint64(26):
            hashed = extend(hashed, code | 32)
            end += 1
            continue
        if code < 128 and _ENDS_WORD[np.uint64(code)]:
            if 0 < end - at <= _LONGEST_WORD:
                return WORD, at, end, hashed, hashed
            after = text[np.uint64(end + 1)] if end + 1 < stop else _SPACE
            if end == at and after < 128 and _ENDS_SIGN[np.uint64(after)]:
                hashed = extend(hashed, code)
                return SIGN, at, end + 1, hashed, hashed
        break
    return next_word(text, at, stop)


@step
def next_word(text: Text, at: int, stop: int) -> Found:
    """The first word of `text[at:stop]`."""
    kind = IGNORED
    while at < stop:
        kind = read_character(text[at])[0]
        if kind <= PUNCTUATION:
            break
        at += 1
    else:
        return NOTHING, stop, stop, EMPTY, EMPTY

    if kind <= DIGIT:
        what, end, shape, written, disguised = _read_letters(text, at, stop, False)
        if disguised:
            what, end, shape, written, _ = _read_letters(text, at, stop, True)
    else:
        end, written = _read_single(text, at, stop)
        what, shape = WORD if kind == SYLLABLE else SIGN, written

    if what == OVERLONG or (end < stop and _base64(text[end]) and _base64(text[end - 1])):
        blob_end = _end_of_blob(text, at, stop)
        if blob_end > at:
            return BLOB, at, blob_end, EMPTY, EMPTY
    return what, at, end, shape, written


@step
def _read_letters(
    text: Text, at: int, stop: int, as_drawn: bool
) -> tuple[int, int, np.uint64, np.uint64, bool]:
    """A run of letters and digits, and whether it is a Latin word with Greek letters in it."""
    shape = written = EMPTY
    letters = digits = base = 0
    latin = greek = foreign = False
    while at < stop:
        code = text[at]
        kind, reading = read_character(code)
        if kind == LETTER and code < 128:
            shape, written = extend(shape, reading), extend(written, reading)
            letters, base, latin = letters + 1, reading, True
        elif kind == DIGIT:
            shape, written = extend(shape, _NINE), extend(written, reading)
            digits, base = digits + 1, reading
        elif kind == LETTER or (kind == MARK and base >= _FIRST_SCRIPT_WITH_MARKS):
            if code < len(_GREEK_AS_DRAWN) and _GREEK_AS_DRAWN[code]:
                greek = True
                if as_drawn:
                    reading = _GREEK_AS_DRAWN[code]
            shape, written = _spell(shape, reading), _spell(written, reading)
            letters += 1
            base = reading if reading < SEVERAL else SPELLINGS[reading - SEVERAL]
            foreign |= base >= 128
        elif kind != MARK and kind != IGNORED:
            break
        at += 1

    if letters + digits > _LONGEST_WORD:
        what = OVERLONG
    else:
        what = CODE if digits > (0 if letters else _LONGEST_PLAIN_NUMBER) else WORD
    return what, at, shape, written, greek and latin and not foreign


@step
def _read_single(text: Text, at: int, stop: int) -> tuple[int, np.uint64]:
    """A symbol, a syllable with its marks, or a run of punctuation read as its first two."""
    first, reading = read_character(text[at])
    hashed, length = _spell(EMPTY, reading), 1
    at += 1
    while at < stop:
        kind, reading = read_character(text[at])
        if kind == PUNCTUATION and first == PUNCTUATION:
            if length < 2:
                hashed, length = extend(hashed, reading), 2
        elif kind == MARK and first == SYLLABLE:
            hashed = _spell(hashed, reading)
        elif kind != MARK and kind != IGNORED:
            break
        at += 1
    return at, hashed


@step
def _spell(hashed: np.uint64, reading: int) -> np.uint64:
    if reading < SEVERAL:
        return extend(hashed, reading)
    at = reading - SEVERAL
    while SPELLINGS[at]:
        hashed = extend(hashed, SPELLINGS[at])
        at += 1
    return hashed


@step
def _base64(code: int) -> int:
    return int(_BASE64[min(code, 128)])


@step
def _base64_run(text: Text, at: int, stop: int) -> tuple[int, int, int]:
    """The end of a run of base64 characters, and how many are in upper and in lower case."""
    upper = lower = 0
    while at < stop and _base64(text[at]):
        upper += _base64(text[at]) == _UPPER
        lower += _base64(text[at]) == _LOWER
        at += 1
    return at, upper, lower


@step
def _end_of_blob(text: Text, at: int, stop: int) -> int:
    """The end of the encoded data that starts here, or `at` if none does."""
    # Only the start of a run is tried, so that no character is looked at again and again.
    if at and _base64(text[at - 1]):
        return at
    end, upper, lower = _base64_run(text, at, stop)
    # Paths, and words joined by slashes, do not mix the cases this evenly.
    if end - at < _SHORTEST_BLOB or 5 * min(upper, lower) < end - at:
        return at

    # The last line of a block is too short to be known by itself.
    line = end + (end < stop and text[end] == _RETURN) + 1
    if line < stop and text[line - 1] == _LINE_FEED and text[end - 1] != _PADDING:
        last, upper, _ = _base64_run(text, line, stop)
        alone = last == stop or text[last] == _LINE_FEED or text[last] == _RETURN
        short = 0 < last - line < _SHORTEST_BLOB and (last - line) % 4 == 0
        if alone and short and (upper > 1 or text[last - 1] == _PADDING):
            return last
    return end
