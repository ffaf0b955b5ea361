"""The tokens of headers and of structure facts."""

import numpy as np

from postprior_model.tokens.alphabet import Text
from postprior_model.tokens.bag import DIGIT_SHAPE, HOST, MASK, OUTLINE, PRESENCE, Bag, add
from postprior_model.tokens.fields import Field
from postprior_model.tokens.hashing import extend, hash_of, join
from postprior_model.tokens.hosts import add_route, find, hash_lower, is_digit, is_letter
from postprior_model.tokens.inner import inner
from postprior_model.tokens.words import CODE, NOTHING, WORD, next_word

_HEADERS, _STRUCTURE = int(Field.HEADERS), int(Field.STRUCTURE)
_RECEIVED, _MESSAGE_ID = hash_of("received"), hash_of("message-id")
_SENDERS = (hash_of("from"), hash_of("reply-to"))
# Their values are different in every mail.
_PRESENCE_ONLY = (hash_of("in-reply-to"), hash_of("list-unsubscribe"))
_ATTACHMENT = hash_of("attachment")
_ADDRESS, _MASK, _OUTLINE = hash_of("address "), hash_of("mask "), hash_of("outline ")
_MOST_WORDS = 24
_SPACE, _AT, _COLON, _ANY = b" @:x"
_AROUND_ADDRESS = tuple(b'<>(),;:"')


@inner
def add_header(bag: Bag, text: Text, name_at: int, at: int, stop: int) -> None:
    """Add the header whose name is `text[name_at:at - 1]` and whose value is `text[at:stop]`."""
    name = hash_lower(text, name_at, at - 1)
    if name == _RECEIVED:
        add_route(bag, text, at, stop)
        return
    add(bag, _HEADERS, name, PRESENCE, at, at)
    if name in _PRESENCE_ONLY:
        return
    if name == _MESSAGE_ID:
        host = find(text, at, stop, _AT)
        _add_pattern(bag, text, at, host)
        at = host
    elif name in _SENDERS:
        _add_address(bag, text, at, stop, name)
    _add_words(bag, text, at, stop, _HEADERS, name)


@inner
def add_fact(bag: Bag, text: Text, at: int, stop: int) -> None:
    """Add a fact such as `type:text/html` whole, but an attachment's name word by word."""
    colon = find(text, at, stop, _COLON)
    if hash_lower(text, at, colon) == _ATTACHMENT:
        add(bag, _STRUCTURE, _ATTACHMENT, HOST, at, colon)
        _add_words(bag, text, colon, stop, _STRUCTURE, _ATTACHMENT)
    else:
        add(bag, _STRUCTURE, hash_lower(text, at, stop), HOST, at, stop)


@inner
def _add_words(bag: Bag, text: Text, at: int, stop: int, field: int, name: np.uint64) -> None:
    """Every digit reads as 9, so no date or serial number becomes a token."""
    words = 0
    while words < _MOST_WORDS:
        what, start, at, shape, _ = next_word(text, at, stop)
        if what == NOTHING:
            return
        if what in (WORD, CODE):
            add(bag, field, join(name, shape), DIGIT_SHAPE, start, at)
            words += 1


@inner
def _add_address(bag: Bag, text: Text, at: int, stop: int, name: np.uint64) -> None:
    """The last address, exactly: one before it is only a display name."""
    sign = stop - 1
    while sign >= at and text[sign] != _AT:
        sign -= 1
    if sign < at:
        return
    start, end = sign, sign
    while start > at and text[start - 1] > _SPACE and text[start - 1] not in _AROUND_ADDRESS:
        start -= 1
    while end < stop and text[end] > _SPACE and text[end] not in _AROUND_ADDRESS:
        end += 1
    add(bag, _HEADERS, join(join(name, _ADDRESS), hash_lower(text, start, end)), HOST, start, end)


@inner
def _add_pattern(bag: Bag, text: Text, at: int, stop: int) -> None:
    """The layout of an identifier, with and without its lengths: it tells which program made it."""
    mask, outline, previous = _MASK, _OUTLINE, 0
    for place in range(at, stop):
        code = _ANY if is_letter(text[place]) or is_digit(text[place]) else int(text[place])
        mask = extend(mask, code)
        if code != _ANY or previous != _ANY:
            outline = extend(outline, code)
        previous = code
    add(bag, _HEADERS, mask, MASK, at, stop)
    add(bag, _HEADERS, outline, OUTLINE, at, stop)
