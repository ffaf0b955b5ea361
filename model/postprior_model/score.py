"""What scoring gives back."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["spam", "ham", "unsure"]


@dataclass(frozen=True, slots=True)
class TokenShare:
    """What one token did to a score."""

    token: str
    field: str
    log_odds: float
    """Its share of the score's log-odds, after damping and calibration."""
    log_ratio: float
    """The event model's log-likelihood ratio for one occurrence."""
    spam: int
    """How often it was learned in spam."""
    ham: int


@dataclass(frozen=True, slots=True)
class SignalShare:
    """What one signal did to a score; 0 if too little has been learned of it."""

    name: str
    value: str | float
    log_odds: float


@dataclass(frozen=True, slots=True)
class Explanation:
    """A score in parts: `prior_log_odds + offset + sum(fields.values())` is its log-odds."""

    prior_log_odds: float
    offset: float
    """The calibrated log-likelihood ratio of no evidence at all."""
    fields: dict[str, float]
    """The share of each field, and of the `signals`."""
    tokens: list[TokenShare]
    """Up to 15 for each label, from the most like spam to the most like ham."""
    signals: list[SignalShare]


@dataclass(frozen=True, slots=True)
class Score:
    """The filter's answer for one message."""

    verdict: Verdict
    probability: float
    """That the message is spam."""
    log_odds: float
    prior: float
    """The share of spam that was assumed."""
    evidence: float
    """The Naive Bayes sum, before calibration and prior."""
    reason: str | None = None
    """What is missing, while too little has been learned for any verdict but `unsure`."""
    explanation: Explanation | None = None
