"""Evidence to a log-likelihood ratio, fitted so that no prior hides in it."""

from postprior_model.calibration.fit import default_calibration, fit_calibration
from postprior_model.calibration.fitted import Bin, Calibration
from postprior_model.calibration.schedule import SAMPLE_WINDOW, choose_samples, refit_due

__all__ = [
    "SAMPLE_WINDOW",
    "Bin",
    "Calibration",
    "choose_samples",
    "default_calibration",
    "fit_calibration",
    "refit_due",
]
