"""The evidence of a message's tokens, under any event model, weighting and vocabulary."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from postprior_model.counts import Counts
from postprior_model.counts.rows import HAM, SPAM, Keys, Pairs
from postprior_model.counts.summary import FIELDS, TOKENS
from postprior_model.events.base import TERMS, EventModel, Floats, Messages, Seen
from postprior_model.events.bernoulli import Bernoulli
from postprior_model.events.complement import Complement
from postprior_model.events.damping import damping
from postprior_model.events.multinomial import Multinomial
from postprior_model.events.tfidf import inverse_frequencies
from postprior_model.events.vocabulary import Vocabulary
from postprior_model.message import LABELS, Label
from postprior_model.settings import Settings
from postprior_model.tokens import Tokenizer, Tokens

_EVENT_MODELS: dict[str, type[EventModel]] = {
    "multinomial": Multinomial,
    "complement": Complement,
    "bernoulli": Bernoulli,
}
_FIELD_MASK = np.uint64(FIELDS - 1)
_UNDAMPED = np.ones(FIELDS)


class Weighed(NamedTuple):
    """One message's text evidence, with its workings."""

    seen: Seen
    log_ratios: Floats
    """By token. Meaningless for a token that is not known."""
    factors: Floats
    """By field: what its sum was multiplied by."""
    shares: Floats
    """By field. They add up to the evidence."""

    @property
    def evidence(self) -> float:
        return math.fsum(self.shares.tolist())

    def token_shares(self, tokens: Tokens) -> Floats:
        """What each token added to its field's share."""
        keys, pairs, weights = self.seen
        shares: Floats = self.log_ratios * pairs.any(axis=1) * self.factors[keys & _FIELD_MASK]
        for amounts in (tokens.counts, weights):
            if amounts is not None:
                shares *= amounts
        return shares


class TextModel:
    """An event model fitted to one state of the counts."""

    def __init__(self, tokenizer: Tokenizer, counts: Counts, settings: Settings) -> None:
        self._counts = counts
        self._settings = settings
        self._kind = _EVENT_MODELS[settings.model]
        self._vocabulary = Vocabulary(tokenizer, settings)
        self._messages = counts.messages["spam"], counts.messages["ham"]
        self._totals: dict[Messages, Floats] = {}
        self._events = self._kind(settings.alpha, self._messages, self._totals_at(self._messages))

    def weigh(self, tokens: Tokens) -> Weighed:
        pairs = self._counts.look_up(tokens.keys)
        self._vocabulary.restrict(tokens.keys, pairs)
        return self._weigh(self._events, tokens, self._seen(tokens.keys, pairs, self._messages))

    def weigh_held_out(self, tokens: Tokens, label: Label) -> Weighed:
        """What `weigh` would give after unlearning this message, at the cost of its size."""
        keys, column = tokens.keys, LABELS.index(label)
        messages = self._messages[SPAM] - (column == SPAM), self._messages[HAM] - (column == HAM)
        before = self._counts.look_up(keys, release_gil=True)
        after = before.copy()
        after[:, column] -= 1 if tokens.counts is None else tokens.counts
        if min(messages) < 0 or after.min(initial=0) < 0:
            raise ValueError(f"cannot hold out a message that was not learned as {label}")
        self._vocabulary.restrict(keys, before)
        self._vocabulary.restrict(keys, after)
        # No other token's counts change, so only this message's part of the totals is replaced.
        seen = self._seen(keys, after, messages)
        old_part = self._add_up(self._seen(keys, before, messages), None, messages)
        totals = self._totals_at(messages) - old_part + self._add_up(seen, None, messages)
        return self._weigh(self._kind(self._settings.alpha, messages, totals), tokens, seen)

    def _weigh(self, events: EventModel, tokens: Tokens, seen: Seen) -> Weighed:
        log_ratios = events.log_ratios(seen)
        sums, known = np.zeros(FIELDS), np.zeros(FIELDS)
        _by_field(*seen, tokens.counts, log_ratios, sums, known)
        if events.absent is not None:
            sums += events.absent
        factors = damping(known) if self._settings.combine == "fields" else _UNDAMPED
        return Weighed(seen, log_ratios, factors, sums * factors)

    def _seen(self, keys: Keys, pairs: Pairs, messages: Messages) -> Seen:
        if self._settings.weighting == "tfidf":
            return Seen(keys, pairs, inverse_frequencies(pairs, sum(messages)))
        return Seen(keys, pairs, None)

    def _totals_at(self, messages: Messages) -> Floats:
        """The totals of the present token counts, were there this many messages."""
        if messages not in self._totals:
            weighted = self._settings.weighting != "none"
            if self._kind.has_terms or weighted or not self._vocabulary.is_whole:
                keys, pairs, sizes = self._vocabulary.bands(self._counts)
                totals = self._add_up(self._seen(keys, pairs, messages), sizes, messages)
            else:
                totals = np.zeros((FIELDS, TERMS + 2))
                totals[:, :TERMS] = self._counts.fields
            self._totals[messages] = totals
        return self._totals[messages]

    def _add_up(self, seen: Seen, sizes: NDArray[np.int64] | None, messages: Messages) -> Floats:
        totals = np.zeros((FIELDS, TERMS + 2))
        _add_up(*seen, sizes, self._kind.terms(self._settings.alpha, messages, seen), totals)
        return totals


@njit(cache=True)
def _by_field(
    keys: Keys,
    pairs: Pairs,
    weights: Floats | None,
    counts: NDArray[np.uint32] | None,
    log_ratios: Floats,
    sums: Floats,
    known: Floats,
) -> None:
    """Adds each known token to its field: its log ratio to `sums`, and itself to `known`."""
    for i in range(len(keys)):
        amount = np.float64((pairs[i, SPAM] | pairs[i, HAM]) != 0)
        if weights is not None:
            amount *= weights[i]
        if counts is not None:
            amount *= counts[i]
        sums[keys[i] & _FIELD_MASK] += amount * log_ratios[i]
        known[keys[i] & _FIELD_MASK] += amount * amount


@njit(cache=True, nogil=True)
def _add_up(
    keys: Keys,
    pairs: Pairs,
    weights: Floats | None,
    sizes: NDArray[np.int64] | None,
    terms: Floats,
    totals: Floats,
) -> None:
    """Adds each known token to its field's totals. With `sizes`, a row is that many tokens."""
    for i in range(len(keys)):
        field = keys[i] & _FIELD_MASK
        size = np.float64((pairs[i, SPAM] | pairs[i, HAM]) != 0)
        if sizes is not None:
            size *= sizes[i]
        weight = 1.0 if weights is None else weights[i]
        totals[field, TOKENS] += size
        for label in range(2):
            totals[field, label] += size * weight * pairs[i, label]
            totals[field, TERMS + label] += size * terms[i, label]
