"""Everything that has been learned, as one thread scores from it while another adds to it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from postprior_model.counts.delta import SHARDS, TOTALS_SHARD, Delta
from postprior_model.counts.rows import (
    HAM,
    NO_ROWS,
    SPAM,
    TOKEN_SHARDS,
    Keys,
    Pairs,
    Rows,
    add_by_shard,
)
from postprior_model.counts.signal_sums import NO_SIGNALS, SignalSums
from postprior_model.counts.spectrum import Spectrum
from postprior_model.counts.summary import EMPTY_SUMMARY, TOKENS, Summary
from postprior_model.counts.table import Table
from postprior_model.message import Label

_WALK = 32
"""Shards in one step of a walk through the vocabulary. It bounds the memory that takes."""


class _View(NamedTuple):
    """Replaced as a whole, so that a reader never pairs a table with the wrong overlay."""

    table: Table
    writes: int
    """The table's `writes` for which this view holds."""
    overlay: Table | None
    """The present counts of the keys that changed since."""

    def stale(self) -> bool:
        return self.table.writes > self.writes


def _fresh_view(overlay: Table | None) -> _View:
    return _View(Table.sized_for(EMPTY_SUMMARY.shards), 0, overlay)


class Counts:
    """Exact counts of messages, tokens and signals.

    A write has two steps, and neither blocks a reader. `plus` returns new counts that keep the
    change beside the table they share with the old ones. Once readers have moved on to them,
    `settle` writes the change into that table. From then on the old counts may not be read:
    they raise `RuntimeError` rather than give a wrong answer. One thread writes at a time.
    """

    def __init__(self) -> None:
        self.messages: dict[Label, int] = {"spam": 0, "ham": 0}
        self.signals: SignalSums = NO_SIGNALS
        self._summary: Summary = EMPTY_SUMMARY
        self._view = _fresh_view(None)
        self._spectrum: Spectrum | None = None

    @staticmethod
    def of(deltas: Sequence[Delta]) -> "Counts":
        """The sum of `deltas`, in a table that is sized once."""
        totals = Delta.sum(replace(delta, rows=NO_ROWS) for delta in deltas)
        counts, _ = Counts()._summed(totals, NO_ROWS.pairs)
        # Shard by shard, so that loading needs little memory beyond the deltas and the table.
        shards = add_by_shard(delta.rows for delta in deltas)
        for rows in shards:
            counts._summary, _ = counts._summary.after(rows, np.zeros_like(rows.pairs))
        counts._view = _View(Table.of_parts(shards, counts._summary.shards), 0, None)
        return counts

    def plus(self, delta: Delta) -> "Counts":
        """These counts and `delta`, at the cost of its size. `self` does not change.

        Raises `ValueError` if a count would fall below zero.
        """
        keys, tokens = delta.rows.keys, self.tokens
        table, writes, earlier = self._view
        before = self.look_up(keys, release_gil=True)
        counts, after = self._summed(delta, before)
        overlay = Table.of(keys, after)
        if earlier is not None:
            overlay = earlier.joined(overlay)
        # Empty counts share no table, so they stay fit for reuse.
        counts._view = _View(table, writes, overlay) if tokens else _fresh_view(overlay)
        # With a long backlog, nobody is reading the spectrum, or making it anew is as cheap.
        spectrum = self._spectrum
        if spectrum is not None and spectrum.backlog < tokens // 16 + 1024:
            counts._spectrum = spectrum.moved(keys, before, after) if len(keys) else spectrum
        return counts

    def settle(self) -> None:
        """Writes what `plus` added into the shared table, which grows or shrinks as needed."""
        view = table, _, overlay = self._view
        if overlay is None:
            return
        self._check(view)
        # This view stays good through the write that is about to begin: the overlay hides it.
        self._view = _View(table, table.writes + 1, overlay)
        table = table.absorb(overlay, self._summary.shards)
        self._view = _View(table, table.writes, None)

    def look_up(self, keys: Keys, *, release_gil: bool = False) -> Pairs:
        """A new array with the spam and the ham count of each key.

        A scoring thread keeps the GIL: winning it back would take longer than the look-up.
        """
        view = self._view
        pairs = view.table.look_up(keys, view.overlay, release_gil=release_gil)
        self._check(view)
        return pairs

    def run_on_table(self, kernel: Callable[..., object], *arguments: object) -> bool:
        """Calls `kernel(words, starts, *arguments)` if the table is settled, and says so."""
        view = self._view
        if view.overlay is not None:
            return False
        kernel(view.table.words, view.table.starts, *arguments)
        self._check(view)
        return True

    def shard(self, index: int) -> Delta:
        """The absolute counts of one shard, at the cost of its size."""
        if not 0 <= index < SHARDS:
            raise IndexError(f"shards are numbered 0 to {SHARDS - 1}, not {index}")
        if index == TOTALS_SHARD:
            return Delta(NO_ROWS, self.messages["spam"], self.messages["ham"], self.signals)
        return Delta(self._rows(index, index + 1))

    def spectrum(self) -> Spectrum:
        """The counts of counts. The first call walks the vocabulary; `plus` then carries them."""
        spectrum = self._spectrum or Spectrum.of(
            self._rows(i, i + _WALK) for i in range(0, TOKEN_SHARDS, _WALK)
        )
        self._spectrum = spectrum = spectrum.caught_up()
        return spectrum

    @property
    def fields(self) -> NDArray[np.int64]:
        """For each field: the sum of its counts in spam, the same in ham, and its vocabulary."""
        return self._summary.fields

    @property
    def tokens(self) -> int:
        """The size of the vocabulary."""
        return int(self._summary.fields[:, TOKENS].sum())

    @property
    def nbytes(self) -> int:
        """The table's memory. Once settled: at most 40 bytes a token, and 8.2 KB."""
        table, _, overlay = self._view
        return table.nbytes + (overlay.nbytes if overlay else 0)

    @property
    def checksum(self) -> str:
        """32 hex digits that depend on the counts alone, not on how they came about."""
        tokens = self._summary.digest.astype("<u8").tobytes()
        return blake2b(tokens + self.shard(TOTALS_SHARD).pack(), digest_size=16).hexdigest()

    def _summed(self, delta: Delta, before: Pairs) -> tuple["Counts", Pairs]:
        """New counts, still without a view, with `delta` in their sums; and its keys' counts."""
        counts = object.__new__(Counts)
        spam, ham = self.messages["spam"] + delta.spam, self.messages["ham"] + delta.ham
        if min(spam, ham) < 0:
            raise ValueError("the number of messages would fall below zero")
        counts.messages = {"spam": spam, "ham": ham}
        counts.signals = self.signals.plus(delta.signals)
        if counts.signals.is_negative(delta.signals.by_name):
            raise ValueError("a signal's count would fall below zero")
        counts._summary, after = self._summary.after(delta.rows, before)
        counts._spectrum = None
        return counts, after

    def _rows(self, first: int, end: int) -> Rows:
        table, _, overlay = self._view
        keys = np.concatenate([each.keys_in(first, end) for each in (table, overlay) if each])
        keys.sort()
        keys = keys[1:][keys[1:] != keys[:-1]]  # Drops repeats, and the zeros of the free slots.
        pairs = self.look_up(keys, release_gil=True)
        (known,) = (pairs[:, SPAM] | pairs[:, HAM]).nonzero()
        return Rows(keys[known], pairs.take(known, axis=0))

    def _check(self, view: _View) -> None:
        # The second look covers a read during which these very counts were settled.
        if view.stale() and self._view.stale():
            raise RuntimeError("these counts are out of date: later ones have been settled")
