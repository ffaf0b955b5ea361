"""The `postprior` command."""
