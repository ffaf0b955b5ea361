"""A logistic fit of the label on the evidence (Platt, 1999), regularised for mail.

A good filter leaves only a few samples near the boundary, and those few decide a plain fit: with
none its slope is infinite, with a handful it jumps at every refit, and one mislabelled sample in
a hundred cuts it by more than half. So this fit has priors centred on an expected line, and
allows that a share of the labels is wrong.
"""

import math

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.calibration.curve import Curve
from postprior_model.calibration.odds import expit

# Each prior is a Student-t: a precision near its centre, and a reach past which its pull fades.
_SLOPE_PRECISION, _SLOPE_REACH = 60.0, 0.5  # of the slope's logarithm
_OFFSET_PRECISION, _OFFSET_REACH = 8.0, 1.5  # in log-odds
# This many outliers count as the model's own mistakes and lower the slope; more are wrong labels.
_OWN_MISTAKES = 2.0
_MOST_MISLABELLED = 0.15
_ROUNDS = 100


def fit_platt(spam: Floats, ham: Floats, expected_slope: float) -> Curve:
    """The rising line that best fits the samples, with the labels weighted equally.

    The evidence must not be all the same. With many samples that overlap, the result is that of
    plain logistic regression.
    """
    # Each label gets the weight of this many samples, the harmonic mean of the two numbers.
    size = 2 / (1 / len(spam) + 1 / len(ham))
    weight = np.repeat([size / len(spam), size / len(ham)], [len(spam), len(ham)])
    sign = np.repeat([1.0, -1.0], [len(spam), len(ham)])
    evidence = np.concatenate([spam, ham])

    middle = float(np.median(spam) + np.median(ham)) / 2
    scale = float(np.median(np.abs(spam - middle)) + np.median(np.abs(ham - middle))) / 2
    scale = scale or float(np.abs(evidence - middle).mean())
    # Whatever the scale of the evidence, n samples a label give a typical message odds between
    # n and n^3 to 1. Near-duplicates inflate held-out evidence; this keeps it out of the odds.
    least = math.log(size + 1) / scale
    expected_slope = min(max(expected_slope, least), 3 * least)
    # No evidence should mean even odds, unless zero does not even lie between the labels.
    trust_in_zero = max(1 - (middle / scale) ** 2, 0.0)
    offset_precision = min(_OFFSET_PRECISION, size / 5) * trust_in_zero
    slope_precision = min(_SLOPE_PRECISION, size / 2)

    # Fisher scoring on (log slope, log ratio at the middle), with an EM step for the mislabelled.
    centred = evidence - middle
    slope, level, mislabelled = expected_slope, 0.0, 0.01
    for _ in range(_ROUNDS):
        right = expit(sign * (slope * centred + level))
        # The chance that a label was given at random. Half of such labels are wrong.
        suspect = mislabelled / (mislabelled + (1 - 2 * mislabelled) * right + 1e-300)
        believed = weight * (1 - suspect)
        outliers = max(weight @ suspect - _OWN_MISTAKES, 0.0)
        mislabelled = min(outliers / 2 / (2 * size + 50), _MOST_MISLABELLED)

        design = np.stack([slope * centred, np.ones(len(centred))])
        gradient = design @ (believed * sign * (1 - right))
        information = (design * (believed * right * (1 - right))) @ design.T
        for distance, direction, precision, reach in (
            (math.log(slope / expected_slope), (1.0, 0.0), slope_precision, _SLOPE_REACH),
            (level - slope * middle, (-slope * middle, 1.0), offset_precision, _OFFSET_REACH),
            # Places the boundary when nothing else does: separable, and far from zero.
            (level, (0.0, 1.0), 0.01, math.inf),
        ):
            pull = precision / (1 + (distance / reach) ** 2)
            gradient -= pull * distance * np.array(direction)
            information += pull * np.outer(direction, direction)

        step = np.linalg.solve(information, gradient)
        step /= max(1.0, 2 * abs(step[0]), abs(step[1]))
        slope, level = max(slope * math.exp(step[0]), least * 1e-4), level + float(step[1])
        if np.abs(step).max() < 1e-6:
            break
    return Curve.line(slope, level - slope * middle)
