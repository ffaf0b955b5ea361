"""words-1 is scikit-learn's CountVectorizer."""

import random

import pytest
from sklearn.feature_extraction.text import CountVectorizer

from postprior_model.message import Message
from postprior_model.tokens import FIELD_MASK, Field, Tokenizer, TokenizerOptions

FRAGMENTS = [
    *"   \n.,'-_aIß7",
    "free",
    "FREE",
    "don't",
    "2026",
    "Привет",
    "免费",
    "İ",
    "e\u0301",
    "ΟΔΟΣ",
]


def assert_equals_scikit_learn(message, ngram_min, ngram_max, term_counts):
    options = TokenizerOptions(
        tokenizer="words-1", ngram_min=ngram_min, ngram_max=ngram_max, term_counts=term_counts
    )
    tokenizer = Tokenizer(options)
    tokens, described = tokenizer.tokenize(message), tokenizer.describe(message)
    terms = [described[key] for key in tokens.keys.tolist()]
    counts = tokens.counts.tolist() if term_counts else [1] * len(terms)

    vectorizer = CountVectorizer(ngram_range=(ngram_min, ngram_max), binary=not term_counts)
    row = vectorizer.fit_transform([f"{message.subject}\n{message.body}"]).toarray()[0]

    expected = zip(vectorizer.get_feature_names_out(), row, strict=True)
    assert sorted(zip(terms, counts, strict=True)) == sorted(expected)
    assert all(tokens.keys & FIELD_MASK == Field.BODY)


@pytest.mark.parametrize("term_counts", [False, True])
@pytest.mark.parametrize("sizes", [(1, 1), (1, 2), (2, 3), (1, 5)])
def test_terms_and_counts_equal_scikit_learn(sizes, term_counts):
    rng = random.Random(1)
    for _ in range(30):
        subject, body = ("".join(rng.choices(FRAGMENTS, k=length)) for length in (8, 300))
        message = Message(b"", subject, body, headers=(("from", "ignored"),))
        assert_equals_scikit_learn(message, *sizes, term_counts)


def test_the_whole_text_is_read():
    body = " ".join(f"word{number}" for number in range(70_000)) + " " + "x" * 40_000

    assert_equals_scikit_learn(Message(b"", body=body), 1, 1, True)


def test_a_text_without_words_has_no_tokens():
    tokenizer = Tokenizer(TokenizerOptions(tokenizer="words-1", term_counts=True))
    tokens = tokenizer.tokenize(Message(b"", body="a ! \ud800"))

    assert (tokens.keys.tolist(), tokens.counts.tolist()) == ([], [])


def test_stop_words_have_the_keys_of_single_words():
    tokenizer = Tokenizer(TokenizerOptions(tokenizer="words-1"))
    described = tokenizer.describe(Message(b"", body="the end"))

    assert [described[key] for key in tokenizer.keys_of_words(["THE"]).tolist()] == ["the"]


@pytest.mark.parametrize(
    "options", [{"ngram_min": 3}, {"ngram_min": 0}, {"ngram_max": 6}, {"tokenizer": "mail-2"}]
)
def test_impossible_options_are_refused_by_name(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        TokenizerOptions(**options)
