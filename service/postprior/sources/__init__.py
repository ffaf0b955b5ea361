"""Training files, as people have them: one streaming reader for every command."""

from postprior.sources.item import Item, Skip, SourceError
from postprior.sources.options import SourceOptions
from postprior.sources.reader import Source, read_all

__all__ = ["Item", "Skip", "Source", "SourceError", "SourceOptions", "read_all"]
