"""A message's tokens, and the tokenizer that a model's options name."""

from collections.abc import Iterable
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from postprior_model.message import Message, Signals
from postprior_model.tokens import mail_1, words_1
from postprior_model.tokens.descriptions import ScannedText, Sources, Terms, read_excerpts
from postprior_model.tokens.fields import FIELD_MASK, Field
from postprior_model.tokens.options import TokenizerOptions

_DEFAULT_OPTIONS = TokenizerOptions()


class Tokens(NamedTuple):
    """All that the model learns or scores of one message. It holds no mail text."""

    keys: NDArray[np.uint64]
    """Distinct, never zero, in a deterministic order."""
    counts: NDArray[np.uint32] | None = None
    """How often each key counts; `None` means once each."""
    signals: Signals = MappingProxyType({})


class Tokenizer:
    """Turns messages into tokens. Safe to share between threads."""

    def __init__(self, options: TokenizerOptions = _DEFAULT_OPTIONS) -> None:
        self.options = options
        self._grams = (options.ngram_min, options.ngram_max, options.term_counts)

    def tokenize(self, message: Message) -> Tokens:
        """The same message gives the same tokens in every process and every release."""
        fewest, most, every = self._grams
        if self.options.tokenizer == "mail-1":
            found = mail_1.scan(message, self._grams)
            keys, counts = found.column("keys"), found.column("counts") if every else None
        else:
            terms = words_1.count_terms(message, fewest, most)
            # Two terms can be made to share a key, and then count as one.
            keys, rows = np.unique(words_1.keys_of_terms(terms), return_inverse=True)
            counts = np.bincount(rows, list(terms.values())).astype(np.uint32) if every else None
        return Tokens(keys, counts, message.signals)

    def trace(self, message: Message) -> tuple[Tokens, Sources]:
        """`tokenize`, with where each token comes from."""
        tokens = self.tokenize(message)
        if self.options.tokenizer == "mail-1":
            found = mail_1.last_scan()
            return tokens, ScannedText(*found.scanned, found.column("origins"))
        terms = words_1.count_terms(message, *self._grams[:2])
        return tokens, Terms(dict(zip(words_1.keys_of_terms(terms).tolist(), terms, strict=True)))

    def describe(self, message: Message) -> dict[int, str]:
        """Readable text for each of the message's keys."""
        tokens, sources = self.trace(message)
        found = read_excerpts(sources.excerpts(tokens.keys, np.arange(len(tokens.keys))))
        return {key: text for key, (_, text) in zip(tokens.keys.tolist(), found, strict=True)}

    def keys_of_words(self, words: Iterable[str]) -> NDArray[np.uint64]:
        """The sorted keys that these words have on their own, in the subject and in the body."""
        single = Tokenizer(TokenizerOptions(tokenizer=self.options.tokenizer, ngram_max=1))
        found = [single.tokenize(Message(b"", word, word)).keys for word in words]
        keys = np.unique(np.concatenate([np.empty(0, np.uint64), *found]))
        return np.extract(keys & FIELD_MASK != Field.STRUCTURE, keys)
