"""Tokens with their learned counts, and the totals of those counts in each field."""

from typing import NamedTuple

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.counts.summary import FIELDS, TOKENS
from postprior_model.counts.token_counts import HAM, SPAM, Keys, Pairs
from postprior_model.kernels import kernel

Messages = tuple[int, int]
"""The number of spam and of ham messages."""

TERMS = TOKENS + 1
"""Totals have a row for each field. The columns are `SPAM` and `HAM` (the weighted counts),
`TOKENS` (the vocabulary), and from `TERMS` on the model's two `terms`, each summed over tokens."""

KEY_FIELD = np.uint64(FIELDS - 1)
"""Masks a key down to its field."""

OMITTED: Floats = np.empty(0)
"""Stands for an optional array. With `None`, numba would compile each kernel twice."""


class CountedTokens(NamedTuple):
    """Some tokens, and what has been learned of them."""

    keys: Keys
    pairs: Pairs
    """Zeros for a token that is unknown or ignored."""
    weights: Floats
    """What each token's counts are multiplied by; `OMITTED` is 1."""


@kernel(nogil=True)
def add_to_totals(
    keys: Keys,
    pairs: Pairs,
    weights: Floats,
    sizes: Floats,
    terms: Floats,
    totals: Floats,
) -> None:
    """Adds each known token to its field's totals. With `sizes`, a row is that many tokens."""
    for i in range(len(keys)):
        field = keys[i] & KEY_FIELD
        size = np.float64((pairs[i, SPAM] | pairs[i, HAM]) != 0)
        if len(sizes):
            size *= sizes[i]
        weight = weights[i] if len(weights) else 1.0
        totals[field, TOKENS] += size
        for label in range(2):
            totals[field, label] += size * weight * pairs[i, label]
            totals[field, TERMS + label] += size * terms[i, label]


@kernel()
def zero_ignored(pairs: Pairs, min_df: int, stopped: Pairs) -> None:
    """Zeroes the counts of tokens below `min_df`, and of those that have a 1 in `stopped`."""
    for i in range(len(pairs)):
        keep = int(pairs[i, SPAM] + pairs[i, HAM] >= min_df)
        if len(stopped):
            keep *= 1 - stopped[i, SPAM]
        pairs[i, SPAM] *= keep
        pairs[i, HAM] *= keep
