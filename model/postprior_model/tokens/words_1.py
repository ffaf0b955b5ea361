"""`words-1`: the textbook's bag of words, as scikit-learn's `CountVectorizer` makes it."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from postprior_model.kernels import kernel
from postprior_model.message import Message
from postprior_model.tokens.alphabet import Text, code_points
from postprior_model.tokens.fields import Field
from postprior_model.tokens.hashing import EMPTY, extend, key_of

_BODY = int(Field.BODY)
_WORD = re.compile(r"\w\w+")


def count_terms(message: Message, fewest: int, most: int) -> Counter[str]:
    """Every run of `fewest` to `most` words in the subject followed by the whole body."""
    words = _WORD.findall(f"{message.subject}\n{message.body}".lower())
    terms: Counter[str] = Counter()
    for size in range(fewest, most + 1):
        terms.update(map(" ".join, zip(*(words[skip:] for skip in range(size)), strict=False)))
    return terms


def keys_of_terms(terms: Collection[str]) -> NDArray[np.uint64]:
    lengths = np.fromiter(map(len, terms), np.int64, len(terms))
    return _keys(code_points("".join(terms)), lengths)


@kernel(nogil=True, allocates=True)
def _keys(text: Text, lengths: NDArray[np.int64]) -> NDArray[np.uint64]:
    keys = np.empty(len(lengths), np.uint64)
    at = 0
    for term, length in enumerate(lengths):
        hashed = EMPTY
        for place in range(at, at + length):
            hashed = extend(hashed, text[place])
        keys[term] = key_of(hashed, _BODY)
        at += length
    return keys
