"""Complement Naive Bayes with weight normalisation (Rennie, Shih, Teevan and Karger, 2003)."""

from postprior_model.counts.summary import TOKENS
from postprior_model.events.base import (
    EventModel,
    Floats,
    Messages,
    Seen,
    log_denominators,
    smoothed_logs,
    smoothed_ratios,
)


class Complement(EventModel):
    """Each label is judged by how badly the other one fits, with weights of equal total size.

    With Multinomial's P, and norm(label) the sum of |log P(token | label)| over the vocabulary:

        weight = log P(token | spam) / norm(spam) - log P(token | ham) / norm(ham)

    That shrinks as the vocabulary grows, so it is multiplied by the mean of the two norms. No
    ranking changes, and evidence stays on Multinomial's scale, where a calibration remains good.
    """

    has_terms = True

    def __init__(self, alpha: float, messages: Messages, totals: Floats) -> None:
        spam, ham = log_denominators(alpha, totals)
        vocabulary, spam_logs, ham_logs = totals[:, TOKENS:].sum(axis=0).tolist()
        # A lone token has probability 1 under both labels, and nothing to normalise.
        spam_norm = vocabulary * spam - spam_logs if vocabulary > 1 else 1.0
        ham_norm = vocabulary * ham - ham_logs if vocabulary > 1 else 1.0
        mean_norm = (spam_norm + ham_norm) / 2
        self._alpha = alpha
        self._scales = mean_norm / spam_norm, mean_norm / ham_norm
        self._shift = self._scales[1] * ham - self._scales[0] * spam

    def log_ratios(self, seen: Seen) -> Floats:
        return smoothed_ratios(seen, self._alpha, self._shift, *self._scales)

    @staticmethod
    def terms(alpha: float, messages: Messages, seen: Seen) -> Floats:
        return smoothed_logs(seen, alpha)
