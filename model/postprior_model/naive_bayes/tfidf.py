"""TF-IDF weighting: the fewer messages hold a token, the more each occurrence of it counts."""

import math

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.counts.token_counts import HAM, SPAM, Pairs
from postprior_model.kernels import kernel


@kernel(allocates=True)
def inverse_frequencies(pairs: Pairs, messages: int) -> Floats:
    """log(messages / messages that hold the token), and 0 for an unknown token."""
    weights = np.zeros(len(pairs))
    for i in range(len(pairs)):
        holders = pairs[i, SPAM] + pairs[i, HAM]
        if 0 < holders < messages:
            weights[i] = math.log(messages / holders)
    return weights
