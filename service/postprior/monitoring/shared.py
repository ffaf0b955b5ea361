"""Prometheus series in memory that all of a replica's processes share.

Each process writes a row of its own, so no lock is needed, and any of them can answer a scrape.
A process that replaces a dead one takes over its row, so counters never fall. The multiprocess
mode of prometheus_client would need a folder of files, and costs several times as much a request.
"""

import ctypes
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, product
from multiprocessing.sharedctypes import RawArray, RawValue

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

Combine = Callable[[list[float]], float]
"""Makes one value of those of all processes."""

_ROW_LENGTH = 4096
_TEXT_BYTES = 32 << 10


class SharedText:
    """A text that one process writes now and then, and all can read."""

    def __init__(self) -> None:
        self._bytes = RawArray(ctypes.c_char, _TEXT_BYTES)
        self._version = RawValue(ctypes.c_uint64)

    def version(self) -> int:
        """Take it before `read`. If a write was under way, it differs afterwards."""
        return int(self._version.value)

    def read(self) -> str:
        return bytes(self._bytes).partition(b"\0")[0].decode()

    def write(self, text: str) -> None:
        if text != self.read():
            self._bytes.value = text.encode()
            self._version.value += 1


class SharedMemory:
    """Made before the processes start, and handed to each."""

    def __init__(self, processes: int) -> None:
        self.processes = processes
        self.numbers = RawArray(ctypes.c_double, processes * _ROW_LENGTH)
        self.text = SharedText()


class Series:
    """One number for each process. Threads need no lock either: `+=` on a memoryview runs no
    Python code, so the interpreter cannot switch in the middle of it."""

    __slots__ = ("_all", "_column", "_own")

    def __init__(self, numbers: "memoryview[float]", row: int, column: int) -> None:
        self._all, self._column, self._own = numbers, column, row * _ROW_LENGTH + column

    def inc(self, amount: float = 1) -> None:
        self._all[self._own] += amount

    def set(self, value: float) -> None:
        self._all[self._own] = value

    def own_numbers(self, count: int) -> "memoryview[float]":
        """This process's, of this series and those that follow it."""
        return self._all[self._own : self._own + count]

    def by_process(self) -> list[float]:
        return list(self._all[self._column :: _ROW_LENGTH])

    def total(self) -> float:
        return sum(self.by_process())


class Buckets:
    """The series of one histogram."""

    __slots__ = ("_bounds", "_counts", "_own", "_sum")

    def __init__(self, bounds: Sequence[float], new_series: Callable[[], Series]) -> None:
        """Each new series must lie next to the one before."""
        self._bounds, self._sum = (*bounds, float("inf")), new_series()
        self._counts = [new_series() for _ in self._bounds]
        self._own = self._sum.own_numbers(1 + len(self._counts))

    def observe(self, value: float) -> None:
        self._own[0] += value
        self._own[1 + bisect_left(self._bounds, value)] += 1

    def add_to(self, family: HistogramMetricFamily, labels: Sequence[str]) -> None:
        counts = accumulate(series.total() for series in self._counts)
        buckets = list(zip(map(floatToGoString, self._bounds), counts, strict=True))
        family.add_metric(labels, buckets, self._sum.total())


class SharedCollector(Collector):
    """Declares series, one for each combination of label values. Every process must declare the
    same ones in the same order."""

    def __init__(self, memory: SharedMemory, row: int) -> None:
        self._numbers = memoryview(memory.numbers).cast("B").cast("d")
        self._row, self._columns = row % memory.processes, iter(range(_ROW_LENGTH))
        self.text = memory.text
        self._readers: list[Callable[[], Metric]] = []

    def series(self) -> Series:
        """A number that is shared, but not shown to Prometheus."""
        return Series(self._numbers, self._row, next(self._columns))

    def counter(
        self, name: str, text: str, combine: Combine = sum, **labels: Iterable[str]
    ) -> dict[tuple[str, ...], Series]:
        return self._declare(CounterMetricFamily, name, text, combine, labels)

    def gauge(
        self, name: str, text: str, combine: Combine, **labels: Iterable[str]
    ) -> dict[tuple[str, ...], Series]:
        return self._declare(GaugeMetricFamily, name, text, combine, labels)

    def _declare(
        self,
        kind: type[CounterMetricFamily | GaugeMetricFamily],
        name: str,
        text: str,
        combine: Combine,
        labels: dict[str, Iterable[str]],
    ) -> dict[tuple[str, ...], Series]:
        declared = {values: self.series() for values in product(*labels.values())}

        def read() -> Metric:
            family = kind(f"postprior_{name}", text, labels=list(labels))
            for values, series in declared.items():
                family.add_metric(values, combine(series.by_process()))
            return family

        self._readers.append(read)
        return declared

    def histogram(
        self, name: str, text: str, bounds: Sequence[float], **labels: Iterable[str]
    ) -> dict[tuple[str, ...], Buckets]:
        declared = {values: Buckets(bounds, self.series) for values in product(*labels.values())}

        def read() -> Metric:
            family = HistogramMetricFamily(f"postprior_{name}", text, labels=list(labels))
            for values, buckets in declared.items():
                buckets.add_to(family, values)
            return family

        self._readers.append(read)
        return declared

    def collect(self) -> Iterator[Metric]:
        return (read() for read in self._readers)
