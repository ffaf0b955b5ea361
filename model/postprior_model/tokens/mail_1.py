"""`mail-1`: every field of a message, in one compiled pass."""

import threading
from collections.abc import Iterator
from itertools import chain
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from postprior_model.kernels import kernel
from postprior_model.kernels.gil import release_gil, retake_gil
from postprior_model.message import Message
from postprior_model.tokens.alphabet import Text, code_points
from postprior_model.tokens.bag import BAG, clear, keep_inner_body
from postprior_model.tokens.fields import Field
from postprior_model.tokens.hashing import EMPTY, hash_of
from postprior_model.tokens.headers import add_fact, add_header
from postprior_model.tokens.hosts import add_link, hash_lower
from postprior_model.tokens.prose import Grams, add_prose, add_words

_BODY, _PAIRS, _SUBJECT = int(Field.BODY), int(Field.PAIRS), int(Field.SUBJECT)
_HEADERS, _STRUCTURE, _LINKS = int(Field.HEADERS), int(Field.STRUCTURE), int(Field.LINKS)
_ATTACHMENT, _PATH = hash_of("attachment"), hash_of("path ")

_BODY_CHARACTERS = 512 * 1024
_SUBJECT_CHARACTERS = 4096
_VALUE_CHARACTERS = 512
"""Of a header, a fact or a link."""
_VALUE_WORDS, _PATH_WORDS = 24, 8
_MOST_LINKS = 64
_COLUMNS = ("keys", "counts", "origins")


class Scan:
    """The tokens of one message, in order of first appearance, until its thread's next scan."""

    def __init__(self) -> None:
        self.bags = np.empty(1, BAG)
        self.size = 0
        self.scanned: tuple[Text, NDArray[np.int64], int, int]
        """The joined pieces, their lengths, and the numbers of headers and of facts."""
        self.unread = 0
        """How many characters at the end of the body found no room. They are its tail."""
        self._columns: dict[str, NDArray[Any]] = {name: self.bags[name][0] for name in _COLUMNS}

    def column(self, name: Literal["keys", "counts", "origins"]) -> NDArray[Any]:
        """A copy, which may be kept."""
        return self._columns[name][: self.size].copy()


class _PerThread(threading.local):
    """A bag that is used again is still in the processor's cache."""

    def __init__(self) -> None:
        self.scan = Scan()


_PER_THREAD = _PerThread()


def pieces_of(message: Message) -> list[str]:
    """Subject, body, each header's name and value, facts, links. A scan reads them joined."""
    return [
        message.subject[:_SUBJECT_CHARACTERS],
        message.body[:_BODY_CHARACTERS],
        *chain.from_iterable(message.headers),
        *message.structure,
        *message.links[:_MOST_LINKS],
    ]


def scan(message: Message, grams: Grams) -> Scan:
    pieces = pieces_of(message)
    lengths = np.fromiter(map(len, pieces), np.int64, len(pieces))
    text = code_points(" ".join(pieces))
    found = _PER_THREAD.scan
    found.scanned = text, lengths, len(message.headers), len(message.structure)
    found.size, found.unread = _scan(found.bags, *found.scanned, *grams, False)
    return found


def last_scan() -> Scan:
    """This thread's."""
    return _PER_THREAD.scan


def scan_tail(found: Scan, grams: Grams) -> Iterator[int]:
    """Fills `found` with what it left unread of the body, as many times as that takes.

    Each time, yields what to add to its origins to get places in the scanned text.
    """
    text, lengths, _, _ = found.scanned
    end = int(lengths[0] + 1 + lengths[1])
    while found.unread:
        # A scan takes the character in front of the body for the space after an empty subject.
        shift, rest = end - found.unread - 1, np.array([0, found.unread])
        found.size, found.unread = _scan(found.bags, text[shift:end], rest, 0, 0, *grams, True)
        yield shift


@kernel()
def _scan(
    bags: NDArray[np.void],
    text: Text,
    lengths: NDArray[np.int64],
    headers: int,
    facts: int,
    fewest: int,
    most: int,
    every: bool,
    is_tail: bool,
) -> tuple[int, int]:
    # A tail's scan soon fills the bag, however long the text is.
    released = release_gil(0 if is_tail else len(text))
    bag = bags[0]
    clear(bag)
    grams = (fewest, most, every)
    body = lengths[0] + 1
    add_prose(bag, text, 0, lengths[0], _SUBJECT, _SUBJECT, grams, is_tail)
    body_end = body + lengths[1]
    unread = body_end - add_prose(bag, text, body, body_end, _BODY, _PAIRS, grams, is_tail)
    if is_tail:
        keep_inner_body(bag)

    first_fact = 2 + 2 * headers
    name, at = EMPTY, body_end + 1
    for piece in range(2, len(lengths)):
        stop = at + min(lengths[piece], _VALUE_CHARACTERS)
        if piece >= first_fact + facts:
            start, stop = add_link(bag, text, at, stop)
            add_words(bag, text, start, stop, _LINKS, _PATH, _PATH_WORDS)
        elif piece >= first_fact:
            start = add_fact(bag, text, at, stop)
            add_words(bag, text, start, stop, _STRUCTURE, _ATTACHMENT, _VALUE_WORDS)
        elif piece % 2:
            start = add_header(bag, text, name, at, stop)
            add_words(bag, text, start, stop, _HEADERS, name, _VALUE_WORDS)
        else:
            name = hash_lower(text, at, stop)
        at += lengths[piece] + 1
    retake_gil(released)
    return int(bag.size), unread
