"""The one object behind every front door."""

from postprior.filter.filter import Filter, Scored

__all__ = ["Filter", "Scored"]
