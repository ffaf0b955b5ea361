"""Tunes the Python process: its memory and its compiled kernels."""
