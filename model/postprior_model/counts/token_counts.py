"""Sorted token keys with a signed count for each label, and their sums."""

from collections.abc import Iterable
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from postprior_model.kernels import kernel

Keys = NDArray[np.uint64]
Pairs = NDArray[np.int64]
"""One row for each key: its count in spam, then in ham."""

SPAM, HAM = 0, 1
TOKEN_SHARDS = 256
SHARD_SHIFT = 56

_SHARD_STARTS = np.arange(TOKEN_SHARDS, dtype=np.uint64) << np.uint64(SHARD_SHIFT)


class TokenCounts(NamedTuple):
    """Keys in rising order, each once, none with two zero counts."""

    keys: Keys
    pairs: Pairs


NO_TOKENS = TokenCounts(np.empty(0, np.uint64), np.empty((0, 2), np.int64))


def shard_bounds(keys: Keys) -> NDArray[np.int64]:
    """Of keys in rising order, shard `i` has those from `bounds[i]` up to `bounds[i + 1]`."""
    bounds = np.empty(TOKEN_SHARDS + 1, np.int64)
    bounds[:-1] = keys.searchsorted(_SHARD_STARTS)
    bounds[-1] = len(keys)
    return bounds


def sorted_counts(keys: Keys, pairs: Pairs) -> TokenCounts:
    """Sorts distinct keys, with their counts."""
    order = np.argsort(keys)
    return TokenCounts(keys[order], pairs.take(order, axis=0))


def tally(parts: list[Keys], column: int, step: int) -> TokenCounts:
    """Counts `step` in `column` for every occurrence of a key in `parts`."""
    keys = np.concatenate(parts)
    # Bare keys sort several times faster than keys that carry a count along.
    keys.sort()
    return TokenCounts(*_count_runs(keys, column, step))


def add_counts(parts: Iterable[TokenCounts]) -> TokenCounts:
    """The exact sum. Keys whose counts cancel are dropped."""
    level = [part for part in parts if len(part.keys)]
    while len(level) > 1:
        # Merging in pairs copies each key log(parts) times, not once for every later part.
        odd = level[-1:] if len(level) % 2 else []
        level = [
            TokenCounts(*_merge(*a, *b)) for a, b in zip(level[::2], level[1::2], strict=False)
        ] + odd
    return level[0] if level else NO_TOKENS


def add_by_shard(parts: Iterable[TokenCounts]) -> list[TokenCounts]:
    """The sum, shard by shard. A part that has its shard to itself is not copied."""
    shards: list[list[TokenCounts]] = [[] for _ in range(TOKEN_SHARDS)]
    wide: list[TokenCounts] = []
    for part in parts:
        if len(part.keys):
            first, last = (int(part.keys[end]) >> SHARD_SHIFT for end in (0, -1))
            (shards[first] if first == last else wide).append(part)
    keys, pairs = add_counts(wide)
    spans = starmap(slice, pairwise(shard_bounds(keys)))
    return [
        add_counts([*own, TokenCounts(keys[span], pairs[span])])
        for own, span in zip(shards, spans, strict=True)
    ]


@kernel(nogil=True, allocates=True)
def _count_runs(keys: Keys, column: int, step: int) -> tuple[Keys, Pairs]:
    size = min(len(keys), 1)
    for i in range(1, len(keys)):
        size += int(keys[i] != keys[i - 1])
    distinct = np.empty(size, np.uint64)
    pairs = np.zeros((size, 2), np.int64)
    row = 0
    for i in range(len(keys)):
        row += int(keys[i] != keys[max(i - 1, 0)])
        distinct[row] = keys[i]
        pairs[row, column] += step
    return distinct, pairs


@kernel(nogil=True, allocates=True)
def _merge(a_keys: Keys, a_pairs: Pairs, b_keys: Keys, b_pairs: Pairs) -> tuple[Keys, Pairs]:
    keys = np.empty(len(a_keys) + len(b_keys), np.uint64)
    pairs = np.empty((len(keys), 2), np.int64)
    a = b = size = 0
    while a < len(a_keys) and b < len(b_keys):
        # No branches: the processor cannot predict which side comes next.
        take_a, take_b = int(a_keys[a] <= b_keys[b]), int(b_keys[b] <= a_keys[a])
        spam = take_a * a_pairs[a, SPAM] + take_b * b_pairs[b, SPAM]
        ham = take_a * a_pairs[a, HAM] + take_b * b_pairs[b, HAM]
        keys[size] = min(a_keys[a], b_keys[b])
        pairs[size, SPAM], pairs[size, HAM] = spam, ham
        size += int((spam | ham) != 0)
        a += take_a
        b += take_b
    rest_keys, rest_pairs, start = (a_keys, a_pairs, a) if a < len(a_keys) else (b_keys, b_pairs, b)
    for i in range(start, len(rest_keys)):
        keys[size] = rest_keys[i]
        pairs[size, SPAM], pairs[size, HAM] = rest_pairs[i, SPAM], rest_pairs[i, HAM]
        size += 1
    return keys[:size], pairs[:size]
