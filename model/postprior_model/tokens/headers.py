# ruff: noqa: SIM109  (numba compiles `in` slowly)
"""The tokens of headers and of structure facts, other than their words."""

import numpy as np

from postprior_model.kernels import step
from postprior_model.tokens.alphabet import Text
from postprior_model.tokens.bag import HOST, MASK, OUTLINE, PRESENCE, Bag, add
from postprior_model.tokens.fields import Field
from postprior_model.tokens.hashing import extend, hash_of, join
from postprior_model.tokens.hosts import add_route, find, hash_lower, is_digit, is_letter

_HEADERS, _STRUCTURE = int(Field.HEADERS), int(Field.STRUCTURE)
_RECEIVED, _MESSAGE_ID = hash_of("received"), hash_of("message-id")
_FROM, _REPLY_TO = hash_of("from"), hash_of("reply-to")
_IN_REPLY_TO, _LIST_UNSUBSCRIBE = hash_of("in-reply-to"), hash_of("list-unsubscribe")
_ATTACHMENT = hash_of("attachment")
_ADDRESS, _MASK, _OUTLINE = hash_of("address "), hash_of("mask "), hash_of("outline ")
_AT, _COLON, _ANY = b"@:x"
_IN_ADDRESS = np.arange(129) > ord(" ")
_IN_ADDRESS[list(b'<>(),;:"')] = False


@step
def add_header(bag: Bag, text: Text, name: np.uint64, at: int, stop: int) -> int:
    """Add all but the words of a header's value, and give the place where those start."""
    if name == _RECEIVED:
        add_route(bag, text, at, stop)
        return stop
    add(bag, _HEADERS, name, PRESENCE, at, at)
    # These values are different in every mail.
    if name == _IN_REPLY_TO or name == _LIST_UNSUBSCRIBE:
        return stop
    if name == _MESSAGE_ID:
        host = find(text, at, stop, _AT)
        _add_pattern(bag, text, at, host)
        return host
    if name == _FROM or name == _REPLY_TO:
        _add_address(bag, text, at, stop, name)
    return at


@step
def add_fact(bag: Bag, text: Text, at: int, stop: int) -> int:
    """Add a fact such as `type:text/html` whole. Of an attachment, give where its name starts."""
    colon = find(text, at, stop, _COLON)
    if hash_lower(text, at, colon) == _ATTACHMENT:
        add(bag, _STRUCTURE, _ATTACHMENT, HOST, at, colon)
        return colon
    add(bag, _STRUCTURE, hash_lower(text, at, stop), HOST, at, stop)
    return stop


@step
def _add_address(bag: Bag, text: Text, at: int, stop: int, name: np.uint64) -> None:
    """The last address, exactly: one before it is only a display name."""
    sign = stop - 1
    while sign >= at and text[sign] != _AT:
        sign -= 1
    if sign < at:
        return
    start, end = sign, sign
    while start > at and _IN_ADDRESS[min(text[start - 1], 128)]:
        start -= 1
    while end < stop and _IN_ADDRESS[min(text[end], 128)]:
        end += 1
    add(bag, _HEADERS, join(join(name, _ADDRESS), hash_lower(text, start, end)), HOST, start, end)


@step
def _add_pattern(bag: Bag, text: Text, at: int, stop: int) -> None:
    """The layout of an identifier, with and without its lengths: it tells which program made it."""
    mask, outline, previous = _MASK, _OUTLINE, 0
    for place in range(at, stop):
        code = _ANY if is_letter(text[place]) or is_digit(text[place]) else text[place]
        mask = extend(mask, code)
        if code != _ANY or previous != _ANY:
            outline = extend(outline, code)
        previous = code
    add(bag, _HEADERS, mask, MASK, at, stop)
    add(bag, _HEADERS, outline, OUTLINE, at, stop)
