"""Raw mail: a file that is one message, and an mbox that is many."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

from postprior.sources.item import MAX_BYTES, TOO_LARGE, Item, Skip, SourceError
from postprior.sources.stream import Stream
from postprior_model.message import Label

# Many writers do not escape "From " in a body, so a separator needs more: the usual date, or else
# an address (or, from Thunderbird, nothing) with a header on the next line.
_DATED = re.compile(rb"From .{0,300}\b[A-Z][a-z]{2} [A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d ")
_UNDATED = re.compile(rb"From (?:\s*$|(?:-|MAILER-DAEMON|[^\s@]{1,300}@\S{1,300})\s)")
_HEADER = re.compile(rb">From |[A-Za-z][\w.-]{0,200}[ \t]?:")
_ESCAPED = re.compile(rb">+From ")
_MAIL_HEADER = re.compile(
    rb"^(?:from|to|subject|received|message-id|return-path|content-type):", re.I | re.M
)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_PADDING = b"\xef\xbb\xbf\r\n"


def is_mbox(head: bytes) -> bool:
    """Whether `head` opens with an mbox separator."""
    first, _, rest = head.lstrip(_PADDING).partition(b"\n")
    return first.startswith(b"From ") and bool(_DATED.match(first) or _HEADER.match(rest))


def is_mail(head: bytes) -> bool:
    """Whether `head` opens with mail headers."""
    headers = _BLANK_LINE.split(head.lstrip(_PADDING), maxsplit=1)[0]
    return bool(_HEADER.match(headers) and _MAIL_HEADER.search(headers))


def read_one(stream: Stream, label: Label | None) -> Item | Skip:
    """The whole stream as one mail, byte for byte."""
    raw = stream.file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        return Skip(stream.name, TOO_LARGE)
    if not raw or raw.isspace():
        return Skip(stream.name, "empty")
    return Item(stream.name, label, raw)


def read_mbox(stream: Stream, label: Label | None) -> Iterator[Item | Skip]:
    """Each mail without its separator, and with `>From ` unescaped."""
    start, number, mail = 0, 1, bytearray()
    lines = iter(lambda: stream.file.readline(MAX_BYTES + 1), b"")
    for line, following in pairwise(chain(lines, [b""])):
        if not start:
            if line.lstrip(_PADDING).startswith(b"From "):
                start = number
                if b"\r" in line.strip():
                    raise SourceError(
                        f"{stream.name}: lines end in CR alone; convert it with tr '\\r' '\\n'"
                    )
            elif line.strip(_PADDING):
                raise SourceError(f"{stream.name}:{number}: an mbox starts with a `From ` line")
        elif line.startswith(b"From ") and _is_separator(line, following):
            yield from _finished(f"{stream.name}:{start}", label, mail)
            start, mail = number, bytearray()
        elif len(mail) <= MAX_BYTES + 2:
            mail += line[1:] if _ESCAPED.match(line) else line
        number += line.endswith(b"\n")
    yield from _finished(f"{stream.name}:{start}", label, mail)


def _is_separator(line: bytes, following: bytes) -> bool:
    return bool(_DATED.match(line) or (_UNDATED.match(line) and _HEADER.match(following)))


def _finished(place: str, label: Label | None, mail: bytearray) -> Iterator[Item | Skip]:
    # The blank line before a separator belongs to the mailbox.
    if mail.endswith(b"\n\n"):
        del mail[-1:]
    elif mail.endswith(b"\n\r\n"):
        del mail[-2:]
    if len(mail) > MAX_BYTES:
        yield Skip(place, TOO_LARGE)
    elif not mail.strip():
        yield Skip(place, "empty")
    elif not _is_folder_data(mail):
        yield Item(place, label, bytes(mail))


def _is_folder_data(mail: bytearray) -> bool:
    """Whether this is the dummy in which UW IMAP and Dovecot keep a mailbox's state."""
    start = mail[:1000]
    return b"\nSubject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA" in start and (
        b"\nX-IMAP:" in start
    )
