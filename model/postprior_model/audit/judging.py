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

_SUSPECT_LOG_ODDS = (-1.2, 0.3)
"""That the label is wrong. The bar is as high in this range as misses few wrong labels."""
_MISSED_SHARE = 0.04
_LEAST_LOG_RATIO = 1.0
_ENOUGH_TO_STAY = 0.25
"""Of the log ratio that the median wrong label gets."""
_GROUP_LOG_ODDS = 3.5
"""How much more it takes to suspect lessons that agree with each other."""
_MISSED_SHARE_OF_GROUPS = 0.15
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


class _Needed(NamedTuple):
    """The log ratios against a lesson that it takes."""

    to_stay: float
    """For a suspect. It is lower, since wrong labels that are not found weaken all evidence."""
    to_join: float
    in_group: float
    """With every doubtful lesson left out, though some of them may rightly support it."""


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
    needed: dict[bytes, _Needed] = {}
    for label, other in OTHER.items():
        wrong, candidates = _candidates(label, smoothed, doubtful, sample)
        if_wrong = -slope * _of(other, sample, against)
        needed |= dict.fromkeys(candidates, _log_ratios_needed(wrong / examined[other], if_wrong))
    suspects = {x for x in needed if slope * against[x] >= needed[x].in_group}

    # Each round lifts the suspects' shield from other wrong labels, and clears the right labels
    # that only suspects spoke against.
    for _ in range(_ROUNDS):
        remainder.leave_out(suspects)
        against = remainder.against(needed, _JUDGING)
        bars = {x: each.to_stay if x in suspects else each.to_join for x, each in needed.items()}
        before, suspects = suspects, {x for x in needed if slope * against[x] >= bars[x]}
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


def _candidates(
    label: Label,
    smoothed: Mapping[bytes, float],
    doubtful: Mapping[bytes, Label],
    sample: Mapping[bytes, Label],
) -> tuple[int, list[bytes]]:
    """How many of the label's lessons are wrong, and those that resemble the other label's mail."""
    # Mislabelled mail scores as the rest of its true label does: half of it beyond the median.
    if_wrong = -_of(OTHER[label], sample, smoothed)
    own, other = np.median(_of(label, sample, smoothed)), np.median(if_wrong)
    wrong = max(2 * int(np.count_nonzero(_of(label, doubtful, smoothed) >= other)), 1)
    typical = own + _TYPICAL_FROM * (other - own)
    least = min(np.quantile(if_wrong, _SPARED_WRONG_LABELS / wrong), typical)
    return wrong, [x for x in doubtful if doubtful[x] == label and smoothed[x] >= least]


def _log_ratios_needed(mislabelled_share: float, if_wrong: Floats) -> _Needed:
    """By Bayes' rule, with the share of the other label's mail that was mislabelled as the prior.

    `if_wrong` holds the log ratios that a sample of that mail would get.
    """
    low, high = (log_odds - math.log(mislabelled_share) for log_odds in _SUSPECT_LOG_ODDS)
    # Those below zero are left out: the sample holds wrong labels of its own.
    findable = if_wrong[if_wrong > 0]
    shares = _MISSED_SHARE, _MISSED_SHARE_OF_GROUPS, 0.5
    alone, in_group, median = np.quantile(findable if len(findable) else low, shares).tolist()
    least = max(low, _LEAST_LOG_RATIO)
    to_join = max(min(alone, high), least)
    return _Needed(
        to_stay=max(min(_ENOUGH_TO_STAY * median, to_join), least),
        to_join=to_join,
        in_group=max(min(in_group, to_join + _GROUP_LOG_ODDS), to_join),
    )


def _of(label: Label, lessons: Mapping[bytes, Label], against: Mapping[bytes, float]) -> Floats:
    return np.array([against[each] for each in lessons if lessons[each] == label])
