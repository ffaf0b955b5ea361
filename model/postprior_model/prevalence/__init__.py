"""The share of spam in unlabelled traffic, and what follows from taking it as the prior."""

from postprior_model.prevalence.automatic import automatic_step
from postprior_model.prevalence.effects import Bar, Outcome, Preview, distribution, preview
from postprior_model.prevalence.estimate import Caution, Estimate, estimate_prevalence
from postprior_model.prevalence.leaning import leaning_on

__all__ = [
    "Bar",
    "Caution",
    "Estimate",
    "Outcome",
    "Preview",
    "automatic_step",
    "distribution",
    "estimate_prevalence",
    "leaning_on",
    "preview",
]
