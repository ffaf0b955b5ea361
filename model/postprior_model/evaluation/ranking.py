"""How well scores put spam above ham, whatever the threshold. Weights serve for resampling."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from postprior_model.arrays import Floats


@dataclass(frozen=True, slots=True)
class Roc:
    """The ham and spam at or above each distinct score, from (0, 0) to all of both."""

    ham: Floats
    spam: Floats

    def area_above(self) -> float:
        """1 - ROCA: the chance that a ham outranks a spam, with ties counting half."""
        missed = self.spam[-1] - (self.spam[1:] + self.spam[:-1]) / 2
        return float((np.diff(self.ham) * missed).sum() / (self.ham[-1] * self.spam[-1]))

    def missed_at(self, false_positive_rate: float) -> float:
        """The share of spam missed by the best threshold that stays within that rate."""
        allowed = false_positive_rate * self.ham[-1] * (1 + 1e-12)
        last = np.searchsorted(self.ham, allowed, side="right") - 1
        return float(1 - self.spam[last] / self.spam[-1])


class Ranking:
    """Scores sorted once, so that each resample costs one pass. Needs both labels."""

    def __init__(self, is_spam: NDArray[np.bool_], score: Floats) -> None:
        distinct, rank = np.unique(-score, return_inverse=True)
        self._cells = 2 * (len(distinct) + 1)
        self._cell = 2 * (rank + 1) + is_spam

    def roc(self, weights: Floats | None = None) -> Roc:
        counts = np.bincount(self._cell, weights, self._cells).astype(np.float64)
        return Roc(counts[0::2].cumsum(), counts[1::2].cumsum())


def resamples(is_spam: NDArray[np.bool_], count: int, seed: int) -> Iterator[Floats]:
    """How often each example is drawn, in `count` bootstrap samples that keep each label's size."""
    generator = np.random.default_rng(seed)
    labels = np.flatnonzero(is_spam), np.flatnonzero(~is_spam)
    for _ in range(count):
        drawn = np.concatenate([generator.choice(examples, len(examples)) for examples in labels])
        yield np.bincount(drawn, minlength=len(is_spam)).astype(np.float64)
