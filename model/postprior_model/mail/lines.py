"""Undoes what transport and mailboxes do to lines."""

import re

import numpy as np
from numpy.typing import NDArray

from postprior_model.kernels import kernel
from postprior_model.kernels.gil import release_gil, retake_gil
from postprior_model.mail.compiled import checked, copy, find
from postprior_model.mail.scanning import (
    CR,
    GREATER,
    LF,
    find_near,
    peek,
    phrase,
    skip_space,
    starts_with,
    trim_space,
)

MAX_COPIED_BYTES = 64 << 10

_FROM = phrase("From ")
_F, _R = b"Fr"
_LEAD_IN = re.compile(rb"(?>\xef\xbb\xbf|\n++|From [^\n]{1,300} \d?\d:\d\d[^\n]*+\n){0,8}+")
_HAS_CR, _MAY_QUOTE = 1, 2


def normalise_lines(raw: bytes) -> bytes:
    """`raw` with LF line ends, and with mbox's `>From ` back as `From `."""
    found = _survey(raw)
    if not found:
        return raw
    out = np.empty(len(raw), np.uint8)
    return out[: _normalise(raw, found, out)].tobytes()


def trimmed(raw: bytes, start: int) -> bytes | memoryview:
    """`raw[start:].strip()`. A long mail is spared the copies, which would hold the GIL."""
    if len(raw) <= MAX_COPIED_BYTES:
        return raw[start:].strip()
    start, end = _bounds(raw, start)
    return memoryview(raw)[start:end]


def skip_lead_in(raw: bytes, start: int, end: int) -> int:
    """Where the mail begins, after a byte-order mark, blank lines and an mbox line."""
    lead_in = _LEAD_IN.match(raw, start, end)
    return lead_in.end() if lead_in else start


@kernel()
def _bounds(mail: bytes, start: int) -> tuple[int, int]:
    released = release_gil(len(mail))
    first = skip_space(checked(mail), start, len(mail))
    end = trim_space(checked(mail), first, len(mail))
    retake_gil(released)
    return first, end


@kernel()
def _survey(mail: bytes) -> int:
    raw, end = checked(mail), len(mail)
    released = release_gil(end)
    has_cr = find(raw, CR, 0, end) < end
    # Each search skips to the next of one byte of ">Fr": text has few F, and base64 has no ">".
    at = find(raw, _F, 1, end)
    while at < end and (raw[at - 1] != GREATER or peek(raw, at + 1, end) != _R):
        at = find_near(raw, _F, find_near(raw, GREATER, at, end), end)
    may_quote = at < end
    retake_gil(released)
    return _HAS_CR * has_cr | _MAY_QUOTE * may_quote


@kernel()
def _normalise(mail: bytes, found: int, buffer: NDArray[np.uint8]) -> int:
    raw, out, end = checked(mail), checked(buffer), len(mail)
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
