"""Questions about one message's keys, which a small hash table answers faster than a sort."""

import secrets

import numpy as np
from numpy.typing import NDArray

from postprior_model.counts.token_counts import Keys
from postprior_model.kernels import inlined_step, kernel

Rows = NDArray[np.int64]

_MULTIPLIER = secrets.randbits(63) | 1
"""Random, so that no message can be written whose keys all collide."""


def are_distinct(keys: Keys) -> bool:
    """Whether no key is 0 or repeated."""
    return _are_distinct(keys, _MULTIPLIER, _slot_bits(keys))


def rows_among(keys: Keys, wanted: Keys) -> Rows:
    """Where each wanted key is among the distinct `keys`, or -1."""
    rows = np.empty(len(wanted), np.int64)
    _fill_rows(keys, wanted, _MULTIPLIER, _slot_bits(keys), rows)
    return rows


def _slot_bits(keys: Keys) -> int:
    return (4 * len(keys) + 1).bit_length()


@inlined_step
def _find(
    slots: NDArray[np.uint32], keys: Keys, key: np.uint64, multiplier: int, bits: int
) -> np.uint64:
    """The slot of `key`, or the free one where it would go. A slot holds a row plus one, or 0."""
    at: np.uint64 = key * np.uint64(multiplier) >> np.uint64(64 - bits)
    while slots[at] and keys[slots[at] - np.uint32(1)] != key:
        at = (at + np.uint64(1)) & np.uint64(len(slots) - 1)
    return at


@kernel(allocates=True)
def _are_distinct(keys: Keys, multiplier: int, bits: int) -> bool:
    slots = np.zeros(1 << bits, np.uint32)
    for row in range(len(keys)):
        at = _find(slots, keys, keys[row], multiplier, bits)
        if slots[at] or not keys[row]:
            return False
        slots[at] = row + 1
    return True


@kernel(allocates=True)
def _fill_rows(keys: Keys, wanted: Keys, multiplier: int, bits: int, rows: Rows) -> None:
    slots = np.zeros(1 << bits, np.uint32)
    for row in range(len(keys)):
        slots[_find(slots, keys, keys[row], multiplier, bits)] = row + 1
    for i in range(len(wanted)):
        rows[i] = np.int64(slots[_find(slots, keys, wanted[i], multiplier, bits)]) - 1
