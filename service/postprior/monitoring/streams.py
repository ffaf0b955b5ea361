"""Series with a `stream` label. Only so many streams get their own, so their number is bounded."""

import math
from collections.abc import Callable, Iterable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from postprior.monitoring.shared import SharedCollector

MAX_SHOWN_STREAMS = 100
OTHERS = "(others)"

_VERDICTS = ("spam", "unsure", "ham")


class _Slot:
    def __init__(self, shared: SharedCollector) -> None:
        self.verdicts = {verdict: shared.series() for verdict in _VERDICTS}
        self.earlier_verdicts = {verdict: shared.series() for verdict in _VERDICTS}
        """Those that were counted for a stream that had this slot before."""
        self.estimate = shared.series()


class StreamMetrics(Collector):
    """The writer gives each stream a slot in the shared memory, and the scorers look them up."""

    def __init__(self, shared: SharedCollector) -> None:
        self._slots = [_Slot(shared) for _ in range(MAX_SHOWN_STREAMS)]
        self._others = _Slot(shared)
        self._names = shared.text
        self._seen: tuple[int, dict[str, _Slot]] = (0, {})
        self.prior_of: Callable[[str], float] = lambda _: math.nan

    def _by_name(self) -> dict[str, _Slot]:
        if self._seen[0] != (version := self._names.version()):
            named = zip(self._names.read().split("\n"), self._slots, strict=False)
            self._seen = version, {name: slot for name, slot in named if name}
        return self._seen[1]

    def is_shown(self, stream: str) -> bool:
        return stream in self._by_name()

    def count_verdict(self, stream: str, verdict: str) -> None:
        self._by_name().get(stream, self._others).verdicts[verdict].inc()

    def assign_slots(self, streams: Iterable[str]) -> None:
        """For the writer. A stream keeps its slot until it is deleted."""
        old, existing = self._by_name(), dict.fromkeys(streams)
        kept = {id(slot): name for name, slot in old.items() if name in existing}
        waiting = (name for name in existing if name not in old)
        names = []
        for slot in self._slots:
            if id(slot) not in kept:
                slot.estimate.set(math.nan)
                for verdict, series in slot.verdicts.items():
                    slot.earlier_verdicts[verdict].set(series.total())
            names.append(kept.get(id(slot)) or next(waiting, ""))
        self._names.write("\n".join(names))

    def show_estimate(self, stream: str, share: float) -> None:
        self._by_name().get(stream, self._others).estimate.set(share)

    def collect(self) -> Iterator[Metric]:
        verdicts = CounterMetricFamily(
            "postprior_stream_verdicts",
            "Verdicts on a stream's traffic.",
            labels=["stream", "verdict"],
        )
        prior, estimate = (
            GaugeMetricFamily(f"postprior_stream_{name}", text, labels=["stream"])
            for name, text in (
                ("prior", "The share of spam that a stream's verdicts assume."),
                ("prior_estimate", "Share of spam in a stream's recent traffic."),
            )
        )
        for name, slot in (*self._by_name().items(), (OTHERS, self._others)):
            for verdict, series in slot.verdicts.items():
                counted = series.total() - slot.earlier_verdicts[verdict].total()
                verdicts.add_metric([name, verdict], counted)
            shown = slot is not self._others
            prior.add_metric([name], self.prior_of(name) if shown else math.nan)
            estimate.add_metric([name], slot.estimate.total() if shown else math.nan)
        yield from (verdicts, prior, estimate)
