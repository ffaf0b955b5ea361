"""How well probabilities hold, and how well the share of spam is estimated, on one corpus.

    python load_tests/prevalence.py CORPUS [--text-only] [--splits 5]

CORPUS is anything that `postprior evaluate` reads, in delivery order. Every draw is seeded. The
output is Markdown; docs/calibration.md explains it.
"""

import argparse
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from postprior.sources import Item, Source, SourceError, read_all
from postprior_model import Classifier, Estimate, Label, Settings, read_text
from postprior_model.calibration import Calibration
from postprior_model.calibration.odds import Floats, logit
from postprior_model.histogram import Histogram
from postprior_model.prevalence import estimate_prevalence
from postprior_model.tokens import Tokenizer, Tokens

SHARES = (0.01, 0.02, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9)
TRAFFIC = 1_000
DRAWS = 20
WARM_UP = 1_000

Flags = NDArray[np.bool_]


class Row(NamedTuple):
    identity: bytes
    tokens: Tokens
    label: Label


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


class Guess(NamedTuple):
    estimate: Estimate
    own_share: float
    source_share: float


def log_loss(log_odds: Floats, is_spam: Flags) -> float:
    return float(np.logaddexp(0, np.where(is_spam, -log_odds, log_odds)).mean())


def spam_flags(rows: Sequence[Row]) -> Flags:
    return np.array([row.label == "spam" for row in rows])


def read(path: str, text_only: bool) -> list[Row]:
    tokenizer, rows = Tokenizer(), []
    for item in read_all([Source(path)], labelled=True):
        if isinstance(item, Item) and item.label:
            message = item.message()
            if text_only:
                message = read_text(message.body, message.subject)
            rows.append(Row(message.identity, tokenizer.tokenize(message), item.label))
    return rows


def trained(rows: Sequence[Row]) -> Classifier:
    """Scores after every 500 lessons and at the end, so that it refits only as a service would."""
    classifier = Classifier()
    for index, row in enumerate(rows, 1):
        classifier._learn_tokens(*row)
        if index % 500 == 0 or index == len(rows):
            classifier._score_tokens(row.tokens)
    return classifier


def trial(classifier: Classifier, rows: Sequence[Row]) -> Trial:
    evidence = np.array([classifier._score_tokens(row.tokens).evidence for row in rows])
    return Trial(classifier._calibration, evidence, spam_flags(rows))


