"""Undoes what transport and mailboxes do to lines."""

import re

from postprior_model.kernels import kernel
from postprior_model.mail.compiled import copy, release_gil, retake_gil, view
from postprior_model.mail.scanning import CR, GREATER, LF, find_near, peek, phrase, starts_with

_FROM = phrase("From ")
_F, _R = b"Fr"
_LEAD_IN = re.compile(rb"(?:\xef\xbb\xbf|\n++|From [^\n]{1,300} \d?\d:\d\d[^\n]*+\n){0,8}+")
_HAS_CR, _MAY_QUOTE = 1, 2


def normalise_lines(raw: bytes) -> bytes:
    """`raw` with LF line ends, and with mbox's `>From ` back as `From `."""
    found = _survey(raw)
    if not found:
        return raw
    out = bytearray(len(raw))
    del out[_normalise(raw, found, out) :]
    return bytes(out)


def skip_lead_in(raw: bytes, start: int, end: int) -> int:
    """Where the mail begins, after a byte-order mark, blank lines and an mbox line."""
    lead_in = _LEAD_IN.match(raw, start, end)
    return lead_in.end() if lead_in else start


@kernel()
def _survey(mail: bytes) -> int:
    # Without a branch in it, the loop is compiled to vector instructions.
    raw = view(mail)
    has_cr = may_quote = False
    released = release_gil(len(raw))
    for at in range(len(raw)):
        has_cr |= raw[at] == CR
    for at in range(len(raw) - 2):
        may_quote |= (raw[at] == GREATER) & (raw[at + 1] == _F) & (raw[at + 2] == _R)
    retake_gil(released)
    return _HAS_CR * has_cr | _MAY_QUOTE * may_quote


@kernel()
def _normalise(mail: bytes, found: int, buffer: bytearray) -> int:
    raw, out, end = view(mail), view(buffer), len(mail)
    released = release_gil(end)
    at = written = 0
    # Where nothing is quoted, lines that end in LF need no look.
    next_cr, next_lf = -1, -1 if found & _MAY_QUOTE else end
    while at < end:
        # Mailboxes differ on whether they quote a quoted line again, so every level goes.
        unquoted = at
        while peek(raw, unquoted, end) == GREATER:
            unquoted += 1
        if peek(raw, unquoted, end) == _F and peek(raw, unquoted + 1, end) == _R:
            at = unquoted if starts_with(raw, unquoted, end, _FROM) else at
        if next_cr < at:
            next_cr = find_near(raw, CR, at, end)
        if next_lf < at:
            next_lf = find_near(raw, LF, at, end)
        line_end = min(next_cr, next_lf)
        if line_end > at:
            written = copy(raw, at, line_end, out, written)
        at = line_end
        while peek(raw, at, end) == CR:
            at += 1
        breaks = at - line_end
        if peek(raw, at, end) == LF:
            # CR CR LF is a line end that was converted twice.
            breaks = 1
            at += 1
        while breaks:
            out[written] = LF
            written, breaks = written + 1, breaks - 1
    retake_gil(released)
    return written
