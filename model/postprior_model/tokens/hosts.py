"""The tokens of host names, network addresses and links.

Hosts are not read through the alphabet: a look-alike domain must not borrow the real one's record.
"""

import numpy as np

from postprior_model.kernels import step
from postprior_model.tokens.alphabet import Text
from postprior_model.tokens.bag import HOST, HOST_SHAPE, NUMERIC_HOST, Bag, add
from postprior_model.tokens.fields import Field
from postprior_model.tokens.hashing import EMPTY, extend, hash_of, join

_LINKS, _ROUTE = int(Field.LINKS), int(Field.ROUTE)
_DOMAIN, _NETWORK, _NUMERIC = hash_of("domain "), hash_of("network "), hash_of("numeric host")
_MOST_LABELS = 4
_SPACE, _DOT, _COLON, _AT, _SLASH, _BACKSLASH, _QUERY, _FRAGMENT, _OPEN, _CLOSE = b" .:@/\\?#[]"
_ZERO, _NINE, _UPPER_A, _UPPER_Z, _LOWER_A, _LOWER_Z = b"09AZaz"


@step
def lower(code: int) -> int:
    return code + 32 if _UPPER_A <= code <= _UPPER_Z else code


@step
def is_digit(code: int) -> bool:
    return _ZERO <= code <= _NINE


@step
def is_letter(code: int) -> bool:
    return _LOWER_A <= lower(code) <= _LOWER_Z


@step
def hash_lower(text: Text, at: int, stop: int) -> np.uint64:
    """The hash of `text[at:stop]` with its ASCII letters in lower case."""
    hashed = EMPTY
    for place in range(at, stop):
        hashed = extend(hashed, lower(text[place]))
    return hashed


@step
def find(text: Text, at: int, stop: int, code: int) -> int:
    """The first place of a character, or `stop`."""
    while at < stop and text[at] != code:
        at += 1
    return at


@step
def add_route(bag: Bag, text: Text, at: int, stop: int) -> None:
    """Add the space-separated hosts of one hop."""
    while at < stop:
        end = find(text, at, stop, _SPACE)
        _add_host(bag, text, at, end, _ROUTE)
        at = end + 1


@step
def add_link(bag: Bag, text: Text, at: int, stop: int) -> tuple[int, int]:
    """Add a link's scheme and host, and give the bounds of its path. Queries are left out."""
    stop = find(text, at, find(text, at, stop, _FRAGMENT), _QUERY)
    start = at
    while start < stop and is_letter(text[start]):
        start += 1
    if start < stop and text[start] == _COLON:
        add(bag, _LINKS, hash_lower(text, at, start + 1), HOST, at, start + 1)
        start += 1
    else:
        start = at
    slashes = start
    while start < stop and (text[start] == _SLASH or text[start] == _BACKSLASH):
        start += 1
    end = find(text, start, find(text, start, stop, _SLASH), _BACKSLASH)

    if start - slashes >= 2 or find(text, start, end, _AT) < end:
        # In `https://bank.example@other.example/` the browser goes to the second name.
        for place in range(start, end):
            if text[place] == _AT:
                start = place + 1
        closer = _COLON
        if start < end and text[start] == _OPEN:
            start, closer = start + 1, _CLOSE
        _add_host(bag, text, start, find(text, start, end, closer), _LINKS)
        start = end

    return start, stop


@step
def _add_host(bag: Bag, text: Text, at: int, stop: int, field: int) -> None:
    """Add a host and the wider domains or networks that it lies in."""
    while stop > at and text[stop - 1] == _DOT:
        stop -= 1
    if stop <= at:
        return
    labels = 0
    if is_digit(text[stop - 1]) or find(text, at, stop, _COLON) < stop:
        add(bag, field, _NUMERIC, NUMERIC_HOST, at, at)
        for end in range(at + 1, stop + 1):
            if end == stop or text[end] == _DOT or text[end] == _COLON:
                add(bag, field, join(_NETWORK, hash_lower(text, at, end)), HOST, at, end)
                labels += 1
                if labels == _MOST_LABELS:
                    return
        return

    hashed = _DOMAIN
    for start in range(stop - 1, at - 1, -1):
        code = lower(text[start])
        # Digits tell domains apart, but below a domain they only number its machines.
        hashed = extend(hashed, _NINE if labels >= 2 and is_digit(code) else code)
        if start == at or text[start - 1] == _DOT:
            add(bag, field, hashed, HOST_SHAPE if labels >= 2 else HOST, start, stop)
            labels += 1
            if labels == _MOST_LABELS:
                return
