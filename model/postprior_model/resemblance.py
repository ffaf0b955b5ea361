"""Two ways in which messages belong to one campaign: as near copies, or by a shared passage."""

import numpy as np
from numpy.typing import NDArray

from postprior_model.counts.token_counts import Keys
from postprior_model.tokens import FIELD_MASK, Field, Tokens

Sketch = NDArray[np.uint16]

RUN_PAIRS = 8
"""This many telling word pairs in a row do not coincide by chance."""

_SKETCH_SIZE = 32
_LEAST_IN_COMMON = _SKETCH_SIZE // 2
_MULTIPLIERS = np.arange(1, 2 * _SKETCH_SIZE, 2, dtype=np.uint64) ** 7 * np.uint64(
    0x9E3779B97F4A7C15
)


def sketch_of(tokens: Tokens) -> Sketch:
    """Two sketches agree in about the share of tokens that their texts have in common (MinHash;
    Broder, 1997). A message without text is known by its other tokens."""
    text = np.extract(tokens.keys & FIELD_MASK <= Field.SUBJECT, tokens.keys)
    hashes = np.outer(_MULTIPLIERS, text if len(text) else tokens.keys)
    lowest: Keys = hashes.min(axis=1, initial=np.iinfo(np.uint64).max)
    return (lowest >> 16).astype(np.uint16)


class Sketches:
    """Finds a message's near copies, in one pass over a matrix with a column for each."""

    def __init__(self) -> None:
        self._matrix = np.zeros((_SKETCH_SIZE, 64), np.uint16)
        self._identities: list[bytes] = []
        self._columns: dict[bytes, int] = {}

    def add(self, identity: bytes, sketch: Sketch) -> None:
        column = self._columns.setdefault(identity, len(self._identities))
        if column == self._matrix.shape[1]:
            self._matrix = np.hstack([self._matrix, self._matrix])
        self._identities[column : column + 1] = [identity]
        self._matrix[:, column] = sketch

    def discard(self, identity: bytes) -> None:
        if (column := self._columns.pop(identity, None)) is None:
            return
        if (last := self._identities.pop()) != identity:
            self._identities[column], self._columns[last] = last, column
            self._matrix[:, column] = self._matrix[:, len(self._identities)]

    def near(self, sketch: Sketch) -> list[bytes]:
        agree = self._matrix[:, : len(self._identities)] == sketch[:, None]
        in_common = agree.view(np.uint8).sum(axis=0, dtype=np.uint8)
        return [self._identities[at] for at in np.flatnonzero(in_common >= _LEAST_IN_COMMON)]


def pairs_of(keys: Keys) -> Keys:
    """The body's word pairs, in the order in which they first appear."""
    return np.extract(keys & FIELD_MASK == Field.PAIRS, keys)


def shortened(keys: Keys) -> NDArray[np.uint32]:
    return (keys >> 32).astype(np.uint32)


def has_run(flags: NDArray[np.bool_]) -> bool:
    return b"\1" * RUN_PAIRS in flags.tobytes()


def sharing_a_passage(
    pairs: Keys, counts: NDArray[np.int64], lessons: list[NDArray[np.uint32]]
) -> list[int]:
    """The places of the `lessons` that share a run of a message's `pairs` that only they taught.

    Each lesson is its shortened pairs, and `counts` says how often each of `pairs` was learned
    under the lessons' label. A list's footer is thus left out once a person has taught it.
    """
    if not lessons or np.count_nonzero(counts) < RUN_PAIRS:
        return []
    wanted, held = shortened(pairs), np.concatenate(lessons)
    may_be_wanted = np.zeros(1 << 20, np.bool_)
    may_be_wanted[wanted >> 12] = True
    found = np.flatnonzero(may_be_wanted[held >> 12])
    found = found[np.isin(held[found], wanted)]
    order = np.argsort(wanted)
    columns = order[wanted.searchsorted(held[found], sorter=order)]
    rows = np.cumsum([len(each) for each in lessons]).searchsorted(found, side="right")

    holds = np.zeros((len(lessons), len(pairs)), np.bool_)
    holds[rows, columns] = True
    holds = holds[:, counts <= np.bincount(columns, minlength=len(pairs))]
    enough = np.flatnonzero(holds.sum(axis=1) >= RUN_PAIRS).tolist()
    return [row for row in enough if has_run(holds[row])]
