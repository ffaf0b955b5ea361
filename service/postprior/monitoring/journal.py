"""What Prometheus is shown of the journal, and of the filter's mistakes."""

import math
from operator import itemgetter

from postprior.journal.quality import Quality
from postprior.monitoring.shared import SharedCollector
from postprior.monitoring.status import WRITER

_MISTAKES = ("false_positive", "false_negative")
_of_writer = itemgetter(WRITER)


class JournalMetrics:
    def __init__(self, shared: SharedCollector) -> None:
        self.stored = shared.counter("journal_entries", "Verdicts written to the journal.")[()]
        self.dropped = shared.counter(
            "journal_dropped", "Verdicts left out of it: the store was down, slow or full."
        )[()]
        self.size = shared.gauge("journal_bytes", "The size of its entries.", _of_writer)[()]
        self._mistakes = shared.gauge(
            "reported_mistakes",
            "The last week's verdicts that a later label contradicts.",
            _of_writer,
            mistake=_MISTAKES,
        )
        self._rates = [
            shared.gauge(name, text, _of_writer, mistake=_MISTAKES)
            for name, text in (
                ("reported_mistake_rate", "Their share of all ham, or spam: a lower bound."),
                ("drawn_mistake_rate", "The same share in the random draw."),
                ("drawn_mistake_rate_low", "Low end of its 95% interval."),
                ("drawn_mistake_rate_high", "High end of its 95% interval."),
            )
        ]

    def show_quality(self, quality: Quality | None) -> None:
        """NaN stands for a value that is not known."""
        for mistake in _MISTAKES:
            values: list[float | None] = [None] * 5
            if quality:
                values[0] = getattr(quality.reported, f"{mistake}s")
                values[1] = getattr(quality.reported, f"{mistake}_rate")
                if drawn := getattr(quality.draw, f"{mistake}_rate"):
                    values[2:] = drawn.value, drawn.low, drawn.high
            for gauge, value in zip([self._mistakes, *self._rates], values, strict=True):
                gauge[mistake,].set(math.nan if value is None else value)
