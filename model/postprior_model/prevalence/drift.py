"""Traffic that no mix of the known spam and ham explains.

Mail of a new kind has few known tokens, or tokens of both labels, so it lands nearer the boundary
than the samples of either label do. A change in the share of spam cannot do that. Mail that is
more clear-cut than the samples harms no estimate, and is not drift.
"""

import math
from dataclasses import dataclass

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.calibration import Calibration
from postprior_model.histogram import Histogram
from postprior_model.prevalence.adjusted import marked

# Zones around the boundary: how far each reaches toward the labels' medians, and the share of the
# traffic that may lie there unexplained. Live mail is always a little less clear-cut than held-out
# samples, so with enough of it significance alone would warn for ever.
_ZONES = ((0.15, 0.015), (0.25, 0.025), (0.6, 0.08))
_STANDARD_ERRORS = 3.0


@dataclass(frozen=True, slots=True)
class Drift:
    """The share of the traffic near the boundary, against the share that belongs there."""

    observed: float
    expected: float
    undecided: float
    """The unexplained share that lies so near the boundary that it could be of either label."""


def find_drift(traffic: Histogram, calibration: Calibration, share: float) -> Drift | None:
    """The narrowest zone that is clearly fuller than a mix with `share` of spam would leave it."""
    histograms = traffic, calibration.spam, calibration.ham
    if not all(messages.total for messages in histograms):
        return None
    typical_spam = calibration.log_ratio(_median(calibration.spam))
    typical_ham = calibration.log_ratio(_median(calibration.ham))
    undecided = None
    for reach, tolerance in _ZONES:

        def inside(log_ratios: Floats, reach: float = reach) -> Floats:
            zone = (reach * typical_ham < log_ratios) & (log_ratios < reach * typical_spam)
            return zone.astype(np.float64)

        seen, spam, ham = (marked(x, calibration, inside, _STANDARD_ERRORS) for x in histograms)
        expected = share * spam.value + (1 - share) * ham.value
        chance = math.hypot(seen.below, share * spam.above, (1 - share) * ham.above)
        if undecided is None:
            undecided = max(seen.value - expected, 0.0)
        if seen.value - expected > chance + tolerance:
            return Drift(seen.value, expected, undecided)
    return None


def _median(messages: Histogram) -> float:
    evidence, counts = messages.occupied()
    return float(evidence[np.searchsorted(np.cumsum(counts), messages.total / 2)])
