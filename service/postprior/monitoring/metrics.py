"""What a replica counts for Prometheus. Every label has a few fixed values, so every series can
exist from the start."""

from collections.abc import Iterable
from importlib.metadata import version
from itertools import product
from typing import Literal, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
)

from postprior.ledger.claims import KINDS, Kind
from postprior.ledger.edits import Effects
from postprior_model.message import LABELS, Label

Door = Literal["api", "rspamd", "spamd"]
Operation = Literal["score", "score_batch", "learn", "other"]

_OUTCOMES = ("ok", "refused", "unavailable", "failed")
_VERDICTS = ("spam", "unsure", "ham")
_LESSON_EFFECTS = ("learned", "relabelled", "forgotten")
_SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)
_PROBABILITIES = (0.001, 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 0.999)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(namespace="postprior", registry=registry)
        build = Info("postprior_build", "The release that is running.", registry=registry)
        build.info({"version": version("postprior")})

        def counter(name: str, text: str, **labels: Iterable[str]) -> Counter:
            made = Counter(f"postprior_{name}", text, list(labels), registry=registry)
            for values in product(*labels.values()) if labels else ():
                made.labels(*values)
            return made

        doors, operations = get_args(Door), get_args(Operation)
        requests = counter(
            "requests",
            "Requests answered. `refused` is the client's fault, `unavailable` is worth a retry.",
            door=doors,
            operation=operations,
            outcome=_OUTCOMES,
        )
        durations = Histogram(
            "postprior_request_duration_seconds",
            "Time from a request's head to its answer.",
            ["door", "operation"],
            buckets=_SECONDS,
            registry=registry,
        )
        # Looked up once: `labels` costs more than counting does.
        self._requests = {k: requests.labels(*k) for k in product(doors, operations, _OUTCOMES)}
        self._durations = {key: durations.labels(*key) for key in product(doors, operations)}
        verdicts = counter(
            "verdicts", "Verdicts on traffic; trials are left out.", verdict=_VERDICTS
        )
        self._verdicts = {verdict: verdicts.labels(verdict) for verdict in _VERDICTS}
        self._probability = Histogram(
            "postprior_probability",
            "Probability of spam, over traffic.",
            buckets=_PROBABILITIES,
            registry=registry,
        )
        self._lessons = {
            effect: counter(
                f"messages_{effect}",
                f"Messages {effect} through this replica.",
                label=LABELS,
                kind=KINDS,
            )
            for effect in _LESSON_EFFECTS
        }
        self._contradictions = counter(
            "contradictions",
            "Corrections of a message on which the filter gave the opposite verdict.",
            label=LABELS,
        )
        self.expired = counter(
            "messages_expired", "Messages dropped past max_messages.", label=(*LABELS, "forget")
        )
        self.undone = counter("batches_undone", "Batches undone through this replica.")
        self.store_errors = counter("store_errors", "Failed attempts to use the store.")

    def count_request(self, door: Door, operation: Operation, status: int, seconds: float) -> None:
        """Count an answer by its HTTP status, or the one that it would have had."""
        if status < 500:
            outcome = "ok" if status < 400 else "refused"
        else:
            outcome = "unavailable" if status == 503 else "failed"
        self._requests[door, operation, outcome].inc()
        self._durations[door, operation].observe(seconds)

    def count_verdict(self, verdict: str, probability: float) -> None:
        self._verdicts[verdict].inc()
        self._probability.observe(probability)

    def count_batch(self, kind: Kind, effects: Effects, contradicted: Iterable[Label]) -> None:
        for (effect, label), count in effects.items():
            if label is not None:
                self._lessons[effect].labels(label, kind).inc(count)
        for label in contradicted:
            self._contradictions.labels(label).inc()
