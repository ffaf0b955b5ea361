"""Multinomial Naive Bayes (McCallum and Nigam, 1998)."""

import math

import numpy as np

from postprior_model.counts.rows import HAM, SPAM
from postprior_model.counts.summary import FIELDS, TOKENS
from postprior_model.events.base import EventModel, Floats, Messages, Seen, smoothed_ratios
from postprior_model.kernels import kernel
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

    def log_ratios(self, seen: Seen) -> Floats:
        return smoothed_ratios(seen, self._alpha, self.shifts)


def log_denominators(settings: Settings, messages: Messages, totals: Floats) -> Floats:
    """For spam and for ham, by field: the logarithm of the denominator of P(token | label)."""
    if settings.combine == "sum":
        totals, messages = np.tile(totals.sum(axis=0), (FIELDS, 1)), (0, 0)
    logs = np.empty((2, FIELDS))
    fill_log_denominators(settings.alpha, messages, totals, logs)
    return logs


@kernel()
def fill_log_denominators(alpha: float, messages: Messages, totals: Floats, logs: Floats) -> None:
    for field in range(FIELDS):
        # With an empty vocabulary no token is known, and any finite answer will do.
        smoothing = alpha * max(totals[field, TOKENS], 1.0)
        for label in (SPAM, HAM):
            counts = max(totals[field, label], 0.0)
            logs[label, field] = math.log(counts + smoothing + messages[label])
