"""The evidence of a message's tokens, under any event model, weighting and vocabulary."""

import math
from typing import NamedTuple

import numpy as np

from postprior_model.counts import Counts
from postprior_model.counts.rows import HAM, SPAM, Keys, Pairs
from postprior_model.counts.summary import FIELDS, TOKENS
from postprior_model.events.base import (
    KEY_FIELD,
    NONE,
    TERMS,
    EventModel,
    Floats,
    Messages,
    Seen,
    log_table,
)
from postprior_model.events.bernoulli import Bernoulli
from postprior_model.events.complement import Complement
from postprior_model.events.damping import damp
from postprior_model.events.multinomial import Multinomial
from postprior_model.events.shortcut import damped_multinomial, held_out_multinomial
from postprior_model.events.tfidf import inverse_frequencies
from postprior_model.events.vocabulary import Vocabulary
from postprior_model.kernels import kernel
from postprior_model.message import LABELS, Label
from postprior_model.settings import Settings
from postprior_model.tokens import Tokenizer, Tokens

_EVENT_MODELS: dict[str, type[EventModel]] = {
    "multinomial": Multinomial,
    "complement": Complement,
    "bernoulli": Bernoulli,
}


class Weighed(NamedTuple):
    """One message's text evidence, with its workings."""

    pairs: Pairs
    log_ratios: Floats
    by_token: Floats
    by_field: Floats
    """These shares add up to the evidence."""


class TextModel:
    """An event model fitted to one state of the counts."""

    def __init__(self, tokenizer: Tokenizer, counts: Counts, settings: Settings) -> None:
        self._counts = counts
        self._settings = settings
        self._kind = _EVENT_MODELS[settings.model]
        self._vocabulary = Vocabulary(tokenizer, settings)
        self._messages = counts.messages["spam"], counts.messages["ham"]
        self._totals: dict[Messages, Floats] = {}
        self._events = self._kind(settings, self._messages, self._totals_at(self._messages))
        self._shortcut: tuple[float, Floats, Floats] | None = None
        damped = settings.combine == "fields"
        if damped and isinstance(self._events, Multinomial) and not self._needs_bands():
            self._shortcut = settings.alpha, log_table(settings.alpha), self._events.shifts

    def evidence(self, tokens: Tokens) -> float:
        if self._shortcut and tokens.counts is None:
            by_field = np.empty(FIELDS)
            if self._counts.run_on_table(
                damped_multinomial, tokens.keys, *self._shortcut, by_field
            ):
                return math.fsum(by_field.tolist())
        return self._evidence(self._events, tokens, self._look_up(tokens.keys))

    def weigh(self, tokens: Tokens) -> Weighed:
        seen, by_token = self._look_up(tokens.keys), np.empty(len(tokens.keys))
        by_field = self._shares(self._events, tokens, seen, by_token)
        return Weighed(seen.pairs, self._events.log_ratios(seen), by_token, by_field)

    def held_out_evidence(self, tokens: Tokens, label: Label) -> float:
        """What `evidence` would give after unlearning this message, at the cost of its size."""
        keys, column = tokens.keys, LABELS.index(label)
        messages = self._messages[SPAM] - (column == SPAM), self._messages[HAM] - (column == HAM)
        if self._shortcut and tokens.counts is None and min(messages) >= 0:
            by_field, totals = np.empty(FIELDS), self._totals_at(messages).copy()
            arguments = keys, column, messages, totals, *self._shortcut[:2], by_field
            is_settled = self._counts.run_on_table(held_out_multinomial, *arguments)
            if is_settled and not math.isnan(by_field[0]):
                return math.fsum(by_field.tolist())
        before = self._counts.look_up(keys)
        after = before.copy()
        after[:, column] -= 1 if tokens.counts is None else tokens.counts
        if min(messages) < 0 or after.min(initial=0) < 0:
            raise ValueError(f"cannot hold out a message that was not learned as {label}")
        self._vocabulary.restrict(keys, before)
        self._vocabulary.restrict(keys, after)
        # No other token's counts change, so only this message's part of the totals is replaced.
        seen = self._seen(keys, after, messages)
        old_part = self._add_up(self._seen(keys, before, messages), NONE, messages)
        totals = self._totals_at(messages) - old_part + self._add_up(seen, NONE, messages)
        return self._evidence(self._kind(self._settings, messages, totals), tokens, seen)

    def _evidence(self, events: EventModel, tokens: Tokens, seen: Seen) -> float:
        return math.fsum(self._shares(events, tokens, seen, NONE).tolist())

    def _shares(self, events: EventModel, tokens: Tokens, seen: Seen, by_token: Floats) -> Floats:
        """Each field's share of the evidence. Fills in each token's, unless that is `NONE`."""
        log_ratios, amounts = events.log_ratios(seen), seen.weights
        if tokens.counts is not None:
            amounts = tokens.counts.astype(np.float64) * (amounts if len(amounts) else 1.0)
        by_field = np.zeros(FIELDS)
        if self._settings.combine == "fields":
            damp(tokens.keys, log_ratios, amounts, by_field, by_token)
        else:
            terms = log_ratios * amounts if len(amounts) else log_ratios
            by_token[:] = terms[: len(by_token)]
            by_field += np.bincount((tokens.keys & KEY_FIELD).astype(np.intp), terms, FIELDS)
        return by_field if events.absent is None else by_field + events.absent

    def _look_up(self, keys: Keys) -> Seen:
        pairs = self._counts.look_up(keys)
        self._vocabulary.restrict(keys, pairs)
        return self._seen(keys, pairs, self._messages)

    def _seen(self, keys: Keys, pairs: Pairs, messages: Messages) -> Seen:
        if self._settings.weighting == "tfidf":
            return Seen(keys, pairs, inverse_frequencies(pairs, sum(messages)))
        return Seen(keys, pairs, NONE)

    def _needs_bands(self) -> bool:
        """Whether the totals are more than the sums that the counts keep anyway."""
        weighted = self._settings.weighting != "none"
        return self._kind.has_terms or weighted or not self._vocabulary.is_whole

    def _totals_at(self, messages: Messages) -> Floats:
        """The totals of the present token counts, were there this many messages."""
        if messages not in self._totals:
            if self._needs_bands():
                keys, pairs, sizes = self._vocabulary.bands(self._counts)
                totals = self._add_up(self._seen(keys, pairs, messages), sizes, messages)
            else:
                totals = np.zeros((FIELDS, TERMS + 2))
                totals[:, :TERMS] = self._counts.fields
            self._totals[messages] = totals
        return self._totals[messages]

    def _add_up(self, seen: Seen, sizes: Floats, messages: Messages) -> Floats:
        totals = np.zeros((FIELDS, TERMS + 2))
        _add_up(*seen, sizes, self._kind.terms(self._settings.alpha, messages, seen), totals)
        return totals


@kernel(nogil=True)
def _add_up(
    keys: Keys,
    pairs: Pairs,
    weights: Floats,
    sizes: Floats,
    terms: Floats,
    totals: Floats,
) -> None:
    """Adds each known token to its field's totals. With `sizes`, a row is that many tokens."""
    for i in range(len(keys)):
        field = keys[i] & KEY_FIELD
        size = np.float64((pairs[i, SPAM] | pairs[i, HAM]) != 0)
        if len(sizes):
            size *= sizes[i]
        weight = weights[i] if len(weights) else 1.0
        totals[field, TOKENS] += size
        for label in range(2):
            totals[field, label] += size * weight * pairs[i, label]
            totals[field, TERMS + label] += size * terms[i, label]
