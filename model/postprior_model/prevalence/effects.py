"""What a prior would do to recent traffic, before anyone applies it."""

from dataclasses import dataclass

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.calibration import Calibration
from postprior_model.calibration.odds import expit, logit
from postprior_model.histogram import EDGES, Histogram
from postprior_model.settings import Settings

_BAR_EDGES = np.arange(-20.0, 21.0)


@dataclass(frozen=True, slots=True)
class Outcome:
    """The verdicts that the traffic gets under one prior, and the errors to expect in them."""

    prior: float
    spam: int
    unsure: int
    ham: int
    false_positives: float
    """Ham with the verdict `spam`."""
    misses: float
    """Spam with the verdict `unsure` or `ham`."""


@dataclass(frozen=True, slots=True)
class Preview:
    """The same traffic under two priors, and how many verdicts differ."""

    current: Outcome
    proposed: Outcome
    changed: int


@dataclass(frozen=True, slots=True)
class Bar:
    """How many messages had a log-likelihood ratio from `low` up to `high`."""

    low: float
    high: float
    count: int


def preview(
    traffic: Histogram,
    calibration: Calibration,
    settings: Settings,
    *,
    current: float,
    proposed: float,
    share: float,
) -> Preview:
    """Compare two priors on traffic whose true share of spam is taken to be `share`.

    Each message is spam with the probability that `share` gives it, whichever prior decides its
    verdict. A bin that a threshold cuts is divided in proportion.
    """
    if not (0 < current < 1 and 0 < proposed < 1 and 0 <= share <= 1):
        raise ValueError("a prior must lie between 0 and 1")
    evidence, counts = traffic.occupied()
    odds = calibration.curve.over(evidence) + logit(min(max(share, 1e-12), 1 - 1e-12))
    spam, ham = counts * expit(odds), counts * expit(-odds)

    def outcome(prior: float) -> Outcome:
        thresholds = np.array([logit(settings.ham_threshold), logit(settings.spam_threshold)])
        passed, held = _parts_below(traffic, calibration, thresholds - logit(prior))
        below_ham, below_spam = round(passed @ counts), round(held @ counts)
        return Outcome(
            prior=prior,
            spam=traffic.total - below_spam,
            unsure=below_spam - below_ham,
            ham=below_ham,
            false_positives=float((1 - held) @ ham),
            misses=float(held @ spam),
        )

    before, after = outcome(current), outcome(proposed)
    # A prior keeps the messages in order, so each verdict is a run of ranks under either prior.
    same = (
        min(before.ham, after.ham)
        + max(traffic.total - max(before.spam, after.spam) - max(before.ham, after.ham), 0)
        + min(before.spam, after.spam)
    )
    return Preview(before, after, traffic.total - same)


def distribution(traffic: Histogram, calibration: Calibration) -> list[Bar]:
    """The traffic in 40 bars by log ratio, from -20 to 20. The outer two hold all beyond."""
    _, counts = traffic.occupied()
    below = np.rint(_parts_below(traffic, calibration, _BAR_EDGES[1:-1]) @ counts)
    heights = np.diff(below, prepend=0, append=traffic.total)
    return [
        Bar(float(low), float(high), int(height))
        for low, high, height in zip(_BAR_EDGES[:-1], _BAR_EDGES[1:], heights, strict=True)
    ]


def _parts_below(traffic: Histogram, calibration: Calibration, log_ratios: Floats) -> Floats:
    """For each log ratio, the part of each occupied bin that lies below it."""
    bins = np.flatnonzero(traffic.counts)
    low, high = calibration.curve.over(EDGES[bins]), calibration.curve.over(EDGES[bins + 1])
    parts: Floats = np.clip((log_ratios[:, None] - low) / np.maximum(high - low, 1e-12), 0, 1)
    return parts
