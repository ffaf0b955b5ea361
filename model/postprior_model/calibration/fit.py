"""Choose the curve that the samples can support."""

import numpy as np
from numpy.typing import NDArray

from postprior_model.calibration.curve import Curve
from postprior_model.calibration.fitted import Calibration
from postprior_model.calibration.odds import Floats
from postprior_model.calibration.platt import fit_platt
from postprior_model.histogram import Histogram
from postprior_model.settings import Settings


def default_calibration(settings: Settings) -> Calibration:
    """What applies before any fit."""
    if settings.calibration == "none":
        return Calibration("none", Curve.line(1.0))
    slope = 0.3 if settings.combine == "fields" else 0.05
    return Calibration("default", Curve.line(slope), warnings=("Too few samples to calibrate.",))


def fit_calibration(
    evidence: Floats, is_spam: NDArray[np.bool_], settings: Settings
) -> Calibration:
    """Fit on held-out evidence."""
    spam, ham = np.sort(evidence[is_spam]), np.sort(evidence[~is_spam])
    held = Histogram.of(spam), Histogram.of(ham)
    default = default_calibration(settings)
    enough = settings.calibration != "none" and min(len(spam), len(ham)) >= 20
    curve = fit_platt(spam, ham) if enough else None
    if curve is None:
        return Calibration(default.method, default.curve, *held, default.warnings)
    return Calibration("platt", curve, *held)
