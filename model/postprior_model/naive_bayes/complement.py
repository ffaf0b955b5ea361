"""Complement Naive Bayes with weight normalisation (Rennie, Shih, Teevan and Karger, 2003)."""

from postprior_model.arrays import Floats
from postprior_model.counts.summary import TOKENS
from postprior_model.counts.token_counts import HAM, SPAM
from postprior_model.naive_bayes.base import EventModel
from postprior_model.naive_bayes.counted import TERMS, CountedTokens, Messages
from postprior_model.naive_bayes.multinomial import log_denominators
from postprior_model.naive_bayes.smoothing import smoothed_logs, smoothed_ratios
from postprior_model.settings import Settings


class Complement(EventModel):
    """Each label is judged by how badly the other one fits, with weights of equal total size.

    With Multinomial's P, and norm(label) the sum of |log P(token | label)| over the vocabulary:

        weight = log P(token | spam) / norm(spam) - log P(token | ham) / norm(ham)

    That shrinks as the vocabulary grows, so it is multiplied by the mean of the two norms. No
    ranking changes, and evidence stays on Multinomial's scale, where a calibration remains good.
    """

    has_terms = True

    def __init__(self, settings: Settings, messages: Messages, totals: Floats) -> None:
        denominators = log_denominators(settings, messages, totals)
        norms = (totals[:, TOKENS] * denominators - totals[:, TERMS:].T).sum(axis=1)
        # With one token in the vocabulary its probability can be 1, and the norm 0.
        spam, ham = (norms.mean() / norms).tolist() if norms.min() > 1e-6 else (1.0, 1.0)
        self._alpha = settings.alpha
        self._scales = spam, ham
        self._shifts = ham * denominators[HAM] - spam * denominators[SPAM]

    def log_ratios(self, counted: CountedTokens) -> Floats:
        return smoothed_ratios(counted, self._alpha, self._shifts, *self._scales)

    @staticmethod
    def terms(alpha: float, messages: Messages, counted: CountedTokens) -> Floats:
        return smoothed_logs(counted, alpha)
