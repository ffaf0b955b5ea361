"""From characters to keys. Not cryptographic: a collision gains what writing the word would."""

import numpy as np

from postprior_model.kernels import step
from postprior_model.tokens.fields import FIELD_MASK

EMPTY = np.uint64(0xCBF29CE484222325)
"""The hash of no characters."""

_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX = np.uint64(0xBF58476D1CE4E5B9)
_HALF = np.uint64(32)
_FIELD_BITS = np.uint64(FIELD_MASK)


@step
def extend(hashed: np.uint64, code: int) -> np.uint64:
    """The hash of a text with one more character."""
    return (hashed ^ np.uint64(code)) * _STEP


@step
def join(left: np.uint64, right: np.uint64) -> np.uint64:
    """The hash of two things in this order."""
    return (left ^ left >> _HALF) * _MIX + right


@step
def key_of(hashed: np.uint64, field: int) -> np.uint64:
    """Sixty well-mixed bits above the field's four. Never zero, which marks an empty slot."""
    mixed = join(hashed, np.uint64(field))
    mixed = (mixed ^ mixed >> _HALF) * _STEP
    key = (mixed ^ mixed >> _HALF) & ~_FIELD_BITS | np.uint64(field)
    return key if key else _FIELD_BITS + np.uint64(1)


def hash_of(name: str) -> np.uint64:
    """What `extend` makes of these characters, for the constants of compiled code."""
    hashed = int(EMPTY)
    for char in name:
        hashed = (hashed ^ ord(char)) * int(_STEP) % 2**64
    return np.uint64(hashed)
