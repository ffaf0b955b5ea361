"""Multinomial Naive Bayes (McCallum and Nigam, 1998)."""

from postprior_model.events.base import (
    EventModel,
    Floats,
    Messages,
    Seen,
    log_denominators,
    smoothed_ratios,
)


class Multinomial(EventModel):
    """A message is a bag of draws from its label's distribution over tokens.

    P(token | label) = (count + α) / (the label's counts + α × vocabulary)
    """

    def __init__(self, alpha: float, messages: Messages, totals: Floats) -> None:
        spam, ham = log_denominators(alpha, totals)
        self._alpha = alpha
        self._shift = ham - spam

    def log_ratios(self, seen: Seen) -> Floats:
        return smoothed_ratios(seen, self._alpha, self._shift)
