"""Thresholds that keep held-out ham within a budget."""

import math

import numpy as np

from postprior_model.arrays import Floats

_MOST_DECIMALS = 15


def threshold_for(ham_probability: Floats, budget: float) -> float:
    """A short decimal that new ham of the same kind reaches at most `budget` of the time.

    Of n held-out ham, a new one outscores the k-th highest with chance k / (n + 1) at most, so
    the threshold lies just above the last rank that the budget pays for. With too few for even
    the first rank, it lies above them all. It is below 1 even if that ham's probability is not.
    """
    rank = max(math.floor(budget * (len(ham_probability) + 1)), 1)
    ham = float(np.sort(ham_probability)[-rank])
    # Two significant digits of the distance from 1.
    decimals = min(1 - math.floor(math.log10(max(1 - ham, 1e-15))), _MOST_DECIMALS)
    scale: int = 10**decimals
    steps = math.floor(ham * scale) + 1
    steps += steps / scale <= ham
    if steps >= scale:
        return 1 - 10.0**-_MOST_DECIMALS
    return steps / scale


def ham_needed(budget: float) -> int:
    """How many ham without one false positive show a rate within `budget`, at 95% confidence."""
    return math.ceil(math.log(0.05) / math.log1p(-budget))
