"""Turns evidence into a log-likelihood ratio, which does not depend on the share of spam."""

from postprior_model.calibration.fit import default_calibration, fit_calibration
from postprior_model.calibration.fitted import Bin, Calibration
from postprior_model.calibration.refitting import SAMPLE_WINDOW, choose_samples, refit, refit_due

__all__ = [
    "SAMPLE_WINDOW",
    "Bin",
    "Calibration",
    "choose_samples",
    "default_calibration",
    "fit_calibration",
    "refit",
    "refit_due",
]
