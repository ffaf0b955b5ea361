"""`mail-1` in plain Python, from the rules and not from the shipped table or the kernel."""

import re
import unicodedata
from collections import Counter
from functools import cache

from tests.model.tokens.derive_alphabet import HANGUL_SYLLABLES, TABLE_SIZE, reading

BODY, PAIRS, SUBJECT, HEADERS, STRUCTURE, LINKS, ROUTE = range(7)
QUOTAS = (500, 1500, 128, 128, 64, 64, 64)
STEP, MIX, ALL = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 2**64 - 1
KIND_CODES = {
    "letter": "a", "digit": "9", "syllable": "y", "symbol": "*", "punctuation": ".",
    "mark": "m", "ignored": "_", "space": " ",
}  # fmt: skip
WORD = re.compile(r"[a9][a9m_]*|\.[.m_]*|[y*][m_]*")
BASE64 = re.compile(r"[A-Za-z0-9+/=]*")
LAST_LINE = re.compile(r"\r?\n([A-Za-z0-9+/=]{1,39})(?=[\r\n]|\Z)")
LINK = re.compile(r"([A-Za-z]*:)?([/\\]*)([^/\\]*)(.*)", re.S)


def hashed(text, state=0xCBF29CE484222325):
    for char in text:
        state = (state ^ ord(char)) * STEP & ALL
    return state


def join(left, right):
    return ((left ^ left >> 32) * MIX + right) & ALL


def key(state, field):
    state = join(state, field)
    state = (state ^ state >> 32) * STEP & ALL
    return ((state ^ state >> 32) & ~15 | field) or 16


def lower(text):
    return re.sub("[A-Z]", lambda letter: letter[0].lower(), text)


def nines(text):
    return re.sub("[0-9]", "9", text)


@cache
def read(char):
    code = ord(char)
    if code in HANGUL_SYLLABLES:
        return "y", unicodedata.normalize("NFD", char)
    if code >= TABLE_SIZE:
        return ("y" if code < 0x40000 else "_" if 0xE0000 <= code < 0xE1000 else "*"), char
    kind, text = reading(char)
    return KIND_CODES[kind], text


def end_of_blob(text, at):
    if at and BASE64.fullmatch(text[at - 1]):
        return None
    run = BASE64.match(text, at)[0]
    if len(run) < 40 or 5 * min(sum(map(str.isupper, run)), sum(map(str.islower, run))) < len(run):
        return None
    line = None if run.endswith("=") else LAST_LINE.match(text, at + len(run))
    if (
        line
        and len(line[1]) % 4 == 0
        and (line[1][-1] == "=" or sum(map(str.isupper, line[1])) > 1)
    ):
        return line.end()
    return at + len(run)


def letters_of(source):
    kept = []
    for char in source:
        kind, text = read(char)
        if kind in "a9" or (kind == "m" and ord(kept[-1][2][0]) >= 0x900):
            kept.append((char, kind, text))
    if len(kept) > 32:
        return "overlong", "", ""
    latin = any(char.isascii() and kind == "a" for char, kind, _ in kept)
    if latin and all(text[0].isascii() for _, _, text in kept):
        drawn = dict(zip("ημνυ", "nuvu", strict=True))
        kept = [(char, kind, drawn.get(char, text)) for char, kind, text in kept]
    digits = sum(kind == "9" for _, kind, _ in kept)
    what = "code" if digits > 4 or 0 < digits < len(kept) else "word"
    shape = "".join("9" if kind == "9" else text for _, kind, text in kept)
    return what, shape, "".join(text for _, _, text in kept)


def words(text, at=0):
    """What each word is, its shape and its written form."""
    kinds = "".join(read(char)[0] for char in text)
    while found := WORD.search(kinds, at):
        source, first = text[found.start() : found.end()], found[0][0]
        if end := end_of_blob(text, found.start()):
            at = end
            yield "blob", "", ""
            continue
        at = found.end()
        if first in "a9":
            yield letters_of(source)
            continue
        wanted = {"y": "ym", ".": ".", "*": "*"}[first]
        parts = [part for kind, part in map(read, source) if kind in wanted]
        written = "".join(parts[:2] if first == "." else parts)
        yield ("word" if first == "y" else "sign"), written, written


