"""Messages to tokens: stable 64-bit keys, each in one field.

What a released tokenizer yields is part of the stored format, and never changes.
"""

from postprior_model.tokens.fields import FIELD_MASK, Field
from postprior_model.tokens.options import TokenizerOptions
from postprior_model.tokens.tokenizer import Tokenizer, Tokens

__all__ = ["FIELD_MASK", "Field", "Tokenizer", "TokenizerOptions", "Tokens"]
