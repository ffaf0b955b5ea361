"""Takes armoured, base64 and uuencoded data out of a text.

Only what looks like data goes. Words between two armour lines stay, or spam would hide there.
Every text passes here, so this also notes Unicode's direction controls: they are slow to search for
once the text is decoded.
"""

from string import ascii_letters, digits

from postprior_model.kernels import kernel, step
from postprior_model.kernels.gil import release_gil, retake_gil
from postprior_model.mail.compiled import Buffer, checked, copy, find
from postprior_model.mail.scanning import (
    DASH,
    EQUALS,
    GREATER,
    LF,
    SPACE,
    byte_set,
    find_near,
    is_digit,
    is_letter,
    is_space,
    key_at,
    look_up,
    name_table,
    phrase,
    starts_with,
    trim_space,
)

_ARMOUR, _BASE64, _UUENCODE = 1, 2, 4
_DIRECTION = 16
HAS_DIRECTION_CONTROLS = "text:direction"
_FACTS = {
    _ARMOUR: "blob:armour",
    _BASE64: "blob:base64",
    _UUENCODE: "blob:uuencode",
    _DIRECTION: HAS_DIRECTION_CONTROLS,
}
# The controls that can shuffle text: RLM, RLE, LRO, RLO and RLI. In UTF-8 all start with 0xE2.
_SHUFFLING = tuple(int.from_bytes(c.encode()[1:]) for c in "\u200f\u202b\u202d\u202e\u2067")
# What a line is, beside those three: text, or the line or headers that open armour.
_TEXT, _ARMOUR_HEADER = 0, 8

_MIN_LINE, _MIN_RUN, _MAX_MARKER = 40, 60, 100
_BEGIN, _END, _BEGIN_UU = phrase("-----BEGIN "), phrase("-----END "), phrase("begin ")
_ARMOUR_HEADERS = name_table(
    {"Version: Comment: Hash: Charset: MessageID: Proc-Type: DEK-Info:": 1}
)
_BASE64_BYTES = byte_set(f"{ascii_letters}{digits}+/".encode())
_FULL_UU_LINE, _BACKTICK, _LETTER_B = b"M`b"


def without_blobs(text: bytearray, facts: list[str]) -> str:
    """The UTF-8 `text`, which is used up, without its blobs. Their kinds go to `facts`."""
    size, kinds = _remove_blobs(text)
    if kinds:
        del text[size:]
        facts += [fact for kind, fact in _FACTS.items() if kinds & kind]
    return text.decode("utf-8", "replace")


@kernel()
def _remove_blobs(buffer: bytearray) -> tuple[int, int]:
    text = checked(buffer)
    released = release_gil(len(text))
    at = written = 0
    kinds = _DIRECTION if _has_direction_controls(text) else 0
    previous = _TEXT
    while at < len(text):
        line_end = min(find(text, LF, at, len(text)) + 1, len(text))
        start, end = at, trim_space(text, at, line_end)
        while start < end and (is_space(text[start]) or text[start] == GREATER):
            start += 1
        kind = _kind_of_line(text, start, end, previous) if start < end else _TEXT
        if kind == _TEXT:
            run, run_end = _next_run(text, start, end)
            while run < end:
                written = copy(text, at, run, text, written)
                text[written] = SPACE
                written += 1
                at, kind = run_end, _BASE64 if run_end == end else _TEXT
                kinds |= _BASE64
                run, run_end = _next_run(text, at, end)
            written = line_end if written == at else copy(text, at, line_end, text, written)
        kinds |= _ARMOUR if kind == _ARMOUR_HEADER else kind
        if start < end:
            previous = kind
        elif previous == _ARMOUR_HEADER:
            previous = _ARMOUR
        elif previous != _ARMOUR:
            previous = _TEXT
        at = line_end
    retake_gil(released)
    return written, kinds


