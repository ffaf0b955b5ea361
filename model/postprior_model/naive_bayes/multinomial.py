"""Multinomial Naive Bayes (McCallum and Nigam, 1998)."""

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.counts.summary import FIELDS
from postprior_model.naive_bayes.base import EventModel
from postprior_model.naive_bayes.counted import CountedTokens, Messages
from postprior_model.naive_bayes.smoothing import fill_log_denominators, smoothed_ratios
from postprior_model.settings import Settings


class Multinomial(EventModel):
    """A message is a bag of draws from its label's distribution over tokens.

    P(token | label) = (count + α) / (the label's counts + α × vocabulary)

    With `combine="fields"` each field is a bag of its own, and the label's number of messages
    joins the denominator, as if every message ended each field with one more draw.
    """

    def __init__(self, settings: Settings, messages: Messages, totals: Floats) -> None:
        spam, ham = log_denominators(settings, messages, totals)
        self._alpha = settings.alpha
        self.shifts = ham - spam

    def log_ratios(self, counted: CountedTokens) -> Floats:
        return smoothed_ratios(counted, self._alpha, self.shifts)


def log_denominators(settings: Settings, messages: Messages, totals: Floats) -> Floats:
    """For spam and for ham, by field: the logarithm of the denominator of P(token | label)."""
    if settings.combine == "sum":
        totals, messages = np.tile(totals.sum(axis=0), (FIELDS, 1)), (0, 0)
    logs = np.empty((2, FIELDS))
    fill_log_denominators(settings.alpha, messages, totals, logs)
    return logs
