"""Estimates of the share of spam in drawn traffic, and how near they came."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from load_tests.prevalence.trials import Trial
from postprior_model import Estimate

TRAFFIC = 1_000
DRAWS = 20
SUMMARY = (
    "Error, points",
    "Adjusted count's",
    "Interval width",
    "Covers own share",
    "Covers source's share",
    "Warned",
)


class Guess(NamedTuple):
    estimate: Estimate
    own_share: float
    source_share: float


def guesses(trials: Sequence[Trial], shares: Sequence[float], size: int = TRAFFIC) -> list[Guess]:
    found = []
    for index, each in enumerate(trials):
        for share in shares:
            rng = np.random.default_rng([index, round(share * 1000)])
            for traffic in (each.traffic(share, size, rng) for _ in range(DRAWS)):
                found.append(Guess(traffic.estimate(), float(traffic.is_spam.mean()), share))
    return found


def summary(found: Sequence[Guess]) -> list[str]:
    counted = [(e.adjusted_count, own) for e, own, _ in found if e.adjusted_count is not None]
    return [
        f"{100 * fmean(abs(e.estimate - own) for e, own, _ in found):.2f}",
        f"{100 * fmean(abs(count - own) for count, own in counted):.2f}" if counted else "",
        f"{100 * fmean(e.high - e.low for e, _, _ in found):.1f}",
        f"{fmean(e.low <= own <= e.high for e, own, _ in found):.1%}",
        f"{fmean(e.low <= source <= e.high for e, _, source in found):.1%}",
        f"{fmean(bool(e.warnings) for e, _, _ in found):.1%}",
    ]
