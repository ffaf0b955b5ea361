"""The default settings' three kernels behind one call.

Crossing between Python and compiled code costs about as much as the arithmetic of a message.
These are the kernels that every other path calls one by one, so the result is the same to the bit.
"""

import numpy as np

from postprior_model.counts.rows import Keys
from postprior_model.counts.table import Words, fill_pairs
from postprior_model.events.base import Floats, fill_ratios
from postprior_model.events.damping import damp
from postprior_model.kernels import kernel


@kernel(allocates=True)
def damped_multinomial(
    words: Words,
    starts: Words,
    keys: Keys,
    alpha: float,
    logs: Floats,
    shifts: Floats,
    by_field: Floats,
) -> None:
    pairs, ratios, none = np.empty((len(keys), 2), np.int64), np.empty(len(keys)), np.empty(0)
    fill_pairs(words, starts, keys, np.bool_(False), pairs)
    fill_ratios(keys, pairs, none, alpha, logs, shifts, 1.0, 1.0, ratios)
    damp(keys, ratios, none, by_field, none)
