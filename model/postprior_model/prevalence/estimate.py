"""The share of spam in unlabelled traffic."""

from dataclasses import dataclass

import numpy as np

from postprior_model.calibration import Calibration
from postprior_model.calibration.odds import expit, logit
from postprior_model.histogram import Histogram


@dataclass(frozen=True, slots=True)
class Caution:
    """A reason not to trust an estimate: a stable code, and what to do about it."""

    code: str
    message: str


@dataclass(frozen=True, slots=True)
class Estimate:
    """The share of spam, strictly between 0 and 1, with its 95% interval."""

    estimate: float
    low: float
    high: float
    adjusted_count: float | None
    sample_size: int
    warnings: tuple[Caution, ...] = ()


def estimate_prevalence(traffic: Histogram, calibration: Calibration) -> Estimate:
    """The share of spam that best explains the traffic's evidence."""
    size = traffic.total
    evidence, counts = traffic.occupied()
    ratios = calibration.curve.over(evidence)
    share = 0.5
    for _ in range(200):
        share = float(counts @ expit(ratios + logit(share)) + 0.5) / (size + 1)
    margin = 2 * float(np.sqrt(share * (1 - share) / (size + 1)))
    warnings = []
    if size < 100:
        warnings.append(Caution("few_messages", "Too few messages."))
    if calibration.method in ("none", "default"):
        warnings.append(Caution("uncalibrated", "The model is not calibrated."))
    low, high = max(share - margin, 0.0), min(share + margin, 1.0)
    return Estimate(share, low, high, None, size, tuple(warnings))
