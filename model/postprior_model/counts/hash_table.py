"""The open-addressed hash table that scoring reads: 16 bytes a slot, linear probing.

A slot is a key (0 when free) and a word that holds both counts. Each shard has a region of its
own, sized for its own tokens, so keys from only a few shards never crowd together. Within a
region a key's place follows its high bits, so sorted keys walk the memory in order.

A key is never moved or deleted: one whose counts reach zero stays until the next rebuild. So
writing some keys cannot disturb a thread that is looking up others, and no lock is needed.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from postprior_model.counts.prefetch import prefetch
from postprior_model.counts.token_counts import (
    HAM,
    SHARD_SHIFT,
    SPAM,
    TOKEN_SHARDS,
    Keys,
    Pairs,
    TokenCounts,
    shard_bounds,
)
from postprior_model.kernels import kernel, step

Words = NDArray[np.uint64]
Sizes = NDArray[np.int64]
"""A number of tokens for each shard."""

# A table is built half full (32 bytes a token). It is rebuilt when a region passes three quarters,
# where probes grow long, or when so many tokens have left that each would cost more than 40 bytes.
_SLOTS_PER_TOKEN = 2
_MOST_SLOTS_PER_TOKEN = 2.45
_MOST_LOAD = 0.75

_AHEAD = 24
"""How many keys ahead a look-up prefetches, so that its cache misses overlap."""
_BLOCK = 128

# Numba turns a mix of signed and unsigned integers into floats, and checks signed indexes.
_0, _1, _2, _4, _24, _32 = (np.uint64(n) for n in (0, 1, 2, 4, 24, 32))
_LOW_HALF = np.uint64(0xFFFFFFFF)
_SHARD_SHIFT = np.uint64(SHARD_SHIFT)


@dataclass(slots=True, eq=False)
class HashTable:
    """Where a method takes `over`, the keys of that table hide the same keys of this one."""

    words: Words
    """Key and counts of slot 0, key and counts of slot 1, and so on."""
    starts: Words
    """The first slot of each region, and the end of the last."""
    used: Sizes
    """Slots that hold a key."""
    writes: int = 0
    """How often `absorb` has changed the table."""

    @staticmethod
    def sized_for(sizes: Sizes) -> "HashTable":
        starts = np.zeros(TOKEN_SHARDS + 1, np.uint64)
        # The extra slot keeps one free in every region, which ends each probe.
        starts[1:] = (_SLOTS_PER_TOKEN * sizes + 1).cumsum()
        # Numpy asks the system for huge pages, which spares a large table most TLB misses.
        words = np.zeros(2 * int(starts[-1]), np.uint64)
        return HashTable(words, starts, np.zeros(TOKEN_SHARDS, np.int64))

    @staticmethod
    def of(keys: Keys, pairs: Pairs) -> "HashTable":
        """A table of keys in rising order. Zeros are kept, to hide the keys of another table."""
        bounds = shard_bounds(keys)
        return HashTable.of_parts([TokenCounts(keys, pairs)], bounds[1:] - bounds[:-1])

    @staticmethod
    def of_parts(parts: list[TokenCounts], sizes: Sizes) -> "HashTable":
        """A table of parts that share no key. `sizes` has their number of keys in each shard."""
        table = HashTable.sized_for(sizes)
        for part in parts:
            _insert(table.words, table.starts, *part)
        table.used[:] = sizes
        return table

    @property
    def nbytes(self) -> int:
        return self.words.nbytes + self.starts.nbytes + self.used.nbytes

    def look_up(self, keys: Keys, over: "HashTable | None", *, release_gil: bool) -> Pairs:
        """The counts of each key, or zeros."""
        # Numba takes longer to hand an array back than numpy takes to make one.
        pairs = np.empty((len(keys), 2), np.int64)
        kernel = _fill_pairs_without_gil if release_gil else fill_pairs
        kernel(self.words, self.starts, keys, False, pairs)
        if over is not None:
            kernel(over.words, over.starts, keys, True, pairs)
        return pairs

    def keys_in(self, first: int, end: int) -> Keys:
        """The keys of a run of shards, with or without a count, and a 0 for each free slot."""
        return self.words[2 * self.starts[first] : 2 * self.starts[end] : 2]

    def joined(self, over: "HashTable") -> "HashTable":
        """A new table with the keys of both, zeros too."""
        return self._copied(over, self.used + over.used, keep_zeros=True)

    def absorb(self, over: "HashTable", sizes: Sizes) -> "HashTable":
        """This table with `over` written into it, or a new one if it is too full or too empty.

        `sizes` counts the tokens of the result. Readers that look through `over` see no change.
        """
        self.writes += 1
        had_room = _write(self.words, self.starts, self.used, over.words, False)
        if had_room and len(self.words) // 2 <= _MOST_SLOTS_PER_TOKEN * sizes.sum() + TOKEN_SHARDS:
            return self
        return self._copied(over, sizes, keep_zeros=False)

    def _copied(self, over: "HashTable", sizes: Sizes, *, keep_zeros: bool) -> "HashTable":
        new = HashTable.sized_for(sizes)
        for source in (self, over):
            _write(new.words, new.starts, new.used, source.words, keep_zeros)
        return new


@step
def _home(starts: Words, key: np.uint64) -> np.uint64:
    """The word at which the search for `key` begins."""
    shard = key >> _SHARD_SHIFT
    size = starts[shard + _1] - starts[shard]
    home: np.uint64 = _2 * (starts[shard] + (((key >> _24) & _LOW_HALF) * size >> _32))
    return home


@step
def _find(words: Words, starts: Words, key: np.uint64) -> np.uint64:
    """The word that holds `key`, or the free one where it would go."""
    at = _home(starts, key)
    while words[at] != key and words[at] != _0:
        at += _2
        if at == _2 * starts[(key >> _SHARD_SHIFT) + _1]:
            at = _2 * starts[key >> _SHARD_SHIFT]
    return at


@step
def _prefetch_slots(words: Words, starts: Words, key: np.uint64) -> None:
    """Prefetches the slots that a search for `key` will most likely read."""
    at = _home(starts, key)
    prefetch(words, at)
    prefetch(words, at + _4)


@kernel()
def fill_pairs(
    words: Words, starts: Words, keys: Keys, only_found: bool | np.bool_, pairs: Pairs
) -> None:
    """Writes each key's counts. With `only_found`, missing keys leave `pairs` unchanged."""
    for i in range(min(_AHEAD, len(keys))):
        _prefetch_slots(words, starts, keys[i])
    for i in range(len(keys)):
        if i + _AHEAD < len(keys):
            _prefetch_slots(words, starts, keys[np.uint64(i + _AHEAD)])
        at = _find(words, starts, keys[i])
        found = words[at] == keys[i]
        if found or not only_found:
            # A free slot may be taken by another key meanwhile, so its counts cannot be trusted.
            both = words[at + _1] * np.uint64(found)
            pairs[i, SPAM], pairs[i, HAM] = both & _LOW_HALF, both >> _32


