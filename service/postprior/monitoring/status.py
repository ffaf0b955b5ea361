"""What each process of a replica says about its own state, for the others and for Prometheus."""

import math
import time
from collections.abc import Collection
from operator import itemgetter

from postprior.errors import StoreEmptied, StoreUnavailable
from postprior.monitoring.shared import SharedCollector
from postprior_model.prevalence import Estimate

SUPERVISOR, WRITER, FIRST_SCORER = -1, 0, 1
"""Each process's row in the shared memory. The supervisor has the last."""

_RISKS = ("eviction", "persistence")
_LANES = ("scoring", "writing", "admin")
_WARNINGS = ("few_messages", "uncalibrated", "stale_calibration", "methods_disagree", "drift")

_of_writer = itemgetter(WRITER)


def _longest_since(times: list[float]) -> float:
    return time.monotonic() - min(filter(None, times), default=time.monotonic())


class Status:
    def __init__(self, shared: SharedCollector) -> None:
        self.ready = shared.gauge("ready", "1 once the model is loaded and warm.", min)[()]
        self.connections = shared.series()
        """How many each scorer has open."""
        self.standing_by = shared.series()
        """1 for a new scorer that leaves the connections to the others while it loads."""
        self._store_down = shared.gauge(
            "store_up",
            "1 while the store answers.",
            lambda down: self.all_ready() and not any(down),
        )[()]
        self._emptied = shared.gauge(
            "store_emptied", "1 while the store has lost the model being served.", max
        )[()]
        self._risks = shared.gauge(
            "store_risk", "1 for a Redis setting that can lose data.", max, setting=_RISKS
        )
        self._entries_behind = shared.gauge(
            "replica_lag_entries", "Log entries seen but not applied.", max
        )[()]
        self.synced_monotonic = shared.gauge(
            "replica_lag_seconds", "Time since the replica was last up to date.", _longest_since
        )[()]
        self.queues = shared.gauge("queue_length", "Jobs waiting or running.", sum, lane=_LANES)
        self._sample_size = shared.gauge(
            "prior_estimate_messages", "Messages that the estimate rests on.", _of_writer
        )[()]
        self._interval = [
            shared.gauge(name, text, self._if_estimated)[()]
            for name, text in (
                ("prior_estimate", "Share of spam in recent traffic."),
                ("prior_estimate_low", "Low end of its 95% interval."),
                ("prior_estimate_high", "High end of its 95% interval."),
            )
        ]
        self._warnings = shared.gauge(
            "prior_estimate_warning", "1 for a warning on it.", _of_writer, warning=_WARNINGS
        )

    def all_ready(self) -> bool:
        """Whether the writer has started, and every scorer that takes connections has the model."""
        return all(self.ready.by_process())

    def writer_started(self) -> bool:
        return bool(self.ready.by_process()[WRITER])

    def _if_estimated(self, values: list[float]) -> float:
        return values[WRITER] if self._sample_size.total() else math.nan

    def show_following(self, fault: Exception | None, entries_behind: int) -> None:
        self._store_down.set(isinstance(fault, StoreUnavailable))
        self._emptied.set(isinstance(fault, StoreEmptied))
        self._entries_behind.set(max(entries_behind, 0))

    def show_risks(self, risks: Collection[str]) -> None:
        for (setting,), series in self._risks.items():
            series.set(setting in risks)

    def show_estimate(self, estimate: Estimate) -> None:
        values = estimate.estimate, estimate.low, estimate.high
        for series, value in zip(self._interval, values, strict=True):
            series.set(value)
        self._sample_size.set(estimate.sample_size)
        raised = {warning.code for warning in estimate.warnings}
        for (code,), series in self._warnings.items():
            series.set(code in raised)
