"""Each plain model equals its scikit-learn counterpart to 1e-9, after every batch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB

from postprior_model import Classifier, Settings, TokenizerOptions
from postprior_model.counts import Counts
from postprior_model.tokens import Tokens
from tests.support.counted import delta_of, occurrences, plain_model_of, random_lessons, settled

BATCH = 30


def batches(lessons):
    """After each batch: the counts, the lessons so far, and which of them are spam."""
    counts = Counts()
    for end in range(BATCH, len(lessons) + 1, BATCH):
        counts = settled(counts, delta_of(lessons[end - BATCH : end]))
        yield counts, lessons[:end], [label == "spam" for _, label in lessons[:end]]


def matrix(lessons, keys):
    rows = [occurrences(tokens) for tokens, _ in lessons]
    return np.array([[row.get(key, 0) for key in keys] for row in rows], float)


def log_odds(fitted, rows):
    ham, spam = fitted.predict_joint_log_proba(rows).T
    return spam - ham


@pytest.mark.parametrize("alpha", [1.0, 0.01])
@pytest.mark.parametrize(
    ("name", "weighting", "min_df", "term_counts"),
    [
        ("multinomial", "none", 1, False),
        ("multinomial", "none", 1, True),
        ("multinomial", "none", 3, False),
        ("multinomial", "tfidf", 1, False),
        ("multinomial", "tfidf", 2, False),
        ("complement", "none", 1, False),
        ("complement", "none", 1, True),
        ("complement", "tfidf", 2, False),
        ("bernoulli", "none", 1, False),
        ("bernoulli", "none", 3, False),
    ],
)
def test_text_models(name, weighting, min_df, term_counts, alpha):
    lessons = random_lessons(1, 5 * BATCH, term_counts=term_counts)
    unseen = lessons[-BATCH:]
    for counts, learned, is_spam in batches(lessons[:-BATCH]):
        keys = np.unique(np.concatenate([tokens.keys for tokens, _ in learned])).tolist()
        holders = (matrix(learned, keys) > 0).sum(axis=0)
        weights = np.log(len(learned) / holders) if weighting == "tfidf" else 1.0
        train, test = ((matrix(x, keys) * weights)[:, holders >= min_df] for x in (learned, unseen))

        model = plain_model_of(counts, model=name, weighting=weighting, min_df=min_df, alpha=alpha)
        scores = [model.score(tokens) for tokens, _ in unseen]
        if name == "complement":
            # It has no prior, and ours is scaled by the mean norm of the two labels' weights.
            scale = ComplementNB(alpha=alpha).fit(train, is_spam).feature_log_prob_.sum() / 2
            fitted = ComplementNB(alpha=alpha, norm=True).fit(train, is_spam)
            ours, theirs = [score.evidence for score in scores], scale * log_odds(fitted, test)
        else:
            fitted = (BernoulliNB if name == "bernoulli" else MultinomialNB)(alpha=alpha)
            ours = [score.log_odds for score in scores]
            theirs = log_odds(fitted.fit(train, is_spam), test)
        assert_allclose(ours, theirs, rtol=0, atol=1e-9)


def test_signals():
    rng = np.random.default_rng(2)
    spam = rng.random(4 * BATCH) < 0.4
    kinds = np.column_stack([rng.binomial(values, 0.35 + 0.3 * spam) for values in (1, 2)])
    numbers = np.column_stack([rng.normal(spam, 1 + spam / 4), rng.normal(5000 - 90 * spam, 200)])
    rows = [
        {"a": str(a), "b": str(b), "x": x, "y": y}
        for (a, b), (x, y) in zip(kinds.tolist(), numbers.tolist(), strict=True)
    ]
    empty = Tokens(np.empty(0, np.uint64))
    lessons = [
        (empty._replace(signals=row), "spam" if is_spam else "ham")
        for row, is_spam in zip(rows, spam, strict=True)
    ]
    for counts, learned, is_spam in batches(lessons):
        end = len(learned)
        categorical = CategoricalNB(alpha=0.5).fit(kinds[:end], is_spam)
        gaussian = GaussianNB(priors=[0.5, 0.5], var_smoothing=0).fit(numbers[:end], is_spam)
        theirs = log_odds(categorical, kinds[:end]) + log_odds(gaussian, numbers[:end])
        model = plain_model_of(counts, alpha=0.5)
        assert_allclose([model.score(x).log_odds for x, _ in learned], theirs, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("ngram_range", "stop_words"),
    [((1, 1), ()), ((1, 1), ("the", "at")), ((1, 3), ()), ((2, 2), ())],
)
def test_the_textbook_pipeline(ngram_range, stop_words):
    spam = ["Win the prize, win it NOW", "free free cash at the casino", "Claim the free prize"]
    ham = ["Lunch at the café?", "the meeting is at 10, bring the notes", "I win, lunch is free"]
    unseen = ["win the free lunch at the casino", "the meeting, the notes, the prize", "nothing"]
    vectorizer = CountVectorizer(ngram_range=ngram_range, stop_words=list(stop_words))
    fitted = MultinomialNB().fit(vectorizer.fit_transform(spam + ham), [True] * 3 + [False] * 3)

    low, high = ngram_range
    classifier = Classifier(
        Settings(alpha=1, combine="sum", calibration="none", stop_words=stop_words),
        TokenizerOptions(tokenizer="words-1", ngram_min=low, ngram_max=high, term_counts=True),
    )
    for text in spam + ham:
        classifier.learn(text, "spam" if text in spam else "ham")
    ours = [classifier.score(text).log_odds for text in unseen]
    assert_allclose(ours, log_odds(fitted, vectorizer.transform(unseen)), rtol=0, atol=1e-9)
