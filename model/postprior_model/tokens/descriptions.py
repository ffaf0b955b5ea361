"""Readable text for the tokens of `mail-1`. No key depends on it."""

import re
import unicodedata
from bisect import bisect_right
from itertools import accumulate

from postprior_model.message import Message
from postprior_model.tokens import bag
from postprior_model.tokens.mail_1 import pieces_of, scan
from postprior_model.tokens.prose import Grams

_LONGEST = 80
_DIGIT = re.compile(r"\d")
_ALPHANUMERIC = re.compile(r"[A-Za-z0-9]")
_FIXED = {
    bag.PRESENCE: "(present)",
    bag.NUMERIC_HOST: "(numeric host)",
    bag.LONG_WORD: "limit:word-length",
    bag.ENCODED: "blob:base64",
    bag.UNREAD: "limit:words",
}


def describe(message: Message, grams: Grams) -> dict[int, str]:
    """Each token as it first appears in the message, with a header's name in front."""
    found = scan(message, grams)
    keys, origins = found.column("keys"), found.column("origins")
    pieces = pieces_of(message)
    text = " ".join(pieces)
    starts = [0, *accumulate(len(piece) + 1 for piece in pieces)]
    first_fact = 2 + 2 * len(message.headers)

    described = {}
    for key, (style, start, end) in zip(keys.tolist(), origins.tolist(), strict=True):
        shown = _FIXED.get(style) or _shown(_shortened(text, start, end), style)
        piece = bisect_right(starts, start) - 1
        if 2 <= piece < first_fact:
            shown = f"{pieces[piece - 1]}:{shown}"
        elif 0 <= piece - first_fact < len(message.structure) and style == bag.DIGIT_SHAPE:
            shown = f"attachment:{shown}"
        described[key] = shown
    return described


def _shortened(text: str, start: int, end: int) -> str:
    if end - start <= _LONGEST:
        return text[start:end]
    return f"{text[start : start + _LONGEST // 2]} … {text[end - _LONGEST // 2 : end]}"


def _shown(source: str, style: int) -> str:
    if style not in (bag.HOST, bag.HOST_SHAPE):
        source = unicodedata.normalize("NFKC", source)[: 2 * _LONGEST]
    shown = " ".join(source.lower().split())
    if not shown.isprintable():
        shown = "".join(filter(str.isprintable, shown))
    shown = shown or "(blank)"
    match style:
        case bag.AS_WRITTEN | bag.HOST:
            return shown
        case bag.HOST_SHAPE:
            machine, *domain = shown.rsplit(".", 2)
            return ".".join([_DIGIT.sub("9", machine), *domain])
        case bag.MASK:
            return _ALPHANUMERIC.sub("x", shown)
        case bag.OUTLINE:
            return re.sub("x+", "*", _ALPHANUMERIC.sub("x", shown))
    shown = _DIGIT.sub("9", shown)
    if style == bag.OPENING:
        return f"(start) {shown}"
    return f"{shown} (end)" if style == bag.CLOSING else shown