class Reference:
    def __init__(self, message, options):
        self.options = options
        self.counts, self.room = Counter(), list(QUOTAS)
        self.prose(message.subject[:4096], SUBJECT, SUBJECT)
        self.prose(message.body[: 512 * 1024], BODY, PAIRS)
        for name, value in message.headers:
            self.header(name, value[:512])
        for fact in message.structure:
            self.fact(fact[:512])
        for link in message.links[:64]:
            self.link(link[:512])

    def add(self, field, state):
        token = key(state, field)
        if token not in self.counts:
            if not self.room[field]:
                return False
            self.room[field] -= 1
        self.counts[token] += 1
        return True

    def prose(self, text, field, run_field):
        singles = self.options.ngram_min == 1
        shapes, previous = [" "], None
        for what, shape, written in words(text):
            if what in ("overlong", "blob"):
                self.fact("blob:base64" if what == "blob" else "limit:word-length")
                continue
            if written == previous and not self.options.term_counts:
                continue
            if singles and not self.add(field, hashed(shape)):
                return self.fact("limit:words")
            if singles and what == "code" and written != shape:
                self.add(field, hashed(written))
            shapes.append(shape)
            previous = written
            if not self.runs(shapes, run_field) and not singles:
                return self.fact("limit:words")
        return previous and self.runs([*shapes, " "], run_field)

    def runs(self, shapes, field):
        fits, state = True, hashed(shapes[-1])
        for size in range(2, min(self.options.ngram_max, len(shapes)) + 1):
            state = join(state, hashed(shapes[-size]))
            if size >= self.options.ngram_min:
                fits &= self.add(field, state)
        return fits

    def shapes(self, text, at, most):
        return [hashed(s) for what, s, _ in words(text, at) if what in ("word", "code")][:most]

    def header(self, name, value):
        if name == "received":
            for host in value.split(" "):
                self.host(host, ROUTE)
            return
        self.add(HEADERS, hashed(name))
        if name in ("in-reply-to", "list-unsubscribe"):
            return
        at = 0
        if name == "message-id":
            local = value.partition("@")[0]
            mask, at = re.sub("[A-Za-z0-9]", "x", local), len(local)
            self.add(HEADERS, hashed(f"mask {mask}"))
            self.add(HEADERS, hashed(f"outline {re.sub('x+', 'x', mask)}"))
        elif name in ("from", "reply-to") and "@" in value:
            address = [run for run in re.split(r'[\0- <>(),;:"]', value) if "@" in run][-1]
            self.add(HEADERS, join(join(hashed(name), hashed("address ")), hashed(lower(address))))
        for shape in self.shapes(value, at, 24):
            self.add(HEADERS, join(hashed(name), shape))

    def fact(self, fact):
        if lower(fact).partition(":")[0] != "attachment":
            self.add(STRUCTURE, hashed(lower(fact)))
            return
        self.add(STRUCTURE, hashed("attachment"))
        for shape in self.shapes(fact, len("attachment"), 24):
            self.add(STRUCTURE, join(hashed("attachment"), shape))

    def link(self, link):
        link = re.split("[?#]", link)[0]
        parts = LINK.fullmatch(link)
        scheme, slashes, authority, _ = parts.groups()
        if scheme:
            self.add(LINKS, hashed(lower(scheme)))
        has_host = len(slashes) >= 2 or "@" in authority
        if has_host:
            host = authority.rpartition("@")[2]
            self.host(host[1:].split("]")[0] if host[:1] == "[" else host.split(":")[0], LINKS)
        for shape in self.shapes(link, parts.start(4 if has_host else 3), 8):
            self.add(LINKS, join(hashed("path "), shape))

    def host(self, host, field):
        host = lower(host.rstrip("."))
        if not host:
            return
        if ":" in host or host[-1] in "0123456789":
            self.add(field, hashed("numeric host"))
            ends = [end for end in range(1, len(host)) if host[end] in ".:"] + [len(host)]
            for end in ends[:4]:
                self.add(field, join(hashed("network "), hashed(host[:end])))
            return
        starts = [at for at in range(len(host)) if at == 0 or host[at - 1] == "."][::-1][:4]
        for start in starts:
            domain = max(start, starts[:2][-1])
            name = nines(host[start:domain]) + host[domain:]
            self.add(field, hashed("domain " + name[::-1]))
