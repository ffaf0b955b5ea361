"""Picks the tokens that an explanation shows."""

import numpy as np
from numpy.typing import NDArray

from postprior_model.arrays import Floats
from postprior_model.counts.token_counts import HAM, SPAM, Pairs
from postprior_model.kernels import kernel, step

_TOKENS_PER_LABEL = 15


@kernel(allocates=True)
def select_strongest(
    shares: Floats, log_ratios: Floats, pairs: Pairs
) -> tuple[NDArray[np.int64], Floats]:
    """The strongest tokens of each label, from the most like spam on, and their numbers."""
    spammy, hammy = np.empty(_TOKENS_PER_LABEL, np.int64), np.empty(_TOKENS_PER_LABEL, np.int64)
    spam, ham = _select(spammy, shares, 1.0), _select(hammy, shares, -1.0)
    rows, numbers = np.empty(spam + ham, np.int64), np.empty((spam + ham, 4))
    for place in range(spam + ham):
        row = rows[place] = spammy[place] if place < spam else hammy[spam + ham - 1 - place]
        numbers[place, 0], numbers[place, 1] = shares[row], log_ratios[row]
        numbers[place, 2], numbers[place, 3] = pairs[row, SPAM], pairs[row, HAM]
    return rows, numbers


@step
def _select(best: NDArray[np.int64], shares: Floats, sign: float) -> int:
    """Fill `best` with the rows of the highest positive `sign * share`, and say how many.

    Among equals, the rows keep their order in the explanation, which lists ham's in reverse.
    """
    size, weakest = 0, 0.0
    for i in range(len(shares)):
        row = i if sign > 0 else len(shares) - 1 - i
        strength = sign * shares[row]
        if strength > weakest:
            size = min(size + 1, len(best))
            place = size - 1
            while place and sign * shares[best[place - 1]] < strength:
                best[place] = best[place - 1]
                place -= 1
            best[place] = row
            if size == len(best):
                weakest = sign * shares[best[size - 1]]
    return size
