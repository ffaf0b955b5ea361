"""The open-addressed hash table that scoring reads: 16 bytes a slot, linear probing.

A slot is a key (0 when free) and a word that holds both counts. Each shard has a region of its
own, sized for its own tokens, so keys from only a few shards never crowd together. Within a
region a key's place follows its high bits, so sorted keys walk the memory in order.

A key never moves or leaves: one whose counts reach zero waits for the next rebuild. So writing
some keys cannot disturb a thread that is looking up others, and no lock is needed.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from postprior_model.counts.rows import HAM, SHARD_SHIFT, SPAM, TOKEN_SHARDS, Keys, Pairs

Words = NDArray[np.uint64]
Sizes = NDArray[np.int64]
"""A number of tokens for each shard."""

# A table is built half full (32 bytes a token). It is rebuilt when a region passes three quarters,
# where probes grow long, or when so many tokens have left that each would cost more than 40 bytes.
_SLOTS_PER_TOKEN = 2
_MOST_SLOTS_PER_TOKEN = 2.45
_MOST_LOAD = 0.75

# Numba turns a mix of signed and unsigned integers into floats, and checks signed indexes.
_0, _1, _2, _24, _32 = (np.uint64(n) for n in (0, 1, 2, 24, 32))
_LOW_HALF = np.uint64(0xFFFFFFFF)
_SHARD_SHIFT = np.uint64(SHARD_SHIFT)


@dataclass(slots=True, eq=False)
class Table:
    """Where a method takes `over`, the keys of that table hide the same keys of this one."""

    words: Words
    """Key and counts of slot 0, key and counts of slot 1, and so on."""
    starts: Words
    """The first slot of each region, and the end of the last."""
    used: Sizes
    """Slots that hold a key."""
    writes: int = 0
    """How often `absorb` has changed the table in place."""

    @staticmethod
    def sized_for(sizes: Sizes) -> "Table":
        starts = _lay_out(sizes)
        # Numpy asks the kernel for huge pages, which spares a large table most TLB misses.
        words = np.zeros(2 * int(starts[-1]), np.uint64)
        return Table(words, starts, np.zeros(TOKEN_SHARDS, np.int64))

    @staticmethod
    def of(keys: Keys, pairs: Pairs) -> "Table":
        """A table of distinct keys. Pairs of zeros are kept, to hide keys of another table."""
        table = Table.sized_for(_shard_sizes(keys))
        _fill(table.words, table.starts, table.used, keys, pairs)
        return table

    @property
    def nbytes(self) -> int:
        return self.words.nbytes + self.starts.nbytes + self.used.nbytes

    def look_up(self, keys: Keys, over: "Table | None", *, release_gil: bool) -> Pairs:
        """The counts of each key, or zeros."""
        kernel = _look_up_without_gil if release_gil else _look_up
        if over is None:
            return kernel(self.words, self.starts, None, None, keys)
        return kernel(self.words, self.starts, over.words, over.starts, keys)

    def shard(self, index: int, over: "Table") -> tuple[Keys, Pairs]:
        """The keys of one shard that have a count, in no set order."""
        return _dump(self.words, self.starts, over.words, over.starts, index)

    def rebuilt(self, over: "Table", sizes: Sizes, *, keep_zeros: bool) -> "Table":
        """A new table with the keys of both. `sizes` must not be below their number."""
        new = Table.sized_for(sizes)
        _rebuild(
            *(self.words, self.starts, over.words, over.starts),
            *(new.words, new.starts, new.used, keep_zeros),
        )
        return new

    def absorb(self, over: "Table", sizes: Sizes) -> "Table":
        """This table with `over` written into it, or a new one if the result is a bad fit.

        `sizes` counts the tokens of the result. Readers that look through `over` see no change.
        """
        if self.starts[-1] <= _MOST_SLOTS_PER_TOKEN * sizes.sum() + TOKEN_SHARDS:
            self.writes += 1
            if _write(self.words, self.starts, self.used, over.words):
                return self
        return self.rebuilt(over, sizes, keep_zeros=False)


@njit(cache=True)
def _lay_out(sizes: Sizes) -> Words:
    starts = np.zeros(TOKEN_SHARDS + 1, np.uint64)
    for shard in range(TOKEN_SHARDS):
        # The extra slot keeps one free in every region, which ends each probe.
        starts[shard + 1] = starts[shard] + np.uint64(_SLOTS_PER_TOKEN * sizes[shard] + 1)
    return starts


@njit(cache=True, nogil=True)
def _shard_sizes(keys: Keys) -> Sizes:
    sizes = np.zeros(TOKEN_SHARDS, np.int64)
    for key in keys:
        sizes[key >> _SHARD_SHIFT] += 1
    return sizes


@njit(cache=True, inline="always")
def _home(starts: Words, key: np.uint64) -> np.uint64:
    """The word at which the search for `key` begins."""
    shard = key >> _SHARD_SHIFT
    size = starts[shard + _1] - starts[shard]
    home: np.uint64 = _2 * (starts[shard] + (((key >> _24) & _LOW_HALF) * size >> _32))
    return home


@njit(cache=True, inline="always")
def _probe(words: Words, starts: Words, key: np.uint64, at: np.uint64) -> np.uint64:
    """The word that holds `key`, or the free one where it would go."""
    while words[at] != key and words[at] != _0:
        at += _2
        if at == _2 * starts[(key >> _SHARD_SHIFT) + _1]:
            at = _2 * starts[key >> _SHARD_SHIFT]
    return at


@njit(cache=True, inline="always")
def _find(words: Words, starts: Words, key: np.uint64) -> np.uint64:
    return _probe(words, starts, key, _home(starts, key))


@njit(cache=True)
def _look_up(
    words: Words, starts: Words, over_words: Words | None, over_starts: Words | None, keys: Keys
) -> Pairs:
    pairs = np.empty((len(keys), 2), np.int64)
    for first in range(0, len(keys), 1024):
        block = range(first, min(first + 1024, len(keys)))
        # This pass has no branch, so the processor waits for many cache misses at once.
        for i in block:
            at = _home(starts, keys[i])
            pairs[i, 0], pairs[i, 1] = at, words[at]
        for i in block:
            at = _probe(words, starts, keys[i], np.uint64(pairs[i, 0]))
            # A free slot may be taken by another key meanwhile, so its counts cannot be trusted.
            both = words[at + _1] * np.uint64(words[at] == keys[i])
            if over_words is not None and over_starts is not None:
                at = _find(over_words, over_starts, keys[i])
                if over_words[at] != _0:
                    both = over_words[at + _1]
            pairs[i, SPAM], pairs[i, HAM] = both & _LOW_HALF, both >> _32
    return pairs


@njit(cache=True, nogil=True)
def _look_up_without_gil(
    words: Words, starts: Words, over_words: Words | None, over_starts: Words | None, keys: Keys
) -> Pairs:
    return _look_up(words, starts, over_words, over_starts, keys)


@njit(cache=True, nogil=True)
def _fill(words: Words, starts: Words, used: Sizes, keys: Keys, pairs: Pairs) -> None:
    for i in range(len(keys)):
        at = _find(words, starts, keys[i])
        words[at] = keys[i]
        words[at + _1] = np.uint64(pairs[i, SPAM] | pairs[i, HAM] << 32)
        used[keys[i] >> _SHARD_SHIFT] += 1


@njit(cache=True, nogil=True)
def _write(words: Words, starts: Words, used: Sizes, over_words: Words) -> bool:
    """Copies `over_words` in. Stops and returns False when a region is too full."""
    for source in range(0, len(over_words), 2):
        key = over_words[source]
        if key == _0:
            continue
        at = _find(words, starts, key)
        if words[at] == _0:
            shard = key >> _SHARD_SHIFT
            if used[shard] + 1 > _MOST_LOAD * (starts[shard + _1] - starts[shard]):
                return False
            used[shard] += 1
            words[at] = key
        words[at + _1] = over_words[source + 1]
    return True


@njit(cache=True, nogil=True)
def _entries(
    words: Words, starts: Words, over_words: Words, over_starts: Words, shard: int, keep_zeros: bool
) -> Words:
    """Key and counts, one after the other, for one shard of a table seen through another."""
    under = words[_2 * starts[shard] : _2 * starts[shard + 1]]
    over = over_words[_2 * over_starts[shard] : _2 * over_starts[shard + 1]]
    entries = np.empty(len(under) + len(over), np.uint64)
    size = 0
    for at in range(0, len(under), 2):
        key = under[at]
        if key != _0 and over_words[_find(over_words, over_starts, key)] == _0:
            entries[size], entries[size + 1] = key, under[at + 1]
            size += 2 * int(keep_zeros or under[at + 1] != _0)
    for at in range(0, len(over), 2):
        entries[size], entries[size + 1] = over[at], over[at + 1]
        size += 2 * int(over[at if keep_zeros else at + 1] != _0)
    return entries[:size]


@njit(cache=True, nogil=True)
def _dump(
    words: Words, starts: Words, over_words: Words, over_starts: Words, shard: int
) -> tuple[Keys, Pairs]:
    entries = _entries(words, starts, over_words, over_starts, shard, False)
    keys = entries[::2].copy()
    pairs = np.empty((len(keys), 2), np.int64)
    for i in range(len(keys)):
        pairs[i, SPAM], pairs[i, HAM] = entries[2 * i + 1] & _LOW_HALF, entries[2 * i + 1] >> _32
    return keys, pairs


@njit(cache=True, nogil=True)
def _rebuild(
    words: Words,
    starts: Words,
    over_words: Words,
    over_starts: Words,
    new_words: Words,
    new_starts: Words,
    new_used: Sizes,
    keep_zeros: bool,
) -> None:
    for shard in range(TOKEN_SHARDS):
        entries = _entries(words, starts, over_words, over_starts, shard, keep_zeros)
        new_used[shard] = len(entries) // 2
        for source in range(0, len(entries), 2):
            at = _find(new_words, new_starts, entries[source])
            new_words[at], new_words[at + _1] = entries[source], entries[source + 1]
