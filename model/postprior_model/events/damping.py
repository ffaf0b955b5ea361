"""The damped evidence: how `combine="fields"` departs from the textbook's plain sum."""

import numpy as np

from postprior_model.events.base import Floats
from postprior_model.tokens import FIELD_WEIGHTS


def damping(known: Floats) -> Floats:
    """What each field's sum of log ratios is multiplied by, given its number of known tokens.

    The tokens of one field repeat each other, so n of them are worth about √n independent ones.
    A token that counts x times, by term counts or TF-IDF, adds x² to `known`.
    """
    factors: Floats = FIELD_WEIGHTS / np.sqrt(np.maximum(known, 1.0))
    return factors
