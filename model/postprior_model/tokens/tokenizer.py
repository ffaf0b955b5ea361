"""A message's tokens, and the tokenizer that a model's options name."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from postprior_model.message import Message, Signals
from postprior_model.tokens.fields import Field
from postprior_model.tokens.options import TokenizerOptions
from postprior_model.tokens.scan import scan

_DEFAULT_OPTIONS = TokenizerOptions()


@dataclass(frozen=True, slots=True)
class Tokens:
    """All that the model learns or scores of one message. It holds no mail text."""

    keys: NDArray[np.uint64]
    """Distinct, never zero, in a deterministic order."""
    counts: NDArray[np.uint32] | None = None
    """How often each key counts; `None` means once each."""
    signals: Signals = field(default_factory=dict)


class Tokenizer:
    """Turns messages into tokens. Safe to share between threads."""

    def __init__(self, options: TokenizerOptions = _DEFAULT_OPTIONS) -> None:
        self.options = options

    def tokenize(self, message: Message) -> Tokens:
        """The same message gives the same tokens in every process and every release."""
        found = np.concatenate([keys for _, keys, _ in self._scans(message)])
        keys, counts = np.unique(found, return_counts=True)
        counted = counts.astype(np.uint32) if self.options.term_counts else None
        return Tokens(keys, counted, message.signals)

    def describe(self, message: Message) -> dict[int, str]:
        """Readable text for each of the message's keys."""
        return {
            key: text[start:end]
            for text, keys, spans in self._scans(message)
            for key, (start, end) in zip(keys.tolist(), spans.tolist(), strict=True)
        }

    def keys_of_words(self, words: Iterable[str]) -> NDArray[np.uint64]:
        """The keys that these words have on their own, in every field of words."""
        text = " ".join(words)
        single = Tokenizer(self.options.model_copy(update={"ngram_min": 1, "ngram_max": 1}))
        return single.tokenize(Message(b"", subject=text, body=text)).keys

    def _scans(
        self, message: Message
    ) -> Iterator[tuple[str, NDArray[np.uint64], NDArray[np.int64]]]:
        low, high = self.options.ngram_min, self.options.ngram_max
        if self.options.tokenizer == "words-1":
            words = re.findall(r"\w\w+", f"{message.subject}\n{message.body}".lower())
            parts = [(" ".join(words), Field.BODY, Field.BODY, len(words))]
        else:
            headers = " ".join(f"{name} {value}" for name, value in message.headers)
            parts = [
                (message.body, Field.BODY, Field.PAIRS, 1000),
                (message.subject, Field.SUBJECT, Field.SUBJECT, 100),
                (headers, Field.HEADERS, Field.HEADERS, 300),
                (" ".join(message.structure), Field.STRUCTURE, Field.STRUCTURE, 100),
                (" ".join(message.links), Field.LINKS, Field.LINKS, 100),
            ]
        for text, single, pair, most in parts:
            text = text.lower()
            codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
            yield text, *scan(codes, int(single), int(pair), low, high, most)
