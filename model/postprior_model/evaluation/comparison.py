"""Postprior's verdicts beside another filter's, on the same labelled messages."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from postprior_model.evaluation.metrics import Figure, share

_SIGNIFICANCE = 0.05


@dataclass(frozen=True, slots=True)
class ErrorComparison:
    """One kind of error in both filters. Positions count among all the messages compared."""

    ours: Figure
    other: Figure
    only_ours_right: tuple[int, ...]
    only_other_right: tuple[int, ...]
    p_value: float
    """How often two equally good filters would differ this much (McNemar's exact test, 1947)."""

    @property
    def better(self) -> Literal["ours", "other"] | None:
        """The filter that errs less, unless the difference could be chance."""
        if self.p_value >= _SIGNIFICANCE:
            return None
        return "ours" if self.ours.value < self.other.value else "other"


@dataclass(frozen=True, slots=True)
class Comparison:
    """Either is None if no message has the label on which that error is made."""

    false_positives: ErrorComparison | None
    """Ham that was called spam."""
    missed_spam: ErrorComparison | None
    """Spam that was not called spam. An unsure verdict is a miss, since that mail is delivered."""


def compare(
    is_spam: NDArray[np.bool_], ours: NDArray[np.bool_], other: NDArray[np.bool_]
) -> Comparison:
    """`is_spam` holds the labels. `ours` and `other` say whether each filter called it spam."""
    ours_wrong, other_wrong = ours != is_spam, other != is_spam
    return Comparison(
        _errors_among(~is_spam, ours_wrong, other_wrong),
        _errors_among(is_spam, ours_wrong, other_wrong),
    )


def _errors_among(
    chosen: NDArray[np.bool_], ours_wrong: NDArray[np.bool_], other_wrong: NDArray[np.bool_]
) -> ErrorComparison | None:
    from scipy.special import bdtr

    if not chosen.any():
        return None
    wins = tuple(np.flatnonzero(chosen & other_wrong & ~ours_wrong).tolist())
    losses = tuple(np.flatnonzero(chosen & ours_wrong & ~other_wrong).tolist())
    # Between equal filters, each disagreement goes either way like the toss of a coin.
    tail = float(bdtr(min(len(wins), len(losses)), len(wins) + len(losses), 0.5))
    return ErrorComparison(
        share(ours_wrong[chosen]), share(other_wrong[chosen]), wins, losses, min(2 * tail, 1.0)
    )
