"""What a replica shows Prometheus of its state. Read from memory, so a scrape never waits."""

import math
import time
from collections.abc import Callable, Iterable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from postprior.errors import StoreEmptied, StoreUnavailable
from postprior.filter import Filter
from postprior.filter.upkeep import Upkeep
from postprior.replica.view import ModelView
from postprior.service.lanes import Lanes
from postprior_model.message import LABELS

_RISKS = ("eviction", "persistence")
_WARNINGS = ("few_messages", "uncalibrated", "stale_calibration", "methods_disagree", "drift")

_Readings = tuple[tuple[str, str, Callable[[ModelView], float | None]], ...]
_MODEL: _Readings = (
    ("tokens", "Distinct tokens.", lambda view: view.counts.tokens),
    ("table_bytes", "Memory held by the counts.", lambda view: view.counts.nbytes),
    ("model_version", "The version in force.", lambda view: view.progress.version),
    ("abstaining", "1 while too little is learned for verdicts.", lambda v: bool(v.model.missing)),
    ("prior", "The share of spam that verdicts assume.", lambda view: view.model.prior),
)
_AGES: _Readings = (
    ("feedback_age_seconds", "Time since any replica got labels.", lambda v: v.progress.fed_at),
    (
        "calibration_age_seconds",
        "Time since the last fit.",
        lambda v: v.state.scoring.fit.fitted_at,
    ),
    (
        "calibration_sample_age_seconds",
        "Age of the newest sample in the last fit.",
        lambda view: view.state.scoring.fit.newest_sample,
    ),
)


def _gauge(name: str, text: str, value: float | None) -> Metric:
    """NaN stands for a value that is not known."""
    return GaugeMetricFamily(f"postprior_{name}", text, math.nan if value is None else value)


def _gauges(name: str, text: str, label: str, values: Iterable[tuple[str, float]]) -> Metric:
    family = GaugeMetricFamily(f"postprior_{name}", text, labels=[label])
    for key, value in values:
        family.add_metric([key], value)
    return family


class Gauges(Collector):
    def __init__(self, spam_filter: Filter, upkeep: Upkeep, workers: Lanes) -> None:
        self._filter, self._upkeep, self._workers = spam_filter, upkeep, workers

    def collect(self) -> Iterator[Metric]:
        yield from self._of_replica()
        yield from self._of_model()
        yield from self._of_estimate()

    def _of_replica(self) -> Iterator[Metric]:
        ready, replica, fault = self._filter.ready, self._filter.replica, self._upkeep.fault
        behind = replica.head.number - replica.view.progress.position.number if ready else 0
        yield _gauge("ready", "1 once the model is loaded and warm.", ready)
        up = ready and not isinstance(fault, StoreUnavailable)
        yield _gauge("store_up", "1 while the store answers.", up)
        emptied = isinstance(fault, StoreEmptied)
        yield _gauge("store_emptied", "1 while the store has lost the model being served.", emptied)
        risks = [(name, name in self._upkeep.risks) for name in _RISKS]
        yield _gauges("store_risk", "1 for a Redis setting that can lose data.", "setting", risks)
        yield _gauge("replica_lag_entries", "Log entries seen but not applied.", max(behind, 0))
        lag = time.monotonic() - replica.synced_monotonic
        yield _gauge("replica_lag_seconds", "Time since the replica was last up to date.", lag)
        yield CounterMetricFamily(
            "postprior_reloads",
            "Reloads after a gap, failover, repair or restore.",
            replica.reloads,
        )
        yield _gauges(
            "queue_length", "Jobs waiting or running.", "lane", self._workers.lengths().items()
        )

    def _of_model(self) -> Iterator[Metric]:
        view, now = self._filter.view if self._filter.ready else None, self._filter.clock()
        for name, text, read in _MODEL:
            yield _gauge(name, text, read(view) if view else None)
        for name, text, read in _AGES:
            at = read(view) if view else None
            yield _gauge(name, text, None if at is None else max(now - at, 0))
        unknown = dict.fromkeys(LABELS, math.nan)
        messages = view.counts.messages if view else unknown
        yield _gauges("messages", "Messages that the model counts.", "label", messages.items())
        samples = view.model.calibration.samples if view else unknown
        yield _gauges("calibration_samples", "Samples in the last fit.", "label", samples.items())

    def _of_estimate(self) -> Iterator[Metric]:
        latest = self._filter.prior.latest
        size = latest.sample_size if latest else 0
        share, low, high = (
            (latest.estimate, latest.low, latest.high) if latest and size else (None,) * 3
        )
        yield _gauge("prior_estimate", "Share of spam in recent traffic.", share)
        yield _gauge("prior_estimate_low", "Low end of its 95% interval.", low)
        yield _gauge("prior_estimate_high", "High end of its 95% interval.", high)
        yield _gauge("prior_estimate_messages", "Messages that the estimate rests on.", size)
        raised = {warning.code for warning in latest.warnings} if latest else set()
        warnings = [(code, code in raised) for code in _WARNINGS]
        yield _gauges("prior_estimate_warning", "1 for a warning on it.", "warning", warnings)
