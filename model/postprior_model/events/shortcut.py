"""The default settings' kernels behind one call.

Crossing between Python and compiled code costs about as much as the arithmetic of a message.
These are the kernels that every other path calls one by one, so the result is the same to the bit.
"""

import numpy as np

from postprior_model.counts.rows import HAM, SPAM, Keys
from postprior_model.counts.summary import FIELDS, TOKENS
from postprior_model.counts.table import Words, fill_pairs
from postprior_model.events.base import KEY_FIELD, Floats, Messages, fill_ratios
from postprior_model.events.damping import damp
from postprior_model.events.multinomial import fill_log_denominators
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


@kernel(allocates=True)
def held_out_multinomial(
    words: Words,
    starts: Words,
    keys: Keys,
    column: int,
    messages: Messages,
    totals: Floats,
    alpha: float,
    logs: Floats,
    by_field: Floats,
) -> None:
    """The same with one less of each key in `column`, which also comes out of `totals`.

    A key that has no count there makes the result NaN.
    """
    pairs, ratios, none = np.empty((len(keys), 2), np.int64), np.empty(len(keys)), np.empty(0)
    fill_pairs(words, starts, keys, np.bool_(False), pairs)
    for i in range(len(keys)):
        if pairs[i, column] == 0:
            by_field[0] = np.nan
            return
        pairs[i, column] -= 1
        totals[keys[i] & KEY_FIELD, column] -= 1
        totals[keys[i] & KEY_FIELD, TOKENS] -= (pairs[i, SPAM] | pairs[i, HAM]) == 0
    denominators, shifts = np.empty((2, FIELDS)), np.empty(FIELDS)
    fill_log_denominators(alpha, messages, totals, denominators)
    for field in range(FIELDS):
        shifts[field] = denominators[HAM, field] - denominators[SPAM, field]
    fill_ratios(keys, pairs, none, alpha, logs, shifts, 1.0, 1.0, ratios)
    damp(keys, ratios, none, by_field, none)
