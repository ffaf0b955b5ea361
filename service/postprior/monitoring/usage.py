"""The processor time, memory and files of all of a replica's processes together. Linux only."""

import os
from collections.abc import Iterator
from functools import partial

from prometheus_client import ProcessCollector
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from postprior.monitoring.shared import Combine, SharedCollector

# The limit on files holds for each process, so the fullest one is shown. All else is added up.
_NOT_ADDED: dict[str, Combine] = {
    "postprior_process_start_time_seconds": min,
    "postprior_process_open_fds": max,
    "postprior_process_max_fds": min,
}
_CPU = "postprior_process_cpu_seconds"


class Usage(Collector):
    def __init__(self, shared: SharedCollector) -> None:
        self._pids = shared.series()
        self._pids.set(os.getpid())
        self.ended_cpu_seconds = shared.series()
        """Of processes that were replaced, so that the total never falls."""

    def collect(self) -> Iterator[Metric]:
        found: dict[str, list[Metric]] = {}
        for pid in filter(None, self._pids.by_process()):
            one = ProcessCollector("postprior", partial(int, pid), registry=None)
            for family in one.collect():
                found.setdefault(family.name, []).append(family)
        for name, families in found.items():
            value = _NOT_ADDED.get(name, sum)([family.samples[0].value for family in families])
            if name == _CPU:
                value += self.ended_cpu_seconds.total()
            families[0].samples = [families[0].samples[0]._replace(value=value)]
            yield families[0]
            yield _under_usual_name(families[0])


def _under_usual_name(family: Metric) -> Metric:
    """As `process_*`, which stock dashboards and alerts look for."""
    usual = Metric(family.name.removeprefix("postprior_"), family.documentation, family.type)
    for sample in family.samples:
        usual.add_sample(sample.name.removeprefix("postprior_"), sample.labels, sample.value)
    return usual