def shuffled(rows: Sequence[Row], seed: int) -> tuple[list[Row], list[Row]]:
    """Two thirds to learn and one to score. Copies of a message stay on one side."""
    distinct = list({row.identity: row for row in rows}.values())
    order = [distinct[index] for index in np.random.default_rng(seed).permutation(len(distinct))]
    return order[: len(order) * 2 // 3], order[len(order) * 2 // 3 :]


def first(rows: Sequence[Row], spam: int, ham: int) -> list[Row]:
    return [row for row in rows if row.label == "spam"][:spam] + [
        row for row in rows if row.label == "ham"
    ][:ham]


def mislabelled(rows: Sequence[Row], every: int) -> list[Row]:
    other: dict[Label, Label] = {"spam": "ham", "ham": "spam"}
    return [
        row if index % every else row._replace(label=other[row.label])
        for index, row in enumerate(rows)
    ]


def guesses(trials: Sequence[Trial], shares: Sequence[float], size: int = TRAFFIC) -> list[Guess]:
    found = []
    for index, each in enumerate(trials):
        for share in shares:
            rng = np.random.default_rng([index, round(share * 1000)])
            for traffic in (each.traffic(share, size, rng) for _ in range(DRAWS)):
                found.append(Guess(traffic.estimate(), float(traffic.is_spam.mean()), share))
    return found


SUMMARY = (
    "Error, points",
    "Adjusted count's",
    "Interval width",
    "Covers own share",
    "Covers source's share",
    "Warned",
)


def summary(found: Sequence[Guess]) -> list[str]:
    counted = [(e.adjusted_count, own) for e, own, _ in found if e.adjusted_count is not None]
    return [
        f"{100 * fmean(abs(e.estimate - own) for e, own, _ in found):.2f}",
        f"{100 * fmean(abs(count - own) for count, own in counted):.2f}" if counted else "",
        f"{100 * fmean(e.high - e.low for e, _, _ in found):.1f}",
        f"{fmean(e.low <= own <= e.high for e, own, _ in found):.1%}",
        f"{fmean(e.low <= source <= e.high for e, _, source in found):.1%}",
        f"{fmean(bool(e.warnings) for e, _, _ in found):.1%}",
    ]


def table(title: str, header: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for line in lines:
        print(f"| {' | '.join(line)} |", flush=True)


def replay(rows: Sequence[Row], settings: Settings) -> tuple[Trial, Floats, list[Calibration]]:
    """Score, then learn, in order: the evidence, the log ratios, and each one's calibration."""
    classifier, scores, calibrations = Classifier(settings), [], []
    for row in rows:
        scores.append(classifier._score_tokens(row.tokens, prior=0.5))
        calibrations.append(classifier._calibration)
        classifier._learn_tokens(*row)
    evidence, ratios = np.array([(score.evidence, score.log_odds) for score in scores]).T
    return Trial(calibrations[-1], evidence, spam_flags(rows)), ratios, calibrations


def report_calibration(rows: Sequence[Row], splits: int) -> tuple[list[Trial], list[Trial]]:
    """Returns the Platt trials: one for each shuffled split, and each stretch of the replay."""
    by_method: dict[str, list[Trial]] = {"none": [], "isotonic": [], "platt": []}
    for seed in range(splits):
        learned, held = shuffled(rows, seed)
        classifier = trained(learned)
        platt = trial(classifier, held)
        by_method["platt"].append(platt)
        for method in ("none", "isotonic"):
            classifier.settings = Settings(calibration=method)
            by_method[method].append(replace(platt, calibration=classifier.calibrate()))

    lines, stretches = [], []
    for method, trials in by_method.items():
        whole, ratios, calibrations = replay(rows, Settings(calibration=method))
        ratios, is_spam = ratios[WARM_UP:], whole.is_spam[WARM_UP:]
        losses = [each.log_loss(float(each.is_spam.mean())) for each in trials]
        lines.append(
            [
                method,
                f"{100 * (1 - roc_auc_score(is_spam, ratios)):.3f}",
                f"{log_loss(ratios, is_spam):.4f}",
                f"{fmean(losses):.4f} ({min(losses):.4f} to {max(losses):.4f})",
                f"{fmean(each.log_loss(0.5) for each in trials):.4f}",
            ]
        )
        if method == "platt":
            for start in range(WARM_UP, len(rows) - TRAFFIC + 1, TRAFFIC):
                part = slice(start, start + TRAFFIC)
                latest = calibrations[part][-1]
                stretches.append(Trial(latest, whole.evidence[part], whole.is_spam[part]))
    header = "Replay (1-ROCA)%", "Replay log loss", "Split log loss", "Split, even prior"
    table("Calibration", ("Method", *header), lines)
    return by_method["platt"], stretches


def training_lines(rows: Sequence[Row], splits: int) -> Iterator[list[str]]:
    ways = {
        "All spam first": lambda learned: first(learned, len(learned), len(learned)),
        "1% wrong labels": lambda learned: mislabelled(learned, 100),
        "400 spam, 40 ham": lambda learned: first(learned, 400, 40),
        "100 of each": lambda learned: first(learned, 100, 100),
        "20 of each": lambda learned: first(learned, 20, 20),
    }
    halves = [shuffled(rows, seed) for seed in range(splits)]
    for name, choose in ways.items():
        trials = [trial(trained(choose(learned)), held) for learned, held in halves]
        loss = fmean(each.even_log_loss() for each in trials)
        yield [name, f"{loss:.3f}", *summary(guesses(trials, SHARES))]


def re_estimation_lines(rows: Sequence[Row], splits: int) -> Iterator[list[str]]:
    threshold = logit(Settings().spam_threshold)
    errors: dict[str, list[tuple[float, float]]] = {"50%, as trained": [], "Estimated": []}
    for seed in range(splits):
        learned, held = shuffled(rows, seed)
        each = min(spam_flags(learned).sum(), (~spam_flags(learned)).sum())
        even = trial(trained(first(learned, each, each)), held)
        estimate = even.traffic(0.02, TRAFFIC, np.random.default_rng(seed)).estimate().estimate
        ratios = even.calibration.curve.over(even.evidence)
        for rates, prior in zip(errors.values(), (0.5, estimate), strict=True):
            caught = ratios + logit(prior) >= threshold
            rates.append((caught[~even.is_spam].mean(), 1 - caught[even.is_spam].mean()))
    for name, rates in errors.items():
        false_positives, misses = np.mean(rates, axis=0)
        yield [name, f"{false_positives:.3%}", f"{misses:.1%}"]


def ordered_lines(rows: Sequence[Row], learning: Sequence[Trial]) -> Iterator[list[str]]:
    starts = range(WARM_UP, len(rows) - TRAFFIC + 1, TRAFFIC)
    frozen = [trial(trained(rows[:start]), rows[start : start + TRAFFIC]) for start in starts]
    for name, trials in (("Frozen", frozen), ("Learning", learning)):
        errors, warned = [], 0
        for start, each in zip(starts, trials, strict=True):
            found, share = each.estimate(), float(each.is_spam.mean())
            codes = [caution.code for caution in found.warnings]
            errors.append(abs(found.estimate - share))
            warned += "drift" in codes
            estimate = f"{found.estimate:.1%} ({found.low:.1%} to {found.high:.1%})"
            yield [name, f"{start:,}", f"{share:.1%}", estimate, ", ".join(codes)]
        error = f"mean error {100 * fmean(errors):.2f} points"
        yield [name, "all", "", error, f"drift in {warned} of {len(trials)}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", help="a TREC index, or a table of labels and texts")
    parser.add_argument("--text-only", action="store_true", help="keep only subject and body")
    parser.add_argument("--splits", type=int, default=5, help="shuffled splits (default: 5)")
    arguments = parser.parse_args()
    if arguments.splits < 1:
        parser.error("--splits must be at least 1")
    try:
        rows = read(arguments.corpus, arguments.text_only)
    except SourceError as error:
        parser.error(str(error))
    later = spam_flags(rows[WARM_UP:])
    if len(later) < TRAFFIC or min(later.sum(), (~later).sum()) < 100:
        parser.error(f"the corpus needs {WARM_UP + TRAFFIC:,} messages, with 100 of each label")
    print(f"{len(rows):,} messages, {spam_flags(rows).mean():.1%} spam, {arguments.splits} splits")

    trials, stretches = report_calibration(rows, arguments.splits)
    by_share = {f"{share:.0%}": guesses(trials, [share]) for share in SHARES}
    by_share["all"] = [guess for found in by_share.values() for guess in found]
    table(
        f"Share of spam in {TRAFFIC:,} messages",
        ("Spam", *SUMMARY),
        ([name, *summary(found)] for name, found in by_share.items()),
    )
    table(
        "By amount of traffic",
        ("Messages", *SUMMARY),
        ([f"{n:,}", *summary(guesses(trials, (0.02, 0.6), n))] for n in (100, 10_000, 100_000)),
    )
    table("By training", ("Training", "Log loss", *SUMMARY), training_lines(rows, arguments.splits))
    table(
        "Trained at 50% spam, run at 2%",
        ("Prior", "Ham called spam", "Spam not called spam"),
        re_estimation_lines(rows, arguments.splits),
    )
    table(
        f"In delivery order, {TRAFFIC:,} messages at a time",
        ("Model", "After", "Spam", "Estimate", "Warnings"),
        ordered_lines(rows, stretches),
    )

    traffic, started = Histogram.of(trials[0].evidence), time.process_time()
    for _ in range(100):
        estimate_prevalence(traffic, trials[0].calibration)
    print(f"\nOne estimate takes {10 * (time.process_time() - started):.1f} ms of CPU.")


if __name__ == "__main__":
    main()
