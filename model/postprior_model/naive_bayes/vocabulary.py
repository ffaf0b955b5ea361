"""`min_df` and stop words: tokens that stay in the counts, but score as if never learned."""

from functools import lru_cache

import numpy as np

from postprior_model.counts import Counts
from postprior_model.counts.counts_of_counts import TokenGroups
from postprior_model.counts.hash_table import HashTable
from postprior_model.counts.token_counts import Keys, Pairs
from postprior_model.naive_bayes.counted import zero_ignored
from postprior_model.settings import Settings
from postprior_model.tokens import Tokenizer

_NO_STOPS: Pairs = np.empty((0, 2), np.int64)


class Vocabulary:
    """The tokens that are scored. The totals omit the others too, as scikit-learn's do."""

    def __init__(self, tokenizer: Tokenizer, settings: Settings) -> None:
        self._min_df = settings.min_df
        self._stop = _stop_list(tokenizer, settings.stop_words) if settings.stop_words else None
        self.is_whole = self._min_df == 1 and self._stop is None

    def restrict(self, keys: Keys, pairs: Pairs) -> None:
        """Sets the counts of ignored tokens to zero, in place."""
        if not self.is_whole:
            stopped = (
                self._stop[1].look_up(keys, None, release_gil=False) if self._stop else _NO_STOPS
            )
            zero_ignored(pairs, self._min_df, stopped)

    def groups(self, counts: Counts) -> TokenGroups:
        """All tokens that are scored, grouped by their counts."""
        counts_of_counts = counts.counts_of_counts()
        if self._stop:
            keys = self._stop[0]
            pairs = counts.look_up(keys)
            counts_of_counts = counts_of_counts.moved(keys, pairs, np.zeros_like(pairs))
        groups = counts_of_counts.groups()
        zero_ignored(groups.pairs, self._min_df, _NO_STOPS)
        return groups


@lru_cache(maxsize=8)
def _stop_list(tokenizer: Tokenizer, words: tuple[str, ...]) -> tuple[Keys, HashTable]:
    """The words' keys, and a table that has a count for those alone."""
    keys = np.unique(tokenizer.keys_of_words(words))
    return keys, HashTable.of(keys, np.ones((len(keys), 2), np.int64))
