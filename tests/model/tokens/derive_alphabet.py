"""The rules by which `alphabet.txt` was derived from Unicode 14.0 (Python 3.11).

`python -m tests.model.tokens.derive_alphabet` prints the file. It is part of the stored format:
other rules, or a later Unicode, would make a new tokenizer.
"""

import re
import string
import unicodedata

TABLE_SIZE = 0x20000
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)


def ranges(*bounds):
    return {code for first, last in bounds for code in range(first, last + 1)}


def pairs(sources, targets):
    return dict(zip(sources, targets, strict=True))


# Drawn as nothing, though neither controls nor marks: fillers, the tatweel and reserved codes.
FILLERS = ranges(
    (0x0640, 0x0640), (0x115F, 0x1160), (0x17B4, 0x17B5), (0x180B, 0x180F), (0x2060, 0x206F),
    (0x3164, 0x3164), (0xFFA0, 0xFFA0), (0xFFF0, 0xFFF8),
)  # fmt: skip
# Scripts whose marks are vowels or consonants, and so spell the word.
SPELLING_MARKS = ranges(
    (0x0900, 0x1AAF), (0x1B00, 0x1CCF), (0x3099, 0x309A), (0xA800, 0xABFF), (0x11000, 0x11FFF)
)
HANGUL_VOWELS_AND_FINALS = ranges((0x1161, 0x11FF), (0xD7B0, 0xD7FB))
# Thai, Lao, Myanmar, Hangul, Khmer, kana, Bopomofo, Han and Yi.
UNSPACED = ranges(
    (0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1100, 0x115E), (0x1780, 0x17FF), (0x3005, 0xA48F),
    (0xAC00, 0xD7A3), (0xF900, 0xFAFF), (0x1B000, 0x1B2FF),
)  # fmt: skip

# Applied to both cases. No two letters of Russian or of Greek share a target.
LOOK_ALIKES = {
    **pairs("авекмнорстухіјѕһԁԛԝӏүѵ", "abekmhopctyxijshdqwlyv"),
    **pairs("αβεζηικμνορτυχϳ", "abezhikmnoptyxj"),
    **pairs("օսոհ", "ounh"),
    **pairs("ıɩɑɡȷðǀ", "iiagjdl"),
    **pairs("ꓐꓑꓓꓔꓖꓗꓙꓚꓜꓝꓟꓠꓡꓢꓣꓦꓧꓪꓫꓬꓮꓰꓲꓳꓴ", "bpdtgkjczfmnlsrvhwxyaeiou"),
    **pairs("ᎪᏴᏟᎠᎬᏀᎻᎫᏦᏞᎷᏢᎡᏚᎢᏙᎳᏃ", "abcdeghjklmprstvwz"),
    "æ": "ae",
    "œ": "oe",
}
# Applied first, because Unicode's own decomposition would lose the look.
AS_DRAWN = {**pairs("ϲϹ", "cc"), **pairs("‘’‚‛´ʼ“”„‟‐‑‒–—―−", "''''''\"\"\"\"-------")}
LATIN_NAME = re.compile(
    r"(?:NEGATIVE |CIRCLED |SQUARED |PARENTHESIZED )*LATIN "
    r"(?:SMALL LETTER|CAPITAL LETTER|LETTER SMALL CAPITAL) ([A-Z])(?: WITH .*| BAR)?"
)


def plain_kind(char):
    code, category = ord(char), unicodedata.category(char)
    if char.isspace() or char == "\N{BRAILLE PATTERN BLANK}":
        return "space"
    if code in FILLERS or category in ("Cc", "Cf"):
        return "ignored"
    if code in HANGUL_VOWELS_AND_FINALS:
        return "mark"
    if category[0] == "M":
        return "mark" if code in SPELLING_MARKS else "ignored"
    if category == "Nd":
        return "digit"
    if category[0] == "L":
        return "syllable" if code in UNSPACED else "letter"
    return "punctuation" if char in string.punctuation else "symbol"


def folded(char):
    if char in AS_DRAWN:
        return AS_DRAWN[char]
    text = unicodedata.normalize("NFKD", char)
    text = "".join(part for part in text if plain_kind(part) != "ignored")
    text = unicodedata.normalize("NFKD", text.casefold())
    return "".join(as_latin(part) for part in text if plain_kind(part) != "ignored")


def as_latin(char):
    if plain_kind(char) == "digit":
        return str(unicodedata.decimal(char))
    if named := LATIN_NAME.fullmatch(unicodedata.name(char, "")):
        return named[1].lower()
    return LOOK_ALIKES.get(char, AS_DRAWN.get(char, char))


def reading(char):
    """The kind of a character, and what it is read as."""
    kind = plain_kind(char)
    if kind in ("space", "ignored") or ord(char) in HANGUL_SYLLABLES:
        return kind, char
    text = folded(char)
    if kind == "symbol" and len(text) > 1:
        text = as_latin(char)  # ⒜ is a letter; ™, ½ and … stay what they are.
    kinds = {plain_kind(part) for part in text}
    if not text or "space" in kinds or (len(text) > 1 and kinds & {"symbol", "punctuation"}):
        return "symbol", char
    return (kind if kind == "syllable" else plain_kind(text[0])), text


def lines():
    """Runs of characters of one kind whose readings are their own, or count up."""
    runs = []
    for code in range(TABLE_SIZE):
        kind, text = reading(chr(code))
        target = [] if text == chr(code) else [ord(part) for part in text]
        if runs and runs[-1][2] == kind:
            first, _, _, begun = runs[-1]
            if target == ([*begun[:-1], begun[-1] + code - first] if begun else []):
                runs[-1][1] = code
                continue
        runs.append([code, code, kind, target])
    yield "# How mail-1 reads each character. Derived from Unicode 14.0; never edit it."
    yield "# First code, last code, kind, and the reading of the first if it is not itself."
    yield "# Along a range, the last code of the reading counts up. All others are symbols."
    for first, last, kind, target in runs:
        if target or kind != "symbol":
            yield " ".join([f"{first:X} {last:X} {kind}", *(f"{code:X}" for code in target)])


if __name__ == "__main__":
    print(*lines(), sep="\n")
