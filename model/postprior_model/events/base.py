"""The interface of an event model, and the smoothed logarithms that all of them are made of."""

import math
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from postprior_model.counts.rows import HAM, SPAM, Keys, Pairs
from postprior_model.counts.summary import FIELDS, TOKENS
from postprior_model.kernels import kernel, step
from postprior_model.settings import Settings

Floats = NDArray[np.float64]
Messages = tuple[int, int]
"""The number of spam and of ham messages."""

TERMS = TOKENS + 1
"""Totals have a row for each field. The columns are `SPAM` and `HAM` (the weighted counts),
`TOKENS` (the vocabulary), and from `TERMS` on the model's two `terms`, each summed over tokens."""

KEY_FIELD = np.uint64(FIELDS - 1)
"""Masks a key down to its field."""

NONE: Floats = np.empty(0)
"""An array left out. Given `None` instead, each kernel would have to be compiled twice."""

_TABLED_COUNTS = 4096


class Seen(NamedTuple):
    """Some tokens, and what has been learned of them."""

    keys: Keys
    pairs: Pairs
    """Zeros for a token that is unknown or ignored."""
    weights: Floats
    """What each token's counts are multiplied by; `NONE` is 1."""


class EventModel(ABC):
    """One story of how a label produces tokens, fitted to the totals of a vocabulary."""

    has_terms: ClassVar[bool] = False

    absent: Floats | None = None
    """By field, the log-likelihood ratio of a message without tokens, if that is not zero."""

    @abstractmethod
    def __init__(self, settings: Settings, messages: Messages, totals: Floats) -> None: ...

    @abstractmethod
    def log_ratios(self, seen: Seen) -> Floats:
        """What one occurrence of each token adds to log P(spam) - log P(ham); 0 if unknown."""

    @staticmethod
    def terms(alpha: float, messages: Messages, seen: Seen) -> Floats:
        """Two numbers for each token, whose sums over the vocabulary the model needs."""
        return np.zeros(seen.pairs.shape)


def smoothed_logs(seen: Seen, alpha: float) -> Floats:
    """log(weight × count + α) for each token and label."""
    logs = np.empty(seen.pairs.shape)
    _smoothed_logs(seen.pairs, seen.weights, alpha, log_table(alpha), logs)
    return logs


def smoothed_ratios(
    seen: Seen, alpha: float, shifts: Floats, spam_scale: float = 1.0, ham_scale: float = 1.0
) -> Floats:
    """For each known token: its scaled smoothed log in spam, less ham's, plus its field's shift."""
    ratios = np.empty(len(seen.keys))
    fill_ratios(*seen, alpha, log_table(alpha), shifts, spam_scale, ham_scale, ratios)
    return ratios


@lru_cache(maxsize=16)
def log_table(alpha: float) -> Floats:
    """Nearly all counts are small, and a look-up costs a tenth of a logarithm."""
    return np.array([math.log(count + alpha) for count in range(_TABLED_COUNTS)])


@step
def _smoothed_log(count: int, weights: Floats, i: int, alpha: float, table: Floats) -> float:
    if len(weights) and count != 0:
        return math.log(weights[i] * count + alpha)
    return table[np.uint64(count)] if count < len(table) else math.log(count + alpha)


@kernel(nogil=True)
def _smoothed_logs(
    pairs: Pairs, weights: Floats, alpha: float, table: Floats, logs: Floats
) -> None:
    for i in range(len(pairs)):
        logs[i, SPAM] = _smoothed_log(pairs[i, SPAM], weights, i, alpha, table)
        logs[i, HAM] = _smoothed_log(pairs[i, HAM], weights, i, alpha, table)


@kernel()
def fill_ratios(
    keys: Keys,
    pairs: Pairs,
    weights: Floats,
    alpha: float,
    table: Floats,
    shifts: Floats,
    spam_scale: float,
    ham_scale: float,
    ratios: Floats,
) -> None:
    for i in range(len(pairs)):
        spam = _smoothed_log(pairs[i, SPAM], weights, i, alpha, table)
        ham = _smoothed_log(pairs[i, HAM], weights, i, alpha, table)
        ratio = spam_scale * spam - ham_scale * ham + shifts[keys[i] & KEY_FIELD]
        ratios[i] = ratio * ((pairs[i, SPAM] | pairs[i, HAM]) != 0)
