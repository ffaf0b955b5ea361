"""`mail-1`: every field of a message, in one compiled pass."""

from itertools import chain

import numpy as np
from numba import njit
from numpy.typing import NDArray

from postprior_model.message import Message
from postprior_model.tokens.alphabet import Text, code_points
from postprior_model.tokens.bag import BAG, clear
from postprior_model.tokens.fields import Field
from postprior_model.tokens.headers import add_fact, add_header
from postprior_model.tokens.hosts import add_link
from postprior_model.tokens.prose import Grams, add_prose

_BODY, _PAIRS, _SUBJECT = int(Field.BODY), int(Field.PAIRS), int(Field.SUBJECT)
_BODY_CHARACTERS = 512 * 1024
_SUBJECT_CHARACTERS = 4096
_VALUE_CHARACTERS = 512
"""Of a header, a fact or a link."""
_MOST_LINKS = 64

Scan = tuple[NDArray[np.uint64], NDArray[np.uint32], NDArray[np.int32]]
"""Keys in order of first appearance, their counts, and the style, start and end of each."""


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
    return _scan(text, lengths, len(message.headers), len(message.structure), *grams)


@njit(cache=True, nogil=True)
def _scan(
    text: Text,
    lengths: NDArray[np.int64],
    headers: int,
    facts: int,
    fewest: int,
    most: int,
    every: bool,
) -> Scan:
    bags = np.empty(1, BAG)
    bag = bags[0]
    clear(bag)
    grams = (fewest, most, every)
    body = lengths[0] + 1
    add_prose(bag, text, 0, lengths[0], _SUBJECT, _SUBJECT, grams)
    add_prose(bag, text, body, body + lengths[1], _BODY, _PAIRS, grams)

    first_fact = 2 + 2 * headers
    previous, at = body, body + lengths[1] + 1
    for piece in range(2, len(lengths)):
        stop = at + min(lengths[piece], _VALUE_CHARACTERS)
        if piece >= first_fact + facts:
            add_link(bag, text, at, stop)
        elif piece >= first_fact:
            add_fact(bag, text, at, stop)
        elif piece % 2:
            add_header(bag, text, previous, at, stop)
        previous, at = at, at + lengths[piece] + 1

    size = bag.size
    keys, counts = np.empty(size, np.uint64), np.empty(size, np.uint32)
    origins = np.empty((size, 3), np.int32)
    for row in range(size):
        keys[row], counts[row] = bag.keys[row], bag.counts[row]
        for column in range(3):
            origins[row, column] = bag.origins[row, column]
    # A record does not keep its array alive, so the array is what is read last.
    return keys[: bags[0].size], counts, origins
