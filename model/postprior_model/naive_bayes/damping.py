"""The damped evidence: how `combine="fields"` departs from the textbook's plain sum.

Tokens are not independent: those of one field repeat each other, and so do the fields. With w
a token's log ratio, and sums over the known tokens of a field:

    strength = √Σ|w|
    evidence = Σ over fields of (Σ w·|w| / strength), divided by √(1 + Σ over fields of strength)

So one strong token outweighs many weak ones, and length alone adds little certainty.
"""

import math

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.counts.summary import FIELDS
from postprior_model.counts.token_counts import Keys
from postprior_model.kernels import kernel
from postprior_model.naive_bayes.counted import KEY_FIELD


@kernel(allocates=True)
def damp(
    keys: Keys,
    log_ratios: Floats,
    amounts: Floats,
    by_field: Floats,
    by_token: Floats,
) -> None:
    """Fills in each field's share of the evidence and, unless `by_token` is omitted, each token's.

    `amounts` says how many tokens each key stands for; `OMITTED` is one.
    """
    votes, strengths = np.zeros(FIELDS), np.zeros(FIELDS)
    for i in range(len(keys)):
        weight = abs(log_ratios[i]) * (amounts[i] if len(amounts) else 1.0)
        strengths[keys[i] & KEY_FIELD] += weight
        votes[keys[i] & KEY_FIELD] += weight * log_ratios[i]
        if len(by_token):
            by_token[i] = weight * log_ratios[i]

    total = 1.0
    for field in range(FIELDS):
        strengths[field] = math.sqrt(strengths[field])
        total += strengths[field]
    divisors = strengths
    for field in range(FIELDS):
        divisors[field] = (strengths[field] or 1.0) * math.sqrt(total)
        by_field[field] = votes[field] / divisors[field]
    for i in range(len(by_token)):
        by_token[i] /= divisors[keys[i] & KEY_FIELD]
