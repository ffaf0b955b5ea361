"""Models trained on a part of a corpus, and what they make of the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from postprior_model import Classifier, Estimate, Label, Settings
from postprior_model.arrays import Floats
from postprior_model.calibration import Calibration
from postprior_model.calibration.odds import logit
from postprior_model.evaluation import Example
from postprior_model.histogram import Histogram
from postprior_model.prevalence import estimate_prevalence

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Trial:
    """A calibration, and the evidence of messages that its model had not learned."""

    calibration: Calibration
    evidence: Floats
    is_spam: Flags

    def log_loss(self, prior: float) -> float:
        return log_loss(self.calibration.curve.over(self.evidence) + logit(prior), self.is_spam)

    def even_log_loss(self) -> float:
        """With the labels weighted equally, so that no mix of them flatters an offset."""
        ratios, spam = self.calibration.curve.over(self.evidence), self.is_spam
        return fmean(log_loss(ratios[side], spam[side]) for side in (spam, ~spam))

    def traffic(self, share: float, size: int, rng: np.random.Generator) -> "Trial":
        """Messages drawn with replacement, each one spam with probability `share`."""
        spam = rng.binomial(size, share)
        rows = np.concatenate(
            [
                rng.choice(np.flatnonzero(self.is_spam), spam),
                rng.choice(np.flatnonzero(~self.is_spam), size - spam),
            ]
        )
        return Trial(self.calibration, self.evidence[rows], self.is_spam[rows])

    def estimate(self) -> Estimate:
        return estimate_prevalence(Histogram.of(self.evidence), self.calibration)


def log_loss(log_odds: Floats, is_spam: Flags) -> float:
    return float(np.logaddexp(0, np.where(is_spam, -log_odds, log_odds)).mean())


def spam_flags(rows: Sequence[Example]) -> Flags:
    return np.array([row.label == "spam" for row in rows])


def trained(rows: Sequence[Example]) -> Classifier:
    """Scores after every 500 lessons and at the end, so that it refits only as a service would."""
    classifier = Classifier()
    for index, row in enumerate(rows, 1):
        classifier._learn_tokens(*row)
        if index % 500 == 0 or index == len(rows):
            classifier._score_tokens(row.tokens)
    return classifier


def trial(classifier: Classifier, rows: Sequence[Example]) -> Trial:
    evidence = np.array([classifier._score_tokens(row.tokens).evidence for row in rows])
    return Trial(classifier._calibration, evidence, spam_flags(rows))


def shuffled(rows: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Two thirds to learn and one to score. Copies of a message stay on one side."""
    distinct = list({row.identity: row for row in rows}.values())
    order = [distinct[index] for index in np.random.default_rng(seed).permutation(len(distinct))]
    return order[: len(order) * 2 // 3], order[len(order) * 2 // 3 :]


def first(rows: Sequence[Example], spam: int, ham: int) -> list[Example]:
    return [row for row in rows if row.label == "spam"][:spam] + [
        row for row in rows if row.label == "ham"
    ][:ham]


def mislabelled(rows: Sequence[Example], every: int) -> list[Example]:
    other: dict[Label, Label] = {"spam": "ham", "ham": "spam"}
    return [
        row if index % every else row._replace(label=other[row.label])
        for index, row in enumerate(rows)
    ]


def replay(rows: Sequence[Example], settings: Settings) -> tuple[Trial, Floats, list[Calibration]]:
    """Score, then learn, in order: the evidence, the log ratios, and each one's calibration."""
    classifier, scores, calibrations = Classifier(settings), [], []
    for row in rows:
        scores.append(classifier._score_tokens(row.tokens, prior=0.5))
        calibrations.append(classifier._calibration)
        classifier._learn_tokens(*row)
    evidence, ratios = np.array([(score.evidence, score.log_odds) for score in scores]).T
    return Trial(calibrations[-1], evidence, spam_flags(rows)), ratios, calibrations
