"""The Postprior library: bytes and numbers in, values out."""
