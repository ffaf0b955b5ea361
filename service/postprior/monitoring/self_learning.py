"""What the writer shows of self-learning: to Prometheus, and to the scorers for `/v1/model`."""

from collections.abc import Mapping
from operator import itemgetter

from postprior.monitoring.shared import SharedCollector
from postprior.monitoring.status import WRITER
from postprior_model.message import LABELS, Label

_of_writer = itemgetter(WRITER)


class SelfLearningMetrics:
    def __init__(self, shared: SharedCollector) -> None:
        self.paused = shared.gauge(
            "self_learning_paused", "1 while reports contradict it too often.", _of_writer
        )[()]
        self.contradicted = shared.gauge(
            "self_learning_contradicted",
            "The last week's self-learned lessons that a report contradicts.",
            _of_writer,
        )[()]
        self.lessons = shared.gauge(
            "self_learning_lessons",
            "Lessons that rest on self-learning alone, while it is on.",
            _of_writer,
            label=LABELS,
        )

    def show(self, lessons: Mapping[Label, int], contradicted: int, paused: bool) -> None:
        for label in LABELS:
            self.lessons[label,].set(lessons.get(label, 0))
        self.contradicted.set(contradicted)
        self.paused.set(paused)
