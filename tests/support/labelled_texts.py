"""Seeded texts whose labels overlap enough for a filter to make mistakes."""

import random

from postprior_model import TokenizerOptions, read_text
from postprior_model.evaluation import Example
from postprior_model.tokens import Tokenizer

_WORDS = [a + b + c for a in "bdfgklmnps" for b in "aeiou" for c in "lmnrst"]


def labelled_texts(count, seed=0):
    """About a third is spam. Pairs of label and text."""
    generator = random.Random(seed)
    texts = []
    for _ in range(count):
        label = "spam" if generator.random() < 1 / 3 else "ham"
        own = _WORDS[:40] if label == "spam" else _WORDS[-40:]
        words = [generator.choice(own if generator.random() < 0.3 else _WORDS) for _ in range(12)]
        texts.append((label, " ".join(words)))
    return texts


def rows_of(texts):
    tokenizer = Tokenizer(TokenizerOptions())
    messages = [(read_text(text), label) for label, text in texts]
    return [Example(each.identity, tokenizer.tokenize(each), label) for each, label in messages]


def write_table(path, texts):
    path.write_text("".join(f"{label}\t{text}\n" for label, text in texts), encoding="utf-8")
    return str(path)
