"""The `X-Spam-*` headers: ours go in, any that came with the message go out.

Ours are made of numbers and fixed words alone, so nothing in a message can reach them.
"""

import re
from codecs import BOM_UTF8
from itertools import islice

from postprior.doors.common.points import SPAM_POINTS, Judgement

_FLAG, _STATUS, _PROBABILITY = "X-Spam-Flag", "X-Spam-Status", "X-Spam-Probability"
_MAX_FORGED_NAMES = 100

_BLANK_LINE = re.compile(rb"\n\r?\n")
# A byte-order mark and an mbox line must stay first; an indented line would continue our headers.
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?+(?:From (?![ \t]*+:)[^\n]*+\n?)?+(?:[ \t][^\n]*+\n?)*+")
_FORGED_NAME = re.compile(rb"^(x-spam-[!-9;-~]{0,70})[ \t]*+:", re.I | re.M)
_FORGED = re.compile(
    rb"^(?:x-spam-[!-9;-~]*+[ \t]*+:[^\n]*+(?:\n[ \t][^\n]*+)*+\n?)++", re.I | re.M
)


def verdict_headers(judgement: Judgement) -> dict[str, str]:
    # rspamd reads score, tests and autolearn in this order.
    status = (
        f"{'Yes' if judgement.is_spam else 'No'}, score={judgement.points:.1f} "
        f"required={SPAM_POINTS} tests={','.join(judgement.symbols)} autolearn=disabled"
    )
    # No flag on ham: to spamass-milter and to many Sieve scripts, any flag means spam.
    headers = {_FLAG: "YES"} if judgement.is_spam else {}
    if (probability := judgement.probability) is None:
        return headers | {_STATUS: status}
    # In the status too, since spamass-milter passes on only the headers that it knows.
    return headers | {_STATUS: f"{status} probability={probability}", _PROBABILITY: probability}


def _head_end(raw: bytes) -> int:
    """Where the blank line after the headers starts; the end, if there is none."""
    if raw.startswith((b"\n", b"\r\n")):
        return 0
    blank = _BLANK_LINE.search(raw)
    return blank.start() + 1 if blank else len(raw)


def forged_names(raw: bytes) -> list[str]:
    """The headers that a client must remove: ours, and the message's own as it spells them."""
    names, head = [_FLAG, _STATUS, _PROBABILITY], raw[: _head_end(raw)]
    if b"x-spam-" in head.lower():  # A tenth of the cost of the search below.
        found = islice(_FORGED_NAME.finditer(head), _MAX_FORGED_NAMES)
        names += (match[1].decode() for match in found)
    return list(dict.fromkeys(names))


def mark(raw: bytes, judgement: Judgement, *, head_only: bool = False) -> bytes:
    """The message with our headers on top and no other `X-Spam-*`. Every other byte stays.

    `head_only` stops after the blank line that ends the headers.
    """
    end = _head_end(raw)
    preamble = _PREAMBLE.match(raw, 0, end)
    assert preamble is not None
    before, head = preamble[0], raw[preamble.end() : end]
    line_end = raw.find(b"\n", len(before)) + 1 or len(before)
    newline = b"\r\n" if raw.endswith(b"\r\n", 0, line_end) else b"\n"
    if before.removeprefix(BOM_UTF8) and not before.endswith(b"\n"):
        before += newline
    if b"x-spam-" in head.lower():
        head = _FORGED.sub(b"", head)
    ours = (f"{k}: {v}".encode() + newline for k, v in verdict_headers(judgement).items())
    stop = raw.find(b"\n", end) + 1 if head_only else len(raw)
    return b"".join((before, *ours, head, memoryview(raw)[end:stop]))
