"""The damped evidence: how `combine="fields"` departs from the textbook's plain sum."""

import math

import numpy as np
from numba import njit

from postprior_model.events.base import Floats
from postprior_model.tokens import FIELD_WEIGHTS


def damping(known: Floats) -> Floats:
    """What each field's sum of log ratios is multiplied by, given its number of known tokens.

    The tokens of one field repeat each other, so n of them are worth about √n independent ones.
    A token that counts x times, by term counts or TF-IDF, adds x² to `known`.
    """
    return _damping(known, FIELD_WEIGHTS)


@njit(cache=True)
def _damping(known: Floats, weights: Floats) -> Floats:
    factors = np.empty(len(known))
    for field in range(len(known)):
        factors[field] = weights[field] / math.sqrt(max(known[field], 1.0))
    return factors
