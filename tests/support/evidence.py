"""Made-up evidence and texts whose true log-likelihood ratios are known, or easy to bound."""

import numpy as np

from postprior_model.calibration import fit_calibration
from postprior_model.histogram import Histogram
from postprior_model.settings import Settings

# Spam is N(MEAN, SPREAD) and ham N(-MEAN, SPREAD): about 0.6% of each is on the wrong side.
MEAN, SPREAD = 50.0, 20.0
TRUE_SLOPE = 2 * MEAN / SPREAD**2


def draw(rng, spam, ham, mean=MEAN, spread=SPREAD):
    is_spam = np.arange(spam + ham) < spam
    return rng.normal(np.where(is_spam, mean, -mean), spread), is_spam


def calibrated(rng, spam=2000, ham=2000, method="platt", **shape):
    return fit_calibration(*draw(rng, spam, ham, **shape), Settings(calibration=method))


def traffic(rng, share, size, **shape):
    spam = round(share * size)
    return Histogram.of(draw(rng, spam, size - spam, **shape)[0])


def log_loss(log_odds, is_spam):
    return np.logaddexp(0, np.where(is_spam, -log_odds, log_odds)).mean()


_WORDS = np.array([a + b + c + "o" for a in "bdfgklmn" for b in "aeiou" for c in "prstvz"])


def texts(rng, label, count, words=12):
    """Both labels use all 240 words, and each uses its own half three times as often."""
    weights = np.repeat([3, 1] if label == "spam" else [1, 3], len(_WORDS) // 2)
    return [" ".join(row) for row in rng.choice(_WORDS, (count, words), p=weights / weights.sum())]
