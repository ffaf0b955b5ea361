"""A file or pipe, gzipped or not, whose beginning can be looked at before it is read."""

import gzip
import io
import logging
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from postprior.sources.item import MAX_BYTES, SourceError

STDIN = "-"
HEAD_BYTES = 2**20

_log = logging.getLogger(__name__)
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True, slots=True)
class Stream:
    """`file` starts at the first byte; `head` is a copy of its first `HEAD_BYTES`."""

    name: str
    path: Path | None
    head: bytes
    file: IO[bytes]

    @property
    def suffix(self) -> str:
        """The extension in lower case, beneath any `.gz`."""
        return Path(self.name.lower().removesuffix(".gz")).suffix

    def head_lines(self, encoding: str) -> list[str]:
        """The whole lines in `head`."""
        lines = list(_lines(io.BytesIO(self.head), encoding, self.name, cut=True))
        return lines if len(self.head) < HEAD_BYTES else lines[:-1] or lines

    def lines(self, encoding: str) -> Iterator[str]:
        """Every line, with `\\n` for any line end. See `is_undecoded` for bad bytes."""
        return _lines(self.file, encoding, self.name, cut=False)

    def encoding(self, *, announce: bool = False) -> str:
        """The encoding that a browser would find in `head`. A legacy one is only a guess."""
        from w3lib.encoding import html_to_unicode

        # A <meta charset> in some row speaks of that mail, not of the file.
        found = html_to_unicode(None, self.head.replace(b"<", b" "))[0]
        if announce and not found.startswith("utf"):
            _log.warning("%s: not UTF-8, so read as %s; --encoding names another", self.name, found)
        return found


def is_undecoded(text: str) -> bool:
    """Whether a line held bytes that are not valid in the file's encoding."""
    return not text.isascii() and _UNDECODED.search(text) is not None


@contextmanager
def open_stream(path: str) -> Iterator[Stream]:
    """Open `path`, or standard input for `-`. Any failure to read is a `SourceError`."""
    name = "stdin" if path == STDIN else path
    try:
        with ExitStack() as stack:
            file: Any = (
                sys.stdin.buffer if path == STDIN else stack.enter_context(Path(path).open("rb"))
            )
            head = file.read(HEAD_BYTES)
            if head.startswith(b"\x1f\x8b"):
                file = gzip.GzipFile(fileobj=io.BufferedReader(_Rewound(head, file)))
                head = file.read(HEAD_BYTES)
            where = None if path == STDIN else Path(path)
            yield Stream(name, where, head, io.BufferedReader(_Rewound(head, file)))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SourceError(f"{name}: the gzip data is damaged or cut short") from error
    except OSError as error:
        raise SourceError(f"{name}: {error.strerror or error}") from error


def _lines(file: IO[bytes], encoding: str, name: str, *, cut: bool) -> Iterator[str]:
    text = io.TextIOWrapper(file, encoding, errors="replace" if cut else "surrogateescape")
    try:
        while line := text.readline(MAX_BYTES + 1):
            if len(line) > MAX_BYTES:
                # Keep enough for the caller to see that it is too long, and no more.
                rest = line
                while rest and not rest.endswith("\n"):
                    rest = text.readline(HEAD_BYTES)
            # Not only on the first line: files get joined with `cat`.
            yield line.removeprefix("\ufeff")
    except UnicodeError as error:
        raise SourceError(f"{name}: not valid {encoding}; name the right --encoding") from error


class _Rewound(io.RawIOBase):
    """Puts bytes that were read back in front of a stream that may not be able to seek."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest if len(head) == HEAD_BYTES else io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
