"""The Naive Bayes models for text, which turn counts into evidence."""

from postprior_model.naive_bayes.text import TextModel

__all__ = ["TextModel"]
