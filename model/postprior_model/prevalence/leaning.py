"""An estimate from little traffic, drawn toward the share of spam that is usual elsewhere."""

from dataclasses import replace

from postprior_model.prevalence.estimate import Estimate

_USUAL_DIFFERENCE = 0.1
"""The standard deviation that is assumed between one stream's share of spam and the general one."""
_INTERVAL_IN_STANDARD_ERRORS = 2 * 1.96


def _own_weight(estimate: Estimate) -> float:
    """τ² / (τ² + σ²): the weight of a measurement with standard error σ, against a prior belief
    with standard deviation τ. It is 0 without messages, and nears 1 as the interval closes.

    An error in the calibration is left out of σ, since the general estimate shares it.
    """
    if not estimate.sample_size:
        return 0.0
    error = estimate.sampling_width / _INTERVAL_IN_STANDARD_ERRORS
    return _USUAL_DIFFERENCE**2 / (_USUAL_DIFFERENCE**2 + error**2)


def leaning_on(estimate: Estimate, general: float) -> Estimate:
    """The weighted mean of the two. The interval stays, widened to hold it if need be."""
    share = general + _own_weight(estimate) * (estimate.estimate - general)
    return replace(
        estimate, estimate=share, low=min(estimate.low, share), high=max(estimate.high, share)
    )
