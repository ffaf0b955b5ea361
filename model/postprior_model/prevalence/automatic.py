"""One move of the automatic prior."""

import math

from postprior_model.calibration.odds import logit
from postprior_model.prevalence.estimate import Estimate

# A smaller move changes no probability by more than a point, and would only fill the history.
_SMALLEST_MOVE = 0.04


def automatic_step(
    current: float, estimate: Estimate, *, floor: float, ceiling: float, max_step: float
) -> float | None:
    """The next prior, or None to stay.

    It moves toward the estimate, held between `floor` and `ceiling`, by at most `max_step` in
    log-odds. A prior that starts outside those bounds walks into them at the same pace. It stays
    while the estimate has any warning, and when the move would be too small to matter.
    """
    if not 0 < floor <= ceiling < 1:
        raise ValueError("floor and ceiling must lie between 0 and 1, the floor not above")
    if not 0 < current < 1:
        raise ValueError("the current prior must lie between 0 and 1")
    if not max_step > 0:
        raise ValueError("max_step must be above 0")
    if estimate.warnings:
        return None
    target = min(max(estimate.estimate, floor), ceiling)
    distance = logit(target) - logit(current)
    within = floor <= current <= ceiling and floor < target < ceiling
    if target == current or (within and abs(distance) < _SMALLEST_MOVE):
        return None
    if abs(distance) <= max_step:
        return target
    return 1 / (1 + math.exp(-logit(current) - math.copysign(max_step, distance)))
