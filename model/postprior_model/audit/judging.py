"""Which of the doubtful lessons are suspects.

Forgetting a right label costs most when it is the only example of its kind, which is just when it
looks wrong. So the fewer labels are wrong, the more it takes to suspect one.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.audit.lessons import OTHER, Audited, Remainder
from postprior_model.audit.screening import MIN_LESSONS, SMOOTHED, TOO_FEW, Screening, obstacle
from postprior_model.calibration import default_calibration
from postprior_model.counts import Counts
from postprior_model.message import LABELS, Label
from postprior_model.settings import Settings
from postprior_model.tokens import Tokenizer, Tokens

_JUDGING = Settings()
"""Whatever the model's own settings are, so that one rule serves every model."""

_SUSPECT_LOG_ODDS = -1.2
"""That the label is wrong. It is below 0 since a wrong label does more harm than a missing one."""
_LEAST_LOG_RATIO = 1.0
_GROUP_LOG_ODDS = 3.5
"""How much more it takes to suspect lessons that agree with each other."""
_SPARED_WRONG_LABELS = 0.3
"""How many may be expected to escape for being untypical of the other label."""
_TYPICAL_FROM = 0.9
"""On the way from the median lesson of the own label (0) to that of the other (1)."""
_ROUNDS = 6


class Suspect(NamedTuple):
    identity: bytes
    label: Label
    evidence: float
    """Against the label, from the model without this lesson and the other suspects."""


class Findings(NamedTuple):
    examined: int
    suspects: list[Suspect]
    """The most contradicted first."""
    reason: str | None = None
    """Why no lesson could be judged, if so."""


def find_suspects(
    tokenizer: Tokenizer,
    counts: Counts,
    lessons: Iterable[Audited],
    tokens_of: Callable[[list[bytes]], list[Tokens]],
) -> Findings:
    """Examines `lessons`, which `counts` must hold. `tokens_of` reads a page of them again.

    It unlearns from `counts` as it goes, so give it a copy. Time is linear in the lessons, and
    memory is bounded.
    """
    if min(counts.messages.values()) < MIN_LESSONS:
        return Findings(0, [], TOO_FEW)
    screening = Screening(tokenizer, counts, lessons)
    examined = {label: screening.evidence[label].total for label in LABELS}
    if reason := obstacle(screening.evidence):
        return Findings(sum(examined.values()), [], reason)

    doubtful, sample = screening.doubtful(), screening.sample()
    remainder = Remainder(tokenizer, counts, doubtful | sample, tokens_of)
    # Near-duplicates with one wrong label shield each other, until all of them are left out.
    remainder.leave_out(doubtful)
    smoothed, against = (remainder.against(doubtful | sample, x) for x in (SMOOTHED, _JUDGING))
    slope = _slope(against, sample, min(examined.values()))
    needed = _log_ratios_needed(smoothed, doubtful, sample, examined)
    suspects = {x for x in needed if slope * against[x] >= needed[x] + _GROUP_LOG_ODDS}

    # Each round lifts the suspects' shield from other wrong labels, and clears the right labels
    # that only suspects spoke against.
    for _ in range(_ROUNDS):
        remainder.leave_out(suspects)
        against = remainder.against(needed, _JUDGING)
        before, suspects = suspects, {x for x in needed if slope * against[x] >= needed[x]}
        if suspects == before:
            break
    found = [Suspect(each, doubtful[each], against[each]) for each in suspects & before]
    found.sort(key=lambda each: (-each.evidence, each.identity))
    return Findings(sum(examined.values()), found)


def _slope(against: Mapping[bytes, float], sample: Mapping[bytes, Label], lessons: int) -> float:
    """The log ratio that a unit of evidence is worth. Wrong labels would flatten a fitted one.

    As in Platt's fit here, n lessons of each label give a typical message odds of at least n to 1.
    """
    typical = -sum(float(np.median(_of(label, sample, against))) for label in LABELS) / 2
    return max(default_calibration(_JUDGING).curve.slope, math.log(lessons) / max(typical, 1.0))


def _log_ratios_needed(
    smoothed: Mapping[bytes, float],
    doubtful: Mapping[bytes, Label],
    sample: Mapping[bytes, Label],
    examined: Mapping[Label, int],
) -> dict[bytes, float]:
    """What makes each lesson a suspect, for those that resemble the other label's mail at all.

    By Bayes' rule, with the share of the other label's mail that was mislabelled as the prior.
    """
    needed: dict[bytes, float] = {}
    for label, other in OTHER.items():
        # Mislabelled mail scores as the rest of its true label does: half of it beyond the median.
        if_wrong = -_of(other, sample, smoothed)
        own, middle = np.median(_of(label, sample, smoothed)), np.median(if_wrong)
        wrong = max(2 * int(np.count_nonzero(_of(label, doubtful, smoothed) >= middle)), 1)
        log_ratio = max(_SUSPECT_LOG_ODDS - math.log(wrong / examined[other]), _LEAST_LOG_RATIO)
        least = min(
            np.quantile(if_wrong, _SPARED_WRONG_LABELS / wrong),
            own + _TYPICAL_FROM * (middle - own),
        )
        needed |= {x: log_ratio for x in doubtful if doubtful[x] == label and smoothed[x] >= least}
    return needed


def _of(label: Label, lessons: Mapping[bytes, Label], against: Mapping[bytes, float]) -> Floats:
    return np.array([against[each] for each in lessons if lessons[each] == label])
