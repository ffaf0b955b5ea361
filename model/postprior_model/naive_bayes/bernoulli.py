"""Bernoulli Naive Bayes (McCallum and Nigam, 1998)."""

import math

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.counts.summary import TOKENS
from postprior_model.counts.token_counts import HAM, SPAM
from postprior_model.naive_bayes.base import EventModel
from postprior_model.naive_bayes.counted import OMITTED, TERMS, CountedTokens, Messages
from postprior_model.naive_bayes.smoothing import smoothed_logs
from postprior_model.settings import Settings


class Bernoulli(EventModel):
    """Every token of the vocabulary is either present or absent, and both are evidence.

    P(token present | label) = (count + α) / (the label's messages + 2α)

    Scoring starts from a message with every token absent, and swaps in those that are present.
    """

    has_terms = True

    def __init__(self, settings: Settings, messages: Messages, totals: Floats) -> None:
        self._alpha = alpha = settings.alpha
        self._messages = messages
        shift = math.log(messages[HAM] + 2 * alpha) - math.log(messages[SPAM] + 2 * alpha)
        self.absent = totals[:, TERMS + SPAM] - totals[:, TERMS + HAM] + shift * totals[:, TOKENS]
        if settings.combine == "fields":
            # Damping divides the sum of n like tokens by about n ** 0.75. What is absent is
            # divided as in a message of the mean length, so that it stays in proportion.
            length = totals[:, :TOKENS].sum() / max(sum(messages), 1)
            self.absent /= (1 + length) ** 0.75

    def log_ratios(self, counted: CountedTokens) -> Floats:
        odds = smoothed_logs(counted, self._alpha) - self.terms(
            self._alpha, self._messages, counted
        )
        known = (counted.pairs[:, SPAM] | counted.pairs[:, HAM]) != 0
        ratios: Floats = (odds[:, SPAM] - odds[:, HAM]) * known
        return ratios

    @staticmethod
    def terms(alpha: float, messages: Messages, counted: CountedTokens) -> Floats:
        return smoothed_logs(_without(messages, counted), alpha)


def _without(messages: Messages, counted: CountedTokens) -> CountedTokens:
    """In how many messages each token is absent."""
    # While a message is being held out, its tokens briefly count one more than the messages.
    return CountedTokens(counted.keys, np.maximum(np.array(messages) - counted.pairs, 0), OMITTED)
