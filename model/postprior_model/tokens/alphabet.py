"""How each character is read: its kind, and its form without case, accents or disguise.

The table ships with the package, so keys do not depend on the interpreter's Unicode version.
Reading goes one character at a time, which keeps it linear on any run of combining marks.
"""

from codecs import utf_32_le_encode
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from postprior_model.kernels import step

Text = NDArray[np.int32]
"""Code points."""

_KINDS = ("letter", "digit", "syllable", "symbol", "punctuation", "mark", "ignored", "space")
LETTER, DIGIT, SYLLABLE, SYMBOL, PUNCTUATION, MARK, IGNORED, SPACE = range(len(_KINDS))

# An entry holds a kind in its low three bits and a reading above them: one code point or, from
# SEVERAL up, the place in SPELLINGS where a run of them starts. A zero ends the run.
SEVERAL = 0x110000
_TABLE_SIZE = 0x20000


def _load() -> tuple[Text, Text]:
    readings = np.arange(_TABLE_SIZE, dtype=np.int32)
    kinds = np.full(_TABLE_SIZE, SYMBOL, np.int32)

    # A Hangul syllable reads as its two or three letters, so both ways of writing it agree.
    place = np.arange(11172)
    finals = np.where(place % 28, 0x11A7 + place % 28, 0)
    hangul = np.column_stack((0x1100 + place // 588, 0x1161 + place // 28 % 21, finals, 0 * place))
    readings[0xAC00 + place] = SEVERAL + 4 * place

    spellings: list[int] = []
    for line in files(__package__).joinpath("alphabet.txt").read_text("ascii").splitlines():
        if line.startswith("#"):
            continue
        first, last, kind, *reading = line.split()
        codes = range(int(first, 16), int(last, 16) + 1)
        kinds[codes.start : codes.stop] = _KINDS.index(kind)
        if reading:
            *stem, counted = (int(code, 16) for code in reading)
            for offset, code in enumerate(codes):
                if stem:
                    readings[code] = SEVERAL + hangul.size + len(spellings)
                    spellings += [*stem, counted + offset, 0]
                else:
                    readings[code] = counted + offset
    return readings << 3 | kinds, np.append(hangul, spellings).astype(np.int32)


_ENTRIES, SPELLINGS = _load()


@step
def read_character(code: int) -> tuple[int, int]:
    """The kind of a code point, and its reading."""
    if code < _TABLE_SIZE:
        entry = int(_ENTRIES[code])
        return entry & 7, entry >> 3
    if code < 0x40000:  # The planes of rare ideographs.
        return SYLLABLE, code
    return (IGNORED if 0xE0000 <= code < 0xE1000 else SYMBOL), code


def code_points(text: str) -> Text:
    return np.frombuffer(utf_32_le_encode(text, "surrogatepass")[0], np.int32)
