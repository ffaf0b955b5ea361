"""Integer sums over the whole vocabulary, kept up to date at the cost of each change."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from postprior_model.counts.hash_table import Sizes
from postprior_model.counts.token_counts import (
    HAM,
    SHARD_SHIFT,
    SPAM,
    TOKEN_SHARDS,
    Keys,
    Pairs,
    TokenCounts,
)
from postprior_model.kernels import kernel, step
from postprior_model.tokens.fields import FIELD_MASK

FIELDS = int(FIELD_MASK) + 1
TOKENS = 2
"""The column of `Summary.fields` that follows `SPAM` and `HAM`."""

COUNT_BITS = 30
MAX_COUNT = (1 << COUNT_BITS) - 1

_FIELD_MASK = np.uint64(FIELD_MASK)


class Summary(NamedTuple):
    fields: NDArray[np.int64]
    """For each field: the sum of its counts in spam, the same in ham, and its number of tokens."""
    shards: Sizes
    digest: NDArray[np.uint64]
    """Two sums, modulo 2**64, of a hash of each token with its counts. They ignore order."""

    def after(self, change: TokenCounts, before: Pairs) -> tuple["Summary", Pairs]:
        """The summary and the counts of `change.keys`, once `change` is added to `before`."""
        summary = Summary(self.fields.copy(), self.shards.copy(), self.digest.copy())
        after = np.empty_like(before)
        lowest, highest = _apply(*summary, *change, before, after)
        if lowest < 0:
            raise ValueError("a token's count would fall below zero")
        if highest > MAX_COUNT:
            raise ValueError(f"a token's count would pass {MAX_COUNT:,}")
        if len(change.keys) and change.keys[0] == 0:
            raise ValueError("0 is not a token's key")
        return summary, after


EMPTY_SUMMARY = Summary(
    np.zeros((FIELDS, 3), np.int64), np.zeros(TOKEN_SHARDS, np.int64), np.zeros(2, np.uint64)
)


@step
def _mix(word: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014)."""
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)


@kernel(nogil=True)
def _apply(
    fields: NDArray[np.int64],
    shards: Sizes,
    digest: NDArray[np.uint64],
    keys: Keys,
    change: Pairs,
    before: Pairs,
    after: Pairs,
) -> tuple[int, int]:
    lowest = highest = 0
    first, second = digest[0], digest[1]
    for i in range(len(keys)):
        key = keys[i]
        spam, ham = before[i, SPAM] + change[i, SPAM], before[i, HAM] + change[i, HAM]
        after[i, SPAM], after[i, HAM] = spam, ham
        lowest, highest = min(lowest, spam, ham), max(highest, spam, ham)
        old = np.uint64(before[i, SPAM] | before[i, HAM] << 32)
        new = np.uint64(spam | ham << 32)
        was_known, is_known = np.uint64(old != 0), np.uint64(new != 0)

        gained = np.int64(is_known) - np.int64(was_known)
        fields[key & _FIELD_MASK, SPAM] += change[i, SPAM]
        fields[key & _FIELD_MASK, HAM] += change[i, HAM]
        fields[key & _FIELD_MASK, TOKENS] += gained
        shards[key >> np.uint64(SHARD_SHIFT)] += gained

        seed = _mix(key)
        old_hash, new_hash = _mix(seed + old), _mix(seed + new)
        first += new_hash * is_known - old_hash * was_known
        second += _mix(new_hash ^ key) * is_known - _mix(old_hash ^ key) * was_known
    digest[0], digest[1] = first, second
    return lowest, highest