@step
def _has_direction_controls(text: Buffer) -> bool:
    last = len(text) - 2
    at = find_near(text, 0xE2, 0, last) if last > 0 else last
    while at < last and text[at + 1] << 8 | text[at + 2] not in _SHUFFLING:
        at = find_near(text, 0xE2, at + 1, last)
    return at < last


@step
def _kind_of_line(text: Buffer, start: int, end: int, previous: int) -> int:
    size, first = end - start, text[start]
    if first == DASH and text[end - 1] == DASH and size < _MAX_MARKER:
        # Signed text escapes the armour that it quotes as "- -----".
        marker = start + 2 if size > 2 and text[start + 1] == SPACE else start
        if starts_with(text, marker, end, _BEGIN):
            return _ARMOUR_HEADER
        if starts_with(text, marker, end, _END):
            return _ARMOUR
    if previous == _ARMOUR_HEADER and size < _MAX_MARKER:
        first_word = key_at(text, start, find(text, SPACE, start, end))
        if look_up(_ARMOUR_HEADERS, first_word):
            return _ARMOUR_HEADER
    if (size >= _MIN_LINE or previous != _TEXT) and _is_base64(text, start, end, previous):
        return _ARMOUR if previous in (_ARMOUR, _ARMOUR_HEADER) else _BASE64
    if first == _LETTER_B and size < _MAX_MARKER and starts_with(text, start, end, _BEGIN_UU):
        has_mode = size > 10 and is_digit(text[start + 6]) and is_digit(text[start + 8])
        return _UUENCODE if has_mode and text[start + 9] == SPACE else _TEXT
    if previous == _UUENCODE or (first == _FULL_UU_LINE and size == 61):
        return _UUENCODE if _is_uuencoded(text, start, end, previous == _UUENCODE) else _TEXT
    return _TEXT


@step
def _is_base64(text: Buffer, start: int, end: int, previous: int) -> bool:
    at, size = start, end - start
    while at < end and (_BASE64_BYTES[text[at]] or text[at] == EQUALS):
        at += 1
    if at < end:
        return False
    if size >= _MIN_LINE:
        return previous != _TEXT or _changes(text, start, end) * 8 > size
    # The last line of a blob is short, and so is a checksum; but so is "Regards".
    is_padded = text[start] == EQUALS or text[end - 1] == EQUALS
    return is_padded or (size % 4 == 0 and _changes(text, start, end) > 1)


@step
def _is_uuencoded(text: Buffer, start: int, end: int, continues: bool) -> bool:
    letters = 0
    for at in range(start, end):
        if not SPACE <= text[at] <= _BACKTICK:
            return False
        letters += is_letter(text[at]) or text[at] == SPACE
    # The first character gives the length. A shouted sentence is nearly all letters and spaces.
    encoded = 4 * ((((text[start] - SPACE) & 63) + 2) // 3)
    return end - start - 1 == encoded and (continues or 4 * letters < 3 * encoded)


@step
def _next_run(text: Buffer, at: int, end: int) -> tuple[int, int]:
    """The next long stretch of base64 within a line; both ends are `end` if there is none."""
    while at + _MIN_RUN <= end:
        # Looking back from where the shortest run would end skips most of ordinary text.
        start = stop = at + _MIN_RUN
        while start > at and _BASE64_BYTES[text[start - 1]]:
            start -= 1
        if start > at:
            at = start
            continue
        while stop < end and (_BASE64_BYTES[text[stop]] or text[stop] == EQUALS):
            stop += 1
        if 3 * _changes(text, start, stop) > stop - start:  # or it is a path made of words
            return start, stop
        at = stop
    return end, end


@step
def _changes(text: Buffer, start: int, end: int) -> int:
    """How often capitals, small letters and digits take turns: at 2 places in 3 in random data."""
    changes = 0
    for at in range(start + 1, end):
        changes += text[at] >> 5 != text[at - 1] >> 5
    return changes
