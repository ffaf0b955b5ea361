"""Textbook cases that can be worked out on paper, for the plain models."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from postprior_model import Settings
from postprior_model.counts import Counts, Delta
from postprior_model.counts.token_counts import sorted_counts
from postprior_model.tokens import Tokens
from tests.support.counted import counts_of, plain_model_of, settled

WORDS = {
    "free": (30, 4),
    "win": (20, 1),
    "offer": (25, 5),
    "meeting": (2, 30),
    "project": (3, 35),
    "lunch": (0, 25),
}


def key(word):
    return int.from_bytes(word.encode().ljust(8, b"\0"), "big")


def text(words="", **signals):
    keys, counts = np.unique(np.array([*map(key, words.split())], np.uint64), return_counts=True)
    return Tokens(keys, counts.astype(np.uint32), signals)


def learned(spam, ham, words):
    rows = sorted_counts(np.array([*map(key, words)], np.uint64), np.array([*words.values()]))
    return Delta(rows, spam, ham)


def signal_counts(spam_rows, ham_rows):
    labelled = [(row, "spam") for row in spam_rows] + [(row, "ham") for row in ham_rows]
    return counts_of([(text(**row), label) for row, label in labelled])


@pytest.mark.parametrize(
    ("words", "alpha", "probability"),
    [
        ("free offer meeting", 1, 0.7645),
        ("free win lunch", 1, 0.7576),
        ("free win lunch", 0.1, 0.4093),
        ("free offer meeting unheard", 1, 0.7645),
    ],
)
def test_multinomial(words, alpha, probability):
    model = plain_model_of(Counts.of([learned(40, 60, WORDS)]), alpha=alpha)
    assert model.score(text(words)).probability == approx(probability, abs=5e-5)


@pytest.mark.parametrize("alpha", [0, -1, math.nan])
def test_smoothing_must_be_positive(alpha):
    with pytest.raises(ValueError, match="alpha"):
        Settings(alpha=alpha)


@pytest.mark.parametrize(("word", "verdict"), [("win", "spam"), ("lunch", "ham")])
def test_a_thousand_words_do_not_underflow(word, verdict):
    model = plain_model_of(Counts.of([learned(40, 60, WORDS)]))
    score = model.score(text(f"{word} " * 1000))
    assert score.evidence == approx(1000 * model.evidence(text(word)))
    assert (score.verdict, score.probability) == (verdict, verdict == "spam")


def test_the_prior_flips_a_verdict():
    counts = Counts.of([learned(100, 100, {"win": (60, 5), "free": (50, 10)})])
    model = plain_model_of(counts, model="bernoulli", alpha=1e-9)
    common, rare = (model.score(text("win free"), prior=prior) for prior in (0.4, 0.01))
    assert (common.verdict, common.log_odds) == ("spam", approx(-2.120 + 5.809, abs=1e-3))
    assert (rare.verdict, rare.log_odds) == ("ham", approx(-5.809 + 5.308, abs=1e-3))


def test_base_rate():
    counts = Counts.of([learned(100, 100, {"positive": (99, 5)})])
    model = plain_model_of(counts, prior=0.01, model="bernoulli", alpha=1e-9)
    assert model.score(text("positive")).probability == approx(1 / 6)


def test_merge():
    first = Counts.of([learned(700_000, 300_000, {"sale": (200_000, 6_000)})])
    merged = settled(first, learned(50_000, 50_000, {"sale": (18_000, 500)}))
    assert merged.messages == {"spam": 750_000, "ham": 350_000}
    assert merged.look_up(text("sale").keys).tolist() == [[218_000, 6_500]]
    model = plain_model_of(merged, model="bernoulli", alpha=1e-9)
    assert math.exp(model.evidence(text("sale"))) == approx(15.65, abs=5e-3)


@pytest.mark.parametrize(("alpha", "in_spam"), [(1, 1 / 11_000), (0.1, 1 / 20_000)])
def test_smoothing(alpha, in_spam):
    # Ham holds each of the 10,000 words once, so there each has 1/10,000 at any α.
    words = {str(i): (int(i < 1000), 1) for i in range(10_000)}
    model = plain_model_of(Counts.of([learned(1, 1, words)]), alpha=alpha)
    assert math.exp(model.evidence(text("9999"))) / 10_000 == approx(in_spam)


def test_categorical():
    # Ham holds every value equally often, so there each has 1/3 or 1/2.
    spam = [{"a": a, "b": b, "c": c} for a, b, c in ["xxx", "xxx", "yxx", "yxy", "zyy"]]
    ham = [{"a": a, "b": b, "c": a} for a in "xyz" for b in "xy"]
    model = plain_model_of(signal_counts(spam, ham))

    def in_spam(name, values):
        return [math.exp(model.evidence(text(**{name: value}))) / len(values) for value in values]

    assert in_spam("a", "xyz") == approx([3 / 8, 3 / 8, 2 / 8])
    assert in_spam("b", "xy") == approx([5 / 7, 2 / 7])
    assert in_spam("c", "xyz")[2] == approx(1 / 8)


def test_bernoulli():
    # In ham the word has (2 + 1) / (4 + 2), which is 1/2 whether it is present or absent.
    model = plain_model_of(Counts.of([learned(5, 4, {"lunch": (0, 2)})]), model="bernoulli")
    assert math.exp(model.evidence(text("lunch"))) / 2 == approx(1 / 7)
    assert math.exp(model.evidence(text(""))) / 2 == approx(6 / 7)


def test_gaussian():
    spam, ham = ([{"x": x, "y": x + 1} for x in xs] for xs in ((1, 2, 3), (6, 7, 8)))
    assert plain_model_of(signal_counts(spam, ham)).evidence(text(x=4, y=5)) == approx(7.5)
    model = plain_model_of(signal_counts([{"x": -1}, {"x": 1}], [{"x": 2}, {"x": 6}]))
    assert model.evidence(text(x=1.5)) == approx(0.349, abs=5e-4)


def test_tfidf():
    counts = Counts.of([learned(4, 4, {"win": (2, 0), "the": (4, 4), "lunch": (1, 3)})])
    win, lunch = math.log(8 / 2), math.log(8 / 4)
    in_spam, in_ham = (2 * win + 1) / (2 * win + lunch + 3), 1 / (3 * lunch + 3)
    model = plain_model_of(counts, weighting="tfidf")
    assert model.evidence(text("win win the")) == approx(2 * win * math.log(in_spam / in_ham))
