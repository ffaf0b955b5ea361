"""The share of spam that makes the traffic most likely.

With each message's likelihood ratio r known, the log-likelihood of a share p is the sum of
log(p r + 1 - p). Its maximum is the fixed point of the EM rule of Saerens, Latinne and
Decaestecker (2002). The function is concave, so bisection finds that point in a fixed number of
steps, where EM crawls near 0 and 1.
"""

from collections.abc import Callable

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.calibration.odds import expit
from postprior_model.prevalence.proportion import Z_95, Interval, wilson


def most_likely_share(log_ratios: Floats, counts: Floats) -> Interval:
    """The maximum, with the 95% likelihood-ratio interval (Wilks, 1938) for sampling alone."""
    # Dividing each term by r + 1 moves no maximum, and keeps huge ratios finite.
    spam, ham = expit(log_ratios), expit(-log_ratios)

    def mixed(share: float) -> Floats:
        return share * spam + (1 - share) * ham

    def likelihood(share: float) -> float:
        return float(counts @ np.log(mixed(share)))

    best = _boundary(lambda share: float(counts @ ((spam - ham) / mixed(share))) > 0, 0.0, 1.0)
    cut = likelihood(best) - Z_95**2 / 2
    low = _boundary(lambda share: likelihood(share) < cut, 0.0, best)
    high = _boundary(lambda share: likelihood(share) >= cut, best, 1.0)
    # That interval is too short when a label has few messages or none. It cannot be better than
    # one from counting the true labels.
    counted = wilson(best, float(counts.sum()))
    return Interval(best, min(low, counted.low), max(high, counted.high))


def _boundary(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Where `holds` turns false, to 1e-12. It is never asked at 0 or 1."""
    while high - low > 1e-12:
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return (low + high) / 2
