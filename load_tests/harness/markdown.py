"""Results, in the form in which the docs hold them."""

import math
import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple


def table(title: str, head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n## {title}\n\n| {' | '.join(head)} |\n{'|---' * len(head)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def figure(value: float) -> str:
    """Three significant digits, or the whole number."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"Python {platform.python_version()}, load average {os.getloadavg()[0]:.1f} at the start"
    )


class Target(NamedTuple):
    what: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        if self.at_least is not None:
            return self.value >= self.at_least
        return self.value <= self.at_most

    def row(self) -> list[str]:
        bound = f"≤ {self.at_most:g}" if self.at_least is None else f"≥ {self.at_least:g}"
        if math.isnan(self.value):
            return [self.what, "–", bound, "**not measured**"]
        return [self.what, figure(self.value), bound, "met" if self.met else "**missed**"]


def judge(targets: Sequence[Target]) -> int:
    """Print the targets, and give the exit status: 1 if any is missed or not measured."""
    if targets:
        table("Targets", ("", "Measured", "Target", ""), (target.row() for target in targets))
    return int(not all(target.met for target in targets))