@kernel(nogil=True)
def _fill_pairs_without_gil(
    words: Words, starts: Words, keys: Keys, only_found: bool, pairs: Pairs
) -> None:
    fill_pairs(words, starts, keys, only_found, pairs)


@kernel(nogil=True)
def _insert(words: Words, starts: Words, keys: Keys, pairs: Pairs) -> None:
    for i in range(len(keys)):
        at = _find(words, starts, keys[i])
        words[at] = keys[i]
        words[at + _1] = np.uint64(pairs[i, SPAM] | pairs[i, HAM] << 32)


@kernel(nogil=True, allocates=True)
def _write(words: Words, starts: Words, used: Sizes, source: Words, keep_zeros: bool) -> bool:
    """Copies another table's words in. Returns False if new keys were left out for lack of room."""
    had_room = True
    taken = np.empty(_BLOCK, np.uint64)
    for first in range(0, len(source), 2 * _BLOCK):
        # Free slots are unpredictable, so the taken ones are listed without a branch.
        size = 0
        for word in range(first, min(first + 2 * _BLOCK, len(source)), 2):
            taken[size] = word
            size += int(source[np.uint64(word)] != _0)
        for i in range(size):
            _prefetch_slots(words, starts, source[taken[i]])
        for i in range(size):
            key, both = source[taken[i]], source[taken[i] + _1]
            at = _find(words, starts, key)
            if words[at] == _0:
                shard = key >> _SHARD_SHIFT
                if both == _0 and not keep_zeros:
                    continue
                if used[shard] + 1 > _MOST_LOAD * np.int64(starts[shard + _1] - starts[shard]):
                    had_room = False
                    continue
                used[shard] += 1
                words[at] = key
            words[at + _1] = both
    return had_room
