"""The interface of a Naive Bayes event model."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.naive_bayes.counted import CountedTokens, Messages
from postprior_model.settings import Settings


class EventModel(ABC):
    """A distribution of tokens for each label, fitted to the totals of a vocabulary."""

    has_terms: ClassVar[bool] = False

    absent: Floats | None = None
    """By field, the log-likelihood ratio of a message without tokens, if that is not zero."""

    @abstractmethod
    def __init__(self, settings: Settings, messages: Messages, totals: Floats) -> None: ...

    @abstractmethod
    def log_ratios(self, counted: CountedTokens) -> Floats:
        """What one occurrence of each token adds to log P(spam) - log P(ham); 0 if unknown."""

    @staticmethod
    def terms(alpha: float, messages: Messages, counted: CountedTokens) -> Floats:
        """Two numbers for each token, whose sums over the vocabulary the model needs."""
        return np.zeros(counted.pairs.shape)
