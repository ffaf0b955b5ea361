"""The series that a report draws."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from postprior_model.evaluation.metrics import Figure, bin_of, share
from postprior_model.evaluation.ranking import Ranking
from postprior_model.evaluation.replay import Scores
from postprior_model.message import Label


@dataclass(frozen=True, slots=True)
class Stretch:
    """Examples `start` up to `end`. A share is None where the stretch lacks that label."""

    start: int
    end: int
    spam_missed: float | None
    ham_held: float | None


def roc_points(scores: Scores) -> list[tuple[float, float]]:
    """The corners of the ROC curve: the share of ham called spam, and of spam missed."""
    roc = Ranking(scores.is_spam, scores.log_ratio).roc()
    x, y = roc.ham / roc.ham[-1], 1 - roc.spam / roc.spam[-1]
    is_corner = np.ones(len(x), np.bool_)
    is_corner[1:-1] = (x[:-2] != x[2:]) & (y[:-2] != y[2:])
    return list(zip(x[is_corner].tolist(), y[is_corner].tolist(), strict=True))


def reliability(scores: Scores) -> list[tuple[float, Figure]]:
    """For each tenth of probability that occurs: its mean, and the share that was spam."""
    probability = scores.probability
    bins = bin_of(probability)
    return [
        (float(probability[bins == index].mean()), share(scores.is_spam[bins == index]))
        for index in np.unique(bins)
    ]


def learning_curve(scores: Scores) -> list[Stretch]:
    """The share of each label that did not get its verdict, in up to 15 stretches of a replay."""
    edges = np.linspace(0, len(scores), min(max(len(scores) // 30, 1), 15) + 1).astype(int)
    stretches = []
    for start, end in pairwise(edges.tolist()):
        part = scores[start:end]
        wrong = part.verdict[part.is_spam] != "spam", part.verdict[~part.is_spam] != "ham"
        spam, ham = (float(each.mean()) if len(each) else None for each in wrong)
        stretches.append(Stretch(start, end, spam, ham))
    return stretches


def worst_mistakes(scores: Scores, label: Label, count: int) -> list[int]:
    """The examples of `label` that did not get their verdict, the most confidently wrong first."""
    examples = np.flatnonzero((scores.is_spam == (label == "spam")) & (scores.verdict != label))
    toward_label = scores.log_odds[examples] * (1 if label == "spam" else -1)
    return [int(example) for example in examples[np.argsort(toward_label, kind="stable")[:count]]]
