"""The kernels of the default settings, fused into one call.

Crossing between Python and compiled code costs about as much as the arithmetic of a message.
These are the kernels that every other path calls one by one, so the result is the same to the bit.
"""

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.counts.hash_table import Words, fill_pairs
from postprior_model.counts.key_sets import Rows
from postprior_model.counts.summary import FIELDS, TOKENS
from postprior_model.counts.token_counts import HAM, SPAM, Keys, Pairs
from postprior_model.kernels import kernel
from postprior_model.kernels.gil import release_gil, retake_gil
from postprior_model.naive_bayes.counted import KEY_FIELD, Messages
from postprior_model.naive_bayes.damping import damp
from postprior_model.naive_bayes.passages import NO_PASSAGE, find_worst_passage
from postprior_model.naive_bayes.smoothing import fill_log_denominators, fill_ratios


@kernel(allocates=True)
def damped_multinomial(
    words: Words,
    starts: Words,
    keys: Keys,
    tail_start: int,
    passages: bool,
    alpha: float,
    logs: Floats,
    shifts: Floats,
    evidence: Floats,
) -> None:
    """Fills in `evidence`: each field's share, and last that of the worst passage."""
    released = release_gil(len(keys))
    pairs, ratios, none = np.empty((len(keys), 2), np.int64), np.empty(len(keys)), np.empty(0)
    fill_pairs(words, starts, keys, np.bool_(False), pairs)
    fill_ratios(keys, pairs, none, alpha, logs, shifts, 1.0, 1.0, ratios)
    damp(keys[:tail_start], ratios, none, evidence, none)
    evidence[FIELDS] = find_worst_passage(keys, ratios, none)[0] if passages else NO_PASSAGE
    retake_gil(released)


@kernel(allocates=True)
def multinomial_shares(
    words: Words,
    starts: Words,
    keys: Keys,
    alpha: float,
    logs: Floats,
    shifts: Floats,
    pairs: Pairs,
    ratios: Floats,
    by_token: Floats,
    by_field: Floats,
) -> None:
    """`damped_multinomial`, with what it finds for each token."""
    none = np.empty(0)
    fill_pairs(words, starts, keys, np.bool_(False), pairs)
    fill_ratios(keys, pairs, none, alpha, logs, shifts, 1.0, 1.0, ratios)
    damp(keys, ratios, none, by_field, by_token)


@kernel(allocates=True)
def held_out_multinomial(
    words: Words,
    starts: Words,
    keys: Keys,
    tail_rows: Rows,
    passages: bool,
    column: int,
    messages: Messages,
    totals: Floats,
    alpha: float,
    logs: Floats,
    evidence: Floats,
) -> None:
    """`damped_multinomial`, after taking each key out of `column` once, and out of `totals`.

    A key that has no count there makes the result NaN. The keys end with the tail, which was never
    counted; `tail_rows` says where each of its keys is among the others, or -1.
    """
    pairs, ratios, none = np.empty((len(keys), 2), np.int64), np.empty(len(keys)), np.empty(0)
    fill_pairs(words, starts, keys, np.bool_(False), pairs)
    tail_start = len(keys) - len(tail_rows)
    for i in range(tail_start):
        if pairs[i, column] == 0:
            evidence[0] = np.nan
            return
        pairs[i, column] -= 1
        totals[keys[i] & KEY_FIELD, column] -= 1
        totals[keys[i] & KEY_FIELD, TOKENS] -= (pairs[i, SPAM] | pairs[i, HAM]) == 0
    for i in range(len(tail_rows)):
        pairs[tail_start + i, column] -= tail_rows[i] >= 0
    denominators, shifts = np.empty((2, FIELDS)), np.empty(FIELDS)
    fill_log_denominators(alpha, messages, totals, denominators)
    for field in range(FIELDS):
        shifts[field] = denominators[HAM, field] - denominators[SPAM, field]
    fill_ratios(keys, pairs, none, alpha, logs, shifts, 1.0, 1.0, ratios)
    damp(keys[:tail_start], ratios, none, evidence, none)
    evidence[FIELDS] = find_worst_passage(keys, ratios, none)[0] if passages else NO_PASSAGE
