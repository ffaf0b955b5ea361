"""The default settings' three kernels behind one call.

Crossing between Python and compiled code costs about as much as the arithmetic of a message.
These are the kernels that every other path calls one by one, so the result is the same to the bit.
"""

import inspect
import zlib
from collections.abc import Callable

import numpy as np
from numba import njit

from postprior_model.counts import table
from postprior_model.counts.rows import Keys
from postprior_model.counts.table import Words
from postprior_model.events import base, damping
from postprior_model.events.base import Floats


def _build(stamp: int) -> Callable[..., object]:
    @njit(cache=True)
    def damped_multinomial(
        words: Words,
        starts: Words,
        keys: Keys,
        alpha: float,
        logs: Floats,
        shifts: Floats,
        by_field: Floats,
    ) -> int:
        pairs, ratios = np.empty((len(keys), 2), np.int64), np.empty(len(keys))
        none = ratios[:0]
        table.fill_pairs(words, starts, keys, np.bool_(False), pairs)
        base.fill_ratios(keys, pairs, none, alpha, logs, shifts, 1.0, 1.0, ratios)
        damping.damp(keys, ratios, none, by_field, none)
        return stamp

    return damped_multinomial


# Numba's cache notices a change to this file or to the closure, but not to the kernels it calls.
damped_multinomial = _build(
    zlib.crc32("".join(map(inspect.getsource, (table, base, damping))).encode())
)
