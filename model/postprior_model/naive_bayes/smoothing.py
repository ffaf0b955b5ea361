"""Add-α smoothing: the logarithms from which every event model computes its ratios."""

import math
from functools import lru_cache

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.counts.summary import FIELDS, TOKENS
from postprior_model.counts.token_counts import HAM, SPAM, Keys, Pairs
from postprior_model.kernels import kernel, step
from postprior_model.naive_bayes.counted import KEY_FIELD, CountedTokens, Messages

_TABLED_COUNTS = 4096


def smoothed_logs(counted: CountedTokens, alpha: float) -> Floats:
    """log(weight × count + α) for each token and label."""
    logs = np.empty(counted.pairs.shape)
    _smoothed_logs(counted.pairs, counted.weights, alpha, log_table(alpha), logs)
    return logs


def smoothed_ratios(
    counted: CountedTokens,
    alpha: float,
    shifts: Floats,
    spam_scale: float = 1.0,
    ham_scale: float = 1.0,
) -> Floats:
    """For each known token: its scaled smoothed log in spam, less ham's, plus its field's shift."""
    ratios = np.empty(len(counted.keys))
    fill_ratios(*counted, alpha, log_table(alpha), shifts, spam_scale, ham_scale, ratios)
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


@kernel()
def fill_log_denominators(alpha: float, messages: Messages, totals: Floats, logs: Floats) -> None:
    for field in range(FIELDS):
        # With an empty vocabulary no token is known, and any finite answer will do.
        smoothing = alpha * max(totals[field, TOKENS], 1.0)
        for label in (SPAM, HAM):
            counts = max(totals[field, label], 0.0)
            logs[label, field] = math.log(counts + smoothing + messages[label])
