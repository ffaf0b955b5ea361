"""A rising piecewise-linear function: the form in which every calibration is stored and applied."""

import math
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from postprior_model.arrays import Floats


@dataclass(frozen=True, slots=True)
class Curve:
    """Straight between its knots, and continued at `slope` beyond the outer two."""

    evidence: tuple[float, ...]
    log_ratios: tuple[float, ...]
    slope: float

    def __post_init__(self) -> None:
        if not 0 < len(self.evidence) == len(self.log_ratios):
            raise ValueError("a curve needs at least one knot, and a log ratio for each")
        if not all(map(math.isfinite, (*self.evidence, *self.log_ratios, self.slope))):
            raise ValueError("a curve must be finite")
        if self.slope <= 0 or (np.diff([self.evidence, self.log_ratios]) <= 0).any():
            raise ValueError("a curve must rise everywhere")

    @classmethod
    def line(cls, slope: float, offset: float = 0.0) -> "Curve":
        """`slope * evidence + offset`."""
        return cls((0.0,), (float(offset),), float(slope))

    def at(self, evidence: float) -> float:
        """The log ratio of one message, in plain floats: this is on the scoring path."""
        xs, ys = self.evidence, self.log_ratios
        right = bisect_right(xs, evidence)
        if right == 0:
            return ys[0] + self.slope * (evidence - xs[0])
        left = right - 1
        if right == len(xs):
            return ys[left] + self.slope * (evidence - xs[left])
        along = (evidence - xs[left]) / (xs[right] - xs[left])
        return min(ys[left] + along * (ys[right] - ys[left]), ys[right])

    def over(self, evidence: Floats) -> Floats:
        """`at`, for many messages."""
        beyond = evidence - np.clip(evidence, self.evidence[0], self.evidence[-1])
        within: Floats = np.interp(evidence, self.evidence, self.log_ratios)
        return within + self.slope * beyond
