"""The Postprior library: bytes and numbers in, values out.

The names exported here are its public interface. The modules below may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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

_MODULES = {
    "classifier": ["Classifier"],
    "mail": ["read_mail", "read_text"],
    "message": ["Label", "Message"],
    "prevalence": ["Estimate"],
    "score": ["Explanation", "Score"],
    "settings": ["Settings"],
    "tokens": ["TokenizerOptions"],
}


def __getattr__(name: str) -> object:
    # On first use, so that a command which only reads settings does not wait for numba.
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
