"""What self-learning remembers of its lessons and of people's reports, and what it then allows."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from postprior_model.message import LABELS, Label
from postprior_model.model import Model
from postprior_model.resemblance import Sketches, pairs_of, sharing_a_passage, shortened, sketch_of
from postprior_model.self_learning.confidence import confident_label, is_mixed
from postprior_model.settings import SELF_LEARN_PER_DAY
from postprior_model.tokens import Tokens

KEEP_DAYS = 30
"""Then a lesson is to be unlearned, so that a mistake which nobody reports does not stay."""
PAUSE_DAYS = 7
MAX_REPORTS = 1000
"""The newest, which are compared with lessons."""

_DAY_SECONDS = 86_400
_PERIODS_A_DAY = 4
_CAMPAIGN_LESSONS = 5
# The most of the lessons that one label takes. Obvious mail teaches little, so it gets less room.
# A label that has more of people's lessons may have as much of these, up to the last share.
_OBVIOUS_SHARE, _LABEL_SHARE, _MOST_LABEL_SHARE = 0.6, 0.75, 0.9
_OBVIOUS_LOG_RATIO = 10.0
_HEAD_START = 50
_TOLERATED_CONTRADICTIONS, _TOLERATED_SHARE = 5, 0.02
_CONTRADICTIONS_OF_USER = 3
_OTHER: dict[Label, Label] = {"spam": "ham", "ham": "spam"}


class Limits(NamedTuple):
    per_day: int = SELF_LEARN_PER_DAY
    max_messages: int = 0
    """Of a label, people's lessons included. 0 is no limit."""


class _Lesson(NamedTuple):
    label: Label
    at: float
    is_counted: bool
    pairs: NDArray[np.uint32]


