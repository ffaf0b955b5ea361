"""Gives freed memory back to the system."""

import ctypes
import sys


def release_free_memory() -> None:
    """glibc keeps what a large batch or load has freed, which can be more than the model."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
