"""Complement Naive Bayes with weight normalisation (Rennie, Shih, Teevan and Karger, 2003)."""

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
from postprior_model.events.multinomial import log_denominators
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
        # A lone token can be certain, and then leaves nothing to normalise.
        spam, ham = (norms.mean() / norms).tolist() if norms.min() > 1e-6 else (1.0, 1.0)
        self._alpha = settings.alpha
        self._scales = spam, ham
        self._shifts = ham * denominators[HAM] - spam * denominators[SPAM]

    def log_ratios(self, seen: Seen) -> Floats:
        return smoothed_ratios(seen, self._alpha, self._shifts, *self._scales)

    @staticmethod
    def terms(alpha: float, messages: Messages, seen: Seen) -> Floats:
        return smoothed_logs(seen, alpha)
