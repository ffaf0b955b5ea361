"""The Postprior library: bytes and numbers in, values out.

The names exported here are its public interface. The modules below may change in any release.
"""

from postprior_model.classifier import Classifier
from postprior_model.mail import read_mail, read_text
from postprior_model.message import Label, Message
from postprior_model.prevalence import Estimate
from postprior_model.score import Explanation, Score
from postprior_model.settings import Settings
from postprior_model.tokens import TokenizerOptions

__all__ = [
    "Classifier",
    "Estimate",
    "Explanation",
    "Label",
    "Message",
    "Score",
    "Settings",
    "TokenizerOptions",
    "read_mail",
    "read_text",
]