class SelfLearner:
    """Decides, and learns nothing: tell it of each lesson and report. Times are in seconds.

    All that it holds follows from what it is told, so it can be rebuilt from a ledger.
    """

    def __init__(self) -> None:
        self.counted: Counter[Label] = Counter()
        """How many of the model's lessons rest on self-learning alone."""
        self._expected: Counter[Label] = Counter()
        """Those of them that `choose_all` has just chosen, and the model does not count yet."""
        self._lessons: dict[bytes, _Lesson] = {}
        self._times: dict[Label, list[float]] = {label: [] for label in LABELS}
        self._reports: dict[bytes, Label] = {}
        self._lesson_sketches, self._report_sketches = Sketches(), Sketches()
        self._contradicted: dict[bytes, tuple[bytes, str | None]] = {}
        """By report: the lesson that it contradicts, and the user if it is a held vote."""
        self._disputed: set[bytes] = set()
        self._unsearched: dict[bytes, Tokens] = {}

    def choose(self, model: Model, tokens: Tokens, now: float, limits: Limits) -> Label | None:
        """The label under which to learn a message that the model has not learned, if any."""
        score = model.score(tokens)
        label = confident_label(model, tokens, score.evidence)
        if label is None or label != score.verdict:
            return None
        is_obvious = abs(model.calibration.log_ratio(score.evidence)) > _OBVIOUS_LOG_RATIO
        if not self.has_room(model, label, now, limits, is_obvious) or self.is_paused(now):
            return None
        sketch = sketch_of(tokens)
        if (
            len(self._lesson_sketches.near(sketch)) >= _CAMPAIGN_LESSONS
            or any(self._reports[x] != label for x in self._report_sketches.near(sketch))
            or is_mixed(model, tokens, score, label)
        ):
            return None
        return label

    def choose_all(
        self, model: Model, messages: Mapping[bytes, Tokens], now: float, limits: Limits
    ) -> dict[bytes, Label]:
        """`choose` for each in turn, within the bounds as if the earlier ones had been learned."""
        chosen: dict[bytes, Label] = {}
        try:
            for identity, tokens in messages.items():
                if label := self.choose(model, tokens, now, limits):
                    chosen[identity] = label
                    self.note_lesson(identity, tokens, label, now)
                    self._expected[label] += 1
        finally:
            self._expected.clear()
            for identity in chosen:
                self.drop_lesson(identity)
        return chosen

    def has_room(
        self, model: Model, label: Label, now: float, limits: Limits, is_obvious: bool = False
    ) -> bool:
        """Whether the bounds and the balance allow another lesson of this label."""
        other = _OTHER[label]
        taught = {x: model.counts.messages[x] - self.counted[x] + self._expected[x] for x in LABELS}
        is_full = 0 < limits.max_messages <= taught[label] + self.counted[label]
        if is_full or min(taught.values()) < model.settings.min_messages:
            return False
        share = _OBVIOUS_SHARE if is_obvious else _LABEL_SHARE
        share = min(max(share, taught[label] / sum(taught.values())), _MOST_LABEL_SHARE)
        # By parts of the day, or a busy host would learn from the same hour's mail every day.
        allowed, start = limits.per_day // _PERIODS_A_DAY, now - _DAY_SECONDS / _PERIODS_A_DAY
        own, others = self._since(label, start), self._since(other, start)
        lead = self.counted[label] - self.counted[other] * share / (1 - share)
        return own + others < allowed and own < share * allowed and lead < _HEAD_START

    def _since(self, label: Label, start: float) -> int:
        return len(self._times[label]) - bisect_left(self._times[label], start)

    def contradictions(self, now: float) -> list[float]:
        """When each recent lesson that a report contradicts was learned, newest first."""
        times: dict[bytes, float] = {}
        by_user: Counter[str | None] = Counter()
        for identity, user in self._contradicted.values():
            lesson = self._lessons.get(identity)
            if lesson and identity not in times and lesson.at > now - PAUSE_DAYS * _DAY_SECONDS:
                by_user[user] += 1
                if user is None or by_user[user] <= _CONTRADICTIONS_OF_USER:
                    times[identity] = lesson.at
        return sorted(times.values(), reverse=True)

    def is_paused(self, now: float) -> bool:
        """Whether reports contradict too many of the lessons since any one time (Page, 1954).

        A good week thus cannot hide a bad hour.
        """
        return any(
            count - _TOLERATED_CONTRADICTIONS
            > _TOLERATED_SHARE * sum(self._since(label, at) for label in LABELS)
            for count, at in enumerate(self.contradictions(now), 1)
        )

    def disputed(self, model: Model) -> list[bytes]:
        """The lessons to unlearn, since a report gave their campaign the other label.

        The reports would otherwise have to outweigh them. `model` must count what was noted.
        """
        while self._unsearched:
            identity, tokens = self._unsearched.popitem()
            label, pairs = _OTHER[self._reports[identity]], pairs_of(tokens.keys)
            lessons = {
                key: each.pairs
                for key, each in self._lessons.items()
                if each.label == label and each.is_counted
            }
            counts, identities = model.counts.look_up(pairs)[:, LABELS.index(label)], [*lessons]
            places = sharing_a_passage(pairs, counts, [*lessons.values()])
            self._disputed.update(identities[place] for place in places)
        known = self._disputed & self._lessons.keys() if self._disputed else ()
        self._disputed = {identity for identity in known if self._lessons[identity].is_counted}
        return sorted(self._disputed)

    def note_lesson(
        self, identity: bytes, tokens: Tokens, label: Label, at: float, *, is_counted: bool = True
    ) -> None:
        """It is not counted once it has been withdrawn, or a person has labelled its message."""
        self.drop_lesson(identity)
        self._lessons[identity] = _Lesson(label, at, is_counted, shortened(pairs_of(tokens.keys)))
        self._lesson_sketches.add(identity, sketch_of(tokens))
        insort(self._times[label], at)
        self.counted[label] += is_counted

    def drop_lesson(self, identity: bytes) -> None:
        if lesson := self._lessons.pop(identity, None):
            times = self._times[lesson.label]
            del times[bisect_left(times, lesson.at)]
            self._lesson_sketches.discard(identity)
            self.counted[lesson.label] -= lesson.is_counted

    def note_report(
        self,
        identity: bytes,
        tokens: Tokens,
        label: Label,
        *,
        held_for: str | None = None,
        is_new: bool = True,
    ) -> None:
        """A person's correction. `held_for` is the user, if it is a vote that does not count.

        Only a new one is searched for shared passages, which takes a pass over all lessons.
        """
        self.drop_report(identity)
        sketch, lessons = sketch_of(tokens), self._lessons
        against = [x for x in self._lesson_sketches.near(sketch) if lessons[x].label != label]
        self._disputed.update(against)
        if against:
            # Many reports on the unlearned copies of one campaign are one contradiction.
            newest = max(against, key=lambda each: (each == identity, lessons[each].at, each))
            self._contradicted[identity] = newest, held_for
        if is_new and held_for is None:
            self._unsearched[identity] = tokens
        self._reports[identity] = label
        self._report_sketches.add(identity, sketch)
        if len(self._reports) > MAX_REPORTS:
            self._drop_sketch(next(iter(self._reports)))
            self._contradicted = {k: v for k, v in self._contradicted.items() if v[0] in lessons}

    def drop_report(self, identity: bytes) -> None:
        self._contradicted.pop(identity, None)
        self._drop_sketch(identity)

    def _drop_sketch(self, identity: bytes) -> None:
        self._reports.pop(identity, None)
        self._unsearched.pop(identity, None)
        self._report_sketches.discard(identity)
