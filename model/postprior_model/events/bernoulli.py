"""Bernoulli Naive Bayes (McCallum and Nigam, 1998)."""

import math

import numpy as np

from postprior_model.counts.rows import HAM, SPAM
from postprior_model.counts.summary import TOKENS
from postprior_model.events.base import (
    TERMS,
    EventModel,
    Floats,
    Messages,
    Seen,
    smoothed_logs,
    smoothed_ratios,
)


class Bernoulli(EventModel):
    """Every token of the vocabulary is a coin, and its absence is evidence too.

    P(token present | label) = (count + α) / (the label's messages + 2α)

    Scoring starts from a message with every token absent, and swaps in those that are present.
    """

    has_terms = True

    def __init__(self, alpha: float, messages: Messages, totals: Floats) -> None:
        self._alpha = alpha
        self._messages = messages
        shift = math.log(messages[HAM] + 2 * alpha) - math.log(messages[SPAM] + 2 * alpha)
        self.absent = totals[:, TERMS + SPAM] - totals[:, TERMS + HAM] + shift * totals[:, TOKENS]

    def log_ratios(self, seen: Seen) -> Floats:
        present = smoothed_ratios(seen, self._alpha, 0.0)
        return present - smoothed_ratios(_without(self._messages, seen), self._alpha, 0.0)

    @staticmethod
    def terms(alpha: float, messages: Messages, seen: Seen) -> Floats:
        return smoothed_logs(_without(messages, seen), alpha)


def _without(messages: Messages, seen: Seen) -> Seen:
    """In how many messages each token is absent."""
    # While a message is being held out, its tokens briefly count one more than the messages.
    return Seen(seen.keys, np.maximum(np.array(messages) - seen.pairs, 0), None)
