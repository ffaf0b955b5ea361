"""Messages to tokens: stable 64-bit keys, each in one field.

What a released tokenizer yields is part of the stored format, and never changes.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from postprior_model.tokens.fields import FIELD_MASK, Field
from postprior_model.tokens.options import TokenizerOptions

if TYPE_CHECKING:
    from postprior_model.tokens.tokenizer import Tokenizer, Tokens

__all__ = ["FIELD_MASK", "Field", "Tokenizer", "TokenizerOptions", "Tokens"]


def __getattr__(name: str) -> object:
    # On first use, so that a command which only reads options does not wait for numba.
    if name in ("Tokenizer", "Tokens"):
        return getattr(import_module(f"{__name__}.tokenizer"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
