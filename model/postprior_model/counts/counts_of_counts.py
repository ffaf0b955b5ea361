"""Counts of counts: how many tokens of each field have each pair of spam and ham counts.

Some event models need a sum over every token. Tokens with equal counts add equal terms, and a
million tokens have only some ten thousand different pairs, so the sum is taken over those. They
are integers in a fixed order, so the sum is the same to the bit whatever the history.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.counts.summary import COUNT_BITS, FIELDS, MAX_COUNT
from postprior_model.counts.token_counts import (
    HAM,
    SPAM,
    Keys,
    Pairs,
    TokenCounts,
    add_counts,
    tally,
)
from postprior_model.kernels import kernel

_HAM_SHIFT = (FIELDS - 1).bit_length()
_SPAM_SHIFT = _HAM_SHIFT + COUNT_BITS


class TokenGroups(NamedTuple):
    """Groups of tokens that share a field and counts."""

    keys: Keys
    """Each ends in its group's field, as a token's key does."""
    pairs: Pairs
    sizes: Floats


@dataclass(frozen=True, slots=True)
class CountsOfCounts:
    """Immutable. Changes are queued and applied on reading, so unread ones cost little."""

    sizes: TokenCounts
    """Here a key encodes a field and a pair of counts. Its first count is how many have them."""
    left: tuple[Keys, ...] = ()
    joined: tuple[Keys, ...] = ()
    backlog: int = 0
    """The number of changed tokens in `left` and `joined`."""

    @staticmethod
    def of(parts: Iterable[tuple[Keys, Pairs]]) -> "CountsOfCounts":
        return CountsOfCounts(add_counts(tally([_codes(*part)], 0, 1) for part in parts))

    def moved(self, keys: Keys, before: Pairs, after: Pairs) -> "CountsOfCounts":
        """The counts of counts after these tokens have gone from `before` to `after`."""
        left, joined = (*self.left, _codes(keys, before)), (*self.joined, _codes(keys, after))
        return CountsOfCounts(self.sizes, left, joined, self.backlog + len(keys))

    def caught_up(self) -> "CountsOfCounts":
        if not self.left:
            return self
        changes = tally(list(self.left), 0, -1), tally(list(self.joined), 0, 1)
        return CountsOfCounts(add_counts([*changes, self.sizes]))

    def groups(self) -> TokenGroups:
        codes, sizes = self.caught_up().sizes
        return TokenGroups(codes, _decode(codes), sizes[:, 0].astype(np.float64))


@kernel(nogil=True, allocates=True)
def _codes(keys: Keys, pairs: Pairs) -> Keys:
    """Packs the counts and the field into 64 bits, for each token that has a count."""
    codes = np.empty(len(keys), np.uint64)
    size = 0
    for i in range(len(keys)):
        counts = pairs[i, SPAM] << _SPAM_SHIFT | pairs[i, HAM] << _HAM_SHIFT
        codes[size] = np.uint64(counts) | keys[i] & np.uint64(FIELDS - 1)
        size += int(counts != 0)
    return codes[:size]


@kernel(nogil=True, allocates=True)
def _decode(codes: Keys) -> Pairs:
    pairs = np.empty((len(codes), 2), np.int64)
    for i in range(len(codes)):
        pairs[i, SPAM] = np.int64(codes[i]) >> _SPAM_SHIFT & MAX_COUNT
        pairs[i, HAM] = np.int64(codes[i]) >> _HAM_SHIFT & MAX_COUNT
    return pairs
