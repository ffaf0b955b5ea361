"""A fit that assumes only that more evidence means more spam (Zadrozny and Elkan, 2002)."""

import math
from typing import NamedTuple

import numpy as np

from postprior_model.arrays import Floats
from postprior_model.calibration.curve import Curve


class Block(NamedTuple):
    """Neighbouring samples that share one ratio."""

    spam: float
    ham: float
    evidence: float
    """The weighted mean."""


def fit_isotonic(spam: Floats, ham: Floats, outer: Curve) -> Curve:
    """A curve through the centres of the isotonic steps, with the labels weighted equally.

    Plain isotonic regression is flat in steps, which would tie messages, and infinite where it
    saw one label only. This is neither: past the last step that holds both labels, it goes on at
    the slope of `outer`, at most.
    """
    # Half a sample of each label, at the other's median, bounds the ratios of separable samples.
    evidence = np.concatenate([spam, [np.median(ham)], ham, [np.median(spam)]])
    sizes = [len(spam), 1, len(ham), 1]
    values, where = np.unique(evidence, return_inverse=True)
    blocks = pool_violators(
        values,
        np.bincount(where, np.repeat([1, 0.5, 0, 0], sizes)) / len(spam),
        np.bincount(where, np.repeat([0, 0, 1, 0.5], sizes)) / len(ham),
    )
    mixed = [block for block in blocks if block.spam and block.ham]
    # Beyond the mixed steps only one label was seen. Limit the slope, so the odds stay bounded.
    reach = max(mixed[0].evidence - values[0], values[-1] - mixed[-1].evidence)
    steepest = 3 * math.log(len(evidence)) / reach if reach else math.inf
    return Curve(
        tuple(block.evidence for block in mixed),
        tuple(math.log(block.spam / block.ham) for block in mixed),
        min(outer.slope, float(steepest)),
    )


def pool_violators(evidence: Floats, spam: Floats, ham: Floats) -> list[Block]:
    """Merge neighbours until the ratio of spam to ham rises strictly with the evidence."""
    blocks: list[Block] = []
    for block in map(Block, spam.tolist(), ham.tolist(), evidence.tolist()):
        # The margin also merges ratios that differ by rounding alone.
        while blocks and blocks[-1].spam * block.ham * (1 + 1e-9) >= block.spam * blocks[-1].ham:
            last = blocks.pop()
            part = (block.spam + block.ham) / (block.spam + block.ham + last.spam + last.ham)
            mean = min(last.evidence + part * (block.evidence - last.evidence), block.evidence)
            block = Block(last.spam + block.spam, last.ham + block.ham, mean)
        blocks.append(block)
    return blocks
