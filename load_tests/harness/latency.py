"""How long scores take while a replica is being trained."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from load_tests.harness.markdown import figure
from load_tests.harness.wire import open_loop


def during(
    job: Callable[[], object], port: int, requests: Sequence[bytes], per_second: float
) -> list[float]:
    """The latencies of an open-loop client for as long as `job` runs."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(job)
        latencies = open_loop([port], requests, per_second, lambda: not running.done())
        running.result()
    return latencies


def percentiles_ms(latencies: Sequence[float], *percents: float) -> list[str]:
    return [figure(1000 * seconds) for seconds in np.percentile(latencies, percents)]
