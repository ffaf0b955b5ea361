"""Messages to tokens: stable 64-bit keys, each in one field."""

from postprior_model.tokens.fields import FIELD_MASK, FIELD_WEIGHTS, Field
from postprior_model.tokens.options import TokenizerOptions
from postprior_model.tokens.tokenizer import Tokenizer, Tokens

__all__ = ["FIELD_MASK", "FIELD_WEIGHTS", "Field", "Tokenizer", "TokenizerOptions", "Tokens"]
