"""Counts to evidence: the Naive Bayes event models for text, and how their terms combine."""

from postprior_model.events.text import TextModel

__all__ = ["TextModel"]
