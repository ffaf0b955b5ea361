"""Shares a score's log-odds out among its fields, tokens and signals."""

from collections.abc import Mapping

import numpy as np

from postprior_model.calibration import Calibration
from postprior_model.calibration.odds import logit
from postprior_model.naive_bayes.text import TextShares
from postprior_model.score import Explanation, Score, SignalShare, TokenShare
from postprior_model.tokens import FIELD_MASK, Field, Tokens

_TOKENS_PER_LABEL = 15
_NEAR_ZERO = 1e-6


def explain(
    score: Score,
    calibration: Calibration,
    tokens: Tokens,
    texts: Mapping[int, str],
    text_shares: TextShares,
    signal_shares: Mapping[str, float],
) -> Explanation:
    """`text_shares` and `signal_shares` add up to `score.evidence`; `texts` names the keys."""
    # A calibration need not be straight. Every part is scaled by the slope of its chord from no
    # evidence to this message's, which is the one slope at which the parts add up.
    offset = calibration.log_ratio(0.0)
    reach = score.evidence if abs(score.evidence) > _NEAR_ZERO else _NEAR_ZERO
    slope = (calibration.log_ratio(reach) - offset) / reach

    fields = {field.name.lower(): slope * float(text_shares.by_field[field]) for field in Field}
    fields["signals"] = slope * sum(signal_shares.values())

    shares = text_shares.by_token
    order = np.argsort(-shares, kind="stable")
    spammy, hammy = order[shares[order] > 0], order[shares[order] < 0]
    strongest = []
    for i in [*spammy[:_TOKENS_PER_LABEL], *hammy[-_TOKENS_PER_LABEL:]]:
        key, (spam, ham) = int(tokens.keys[i]), text_shares.pairs[i].tolist()
        field = Field(key & FIELD_MASK).name.lower()
        share, log_ratio = slope * float(shares[i]), float(text_shares.log_ratios[i])
        strongest.append(TokenShare(texts[key], field, share, log_ratio, spam, ham))

    signals = [
        SignalShare(name, value, slope * signal_shares.get(name, 0.0))
        for name, value in sorted(tokens.signals.items())
    ]
    return Explanation(logit(score.prior), offset, fields, strongest, signals)
