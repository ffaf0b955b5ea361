"""Probabilities and log-odds, each from the other."""

import math

import numpy as np

from postprior_model.arrays import Floats


def logit(probability: float) -> float:
    """The log-odds of a probability strictly between 0 and 1."""
    return math.log(probability) - math.log1p(-probability)


def expit(log_odds: Floats) -> Floats:
    """The probabilities, accurate in both tails and without overflow."""
    tail = np.exp(-np.abs(log_odds))
    probability: Floats = np.where(log_odds >= 0, 1.0, tail) / (1 + tail)
    return probability
