"""Postprior's own HTTP API."""
