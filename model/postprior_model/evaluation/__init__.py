"""Measures the filter on labelled messages, through the code that serves them."""

from postprior_model.evaluation.metrics import Figure, measure
from postprior_model.evaluation.replay import Example, Scores, cross_validate, replay
from postprior_model.evaluation.tuning import Tuning, tune

__all__ = ["Example", "Figure", "Scores", "Tuning", "cross_validate", "measure", "replay", "tune"]
