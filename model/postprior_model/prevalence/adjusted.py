"""Count what looks like spam, then take out the errors seen on held-out samples.

If a rule marks a share m of spam and f of ham, traffic with a share p of spam has
p m + (1 - p) f marked, which solves for p (Rogan and Gladen, 1978). That holds for any rule, well
calibrated or not, and also for one that marks each message in part.
"""

import math
from collections.abc import Callable

from postprior_model.arrays import Floats
from postprior_model.calibration import Calibration
from postprior_model.histogram import Histogram
from postprior_model.prevalence.proportion import Z_95, Interval, wilson

Rule = Callable[[Floats], Floats]
"""How far to mark each message, from 0 to 1, given its log ratio."""

# Below this gap between the two labels' rates, the division only magnifies noise.
_LEAST_GAP = 0.02


def adjusted_share(
    traffic: Histogram, calibration: Calibration, rule: Rule, z: float = Z_95
) -> Interval | None:
    """The traffic's share of spam, or None if the samples cannot tell.

    The interval is for the luck of the samples alone, at `z` standard errors.
    """
    if not (traffic.total and calibration.spam.total and calibration.ham.total):
        return None
    seen, spam, ham = (
        marked(messages, calibration, rule, z)
        for messages in (traffic, calibration.spam, calibration.ham)
    )
    gap = spam.value - ham.value
    if gap < _LEAST_GAP:
        return None
    share = min(max((seen.value - ham.value) / gap, 0.0), 1.0)
    # The higher either rate really is, the less spam it takes to explain what was marked.
    below = math.hypot(share * spam.above, (1 - share) * ham.above) / gap
    above = math.hypot(share * spam.below, (1 - share) * ham.below) / gap
    return Interval(share, share - below, share + above)


def marked(messages: Histogram, calibration: Calibration, rule: Rule, z: float) -> Interval:
    """The share of at least one message that `rule` marks, at `z` standard errors."""
    evidence, counts = messages.occupied()
    marks, size = rule(calibration.curve.over(evidence)), messages.total
    mean = float(counts @ marks) / size
    variance = float(counts @ (marks - mean) ** 2) / size
    # Partial marks vary less than whole ones, so they are worth more messages. One message's
    # worth of variance is added, for the kind of message that did not happen to be among them.
    return wilson(mean, size * (mean * (1 - mean) + 1 / size) / (variance + 1 / size), z)
