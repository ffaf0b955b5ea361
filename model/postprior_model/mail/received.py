"""Reduces a `Received` header to the host that sent the mail: its names and its address."""

from string import ascii_letters, digits

from postprior_model.kernels import step
from postprior_model.mail.compiled import Buffer, copy, find
from postprior_model.mail.scanning import (
    AT,
    CLOSE_PAREN,
    COLON,
    DOT,
    OPEN_PAREN,
    SEMICOLON,
    SPACE,
    byte_set,
    is_digit,
    is_letter,
    key_at,
    look_up,
    name_table,
    peek,
    phrase,
    skip_space,
    starts_with,
)

_FROM, _IPV6 = phrase("from"), phrase("IPv6:")
_WITH, _LMTP = phrase("with"), phrase("LMTP")
_NEXT_CLAUSE = name_table({"by via with id for": 1})
# A content filter hands mail back over loopback, so only the delivered copy has such hops.
_LOOPBACK = name_table({"127.0.0.1 ::1 localhost.localdomain": 1})
_LOOPBACK_SIZES = byte_set(bytes((3, 9, 21)))
_MAX_HOST_BYTES = 255

# Summed over a word, these count its dots in the low half and its colons in the high half.
_DOT, _COLON = 1, 1 << 16
_HOST_BYTES = byte_set(f"{ascii_letters}{digits}.-:_".encode())
_MARKS = _DOT * byte_set(b".") + _COLON * byte_set(b":")


@step
def copy_sending_hosts(raw: Buffer, at: int, end: int, out: Buffer, written: int) -> int:
    """Append the hosts of the `from` clause, and give the new length of `out`."""
    at = skip_space(raw, at, end)
    if not starts_with(raw, at, end, _FROM):
        return written
    first = written
    # The first word is the sender's greeting, which may be anything, even "by".
    greeting = at = skip_space(raw, at + 4, end)
    comments = 0
    while at < end:
        start, marks = at, 0
        while at < end and _HOST_BYTES[raw[at]]:
            marks += int(_MARKS[raw[at]])
            at += 1
        if marks:
            if marks >= _COLON and starts_with(raw, start, at, _IPV6):
                start, marks = start + 5, marks - _COLON
            in_address = raw[start - 1] == AT or peek(raw, at, end) == AT
            if not in_address and _is_host(raw, start, at, marks % _COLON, marks // _COLON):
                written = copy(raw, start, at, out, written) + 1
                out[written - 1] = SPACE
        may_be_clause = 2 <= at - start <= 4 and comments <= 0 and start != greeting
        if may_be_clause and look_up(_NEXT_CLAUSE, key_at(raw, start, at)):
            if _is_delivery(raw, at, end):
                return first
            break
        byte = peek(raw, at, end)
        if byte == SEMICOLON and comments <= 0:
            break
        comments += int(byte == OPEN_PAREN) - int(byte == CLOSE_PAREN)
        at += 1
    return written - 1 if written > first else first


@step
def _is_delivery(raw: Buffer, at: int, end: int) -> bool:
    """Whether `HOST with LMTP` follows. A mailbox server adds that hop after the mail is judged."""
    at = skip_space(raw, at, end)
    while at < end and _HOST_BYTES[raw[at]]:
        at += 1
    at = skip_space(raw, at, end)
    if peek(raw, at, end) == OPEN_PAREN:
        at = skip_space(raw, find(raw, CLOSE_PAREN, at, end) + 1, end)
    return starts_with(raw, at, end, _WITH) and starts_with(
        raw, skip_space(raw, at + 4, end), end, _LMTP
    )


@step
def _is_host(raw: Buffer, start: int, end: int, dots: int, colons: int) -> bool:
    """Tells names and addresses from versions such as `TLSv1.3` and from times of day."""
    size = end - start
    if size > _MAX_HOST_BYTES or (
        _LOOPBACK_SIZES[size] and look_up(_LOOPBACK, key_at(raw, start, end))
    ):
        return False
    if colons:
        first = find(raw, COLON, start, end)
        return colons > 2 or (colons == 2 and raw[first + 1] == COLON)
    if dots == 3 and is_digit(raw[start]):
        return True
    return dots > 0 and (is_letter(raw[end - 1]) or (dots > 1 and raw[end - 1] == DOT))
