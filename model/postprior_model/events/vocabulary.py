"""`min_df` and stop words: tokens that stay in the counts, but score as if never learned."""

from functools import lru_cache

import numpy as np

from postprior_model.counts import Counts
from postprior_model.counts.rows import HAM, SPAM, Keys, Pairs
from postprior_model.counts.spectrum import Bands
from postprior_model.counts.table import Table
from postprior_model.kernels import kernel
from postprior_model.settings import Settings
from postprior_model.tokens import Tokenizer

_NO_STOPS: Pairs = np.empty((0, 2), np.int64)


class Vocabulary:
    """The tokens that count. The others leave the totals too, as in scikit-learn's vectorizers."""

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
            _blank(pairs, self._min_df, stopped)

    def bands(self, counts: Counts) -> Bands:
        """All tokens that count, grouped by their counts."""
        spectrum = counts.spectrum()
        if self._stop:
            keys = self._stop[0]
            pairs = counts.look_up(keys)
            spectrum = spectrum.moved(keys, pairs, np.zeros_like(pairs))
        bands = spectrum.bands()
        _blank(bands.pairs, self._min_df, _NO_STOPS)
        return bands


@lru_cache(maxsize=8)
def _stop_list(tokenizer: Tokenizer, words: tuple[str, ...]) -> tuple[Keys, Table]:
    """The words' keys, and a table that has a count for those alone."""
    keys = np.unique(tokenizer.keys_of_words(words))
    return keys, Table.of(keys, np.ones((len(keys), 2), np.int64))


@kernel()
def _blank(pairs: Pairs, min_df: int, stopped: Pairs) -> None:
    for i in range(len(pairs)):
        keep = int(pairs[i, SPAM] + pairs[i, HAM] >= min_df)
        if len(stopped):
            keep *= 1 - stopped[i, SPAM]
        pairs[i, SPAM] *= keep
        pairs[i, HAM] *= keep
