"""Calibration, then a shift from 50% to 2% spam, and its correction.

    python examples/prior_shift.py PLOT.png [MESSAGES]

MESSAGES has a label (spam or ham), a tab and a text on each line, as the SMS Spam Collection does.
Without it, the messages are generated. It needs scikit-learn and matplotlib.
"""

import random
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss

from postprior_model.sklearn import SpamClassifier


def generated(label, count):
    """Texts of made-up phrases, so that words depend on each other as in real text.

    Spam favours the first phrases, and ham the last.
    """
    words = [a + b + c for a in "bcdfghklmn" for b in "aeiou" for c in "prstvz"]
    phrases = [" ".join(words[start : start + 5]) for start in range(0, len(words), 5)]
    weights = np.linspace(20, 1, len(phrases))[:: 1 if label == "spam" else -1]
    draw = random.Random(label)
    return [" ".join(draw.choices(phrases, weights, k=10)) for _ in range(count)]


def read(path):
    rows = [line.split("\t", 1) for line in Path(path).read_text("utf-8").splitlines() if line]
    random.Random(0).shuffle(rows)
    return [
        list(dict.fromkeys(text for label, text in rows if label == wanted))
        for wanted in ("spam", "ham")
    ]


def mix(spam, ham):
    return [*spam, *ham], np.repeat([1, 0], [len(spam), len(ham)])


def plot_reliability(axes, title, truth, curves):
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for name, probability in curves.items():
        observed, given = calibration_curve(truth, probability, n_bins=5)
        loss = log_loss(truth, probability)
        axes.plot(given, observed, "o-", label=f"{name} (log loss {loss:.3f})")
        print(f"{title}, {name}: log loss {loss:.3f}")
    axes.set(title=title, xlabel="Probability given", ylabel="Share that was spam")
    axes.legend(loc="upper left")


def main(plot, path=None):
    spam, ham = read(path) if path else (generated("spam", 1200), generated("ham", 5000))
    half = len(spam) // 2
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")

    # 1. Learn from an even mix. Plain Naive Bayes is far too sure; calibration mends that.
    training = mix(spam[:half], ham[:half])
    plain = SpamClassifier(combine="sum", calibration="none").fit(*training)
    model = SpamClassifier().fit(*training)
    texts, truth = mix(spam[half:], ham[half : len(spam)])
    curves = {"plain Naive Bayes": plain, "calibrated": model}
    curves = {name: each.predict_proba(texts)[:, 1] for name, each in curves.items()}
    plot_reliability(left, "50% spam", truth, curves)

    # 2. Real traffic has 2% spam, but the model still assumes 50%.
    texts, truth = mix(spam[half:][: (len(ham) - half) // 49], ham[half:])
    before = model.predict_proba(texts)[:, 1]

    # 3. Estimate the share from that traffic, without its labels, and make it the prior.
    found = model.classifier_.estimate_prior(texts)
    print(f"Estimated {found.estimate:.1%} spam, from {found.low:.1%} to {found.high:.1%}")
    model.classifier_.prior = found.estimate
    after = model.predict_proba(texts)[:, 1]
    plot_reliability(right, "2% spam", truth, {"old prior": before, "estimated prior": after})
    figure.savefig(plot, dpi=90)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
