"""Tells the user when a kernel is not in numba's cache, since compiling takes a while."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from numba.core import event


def directory_of(kernel: Any) -> str | None:
    """Where numba caches this kernel, or `None` if it found no directory that it can write."""
    directory: str | None = kernel.stats.cache_path
    return directory


def compile_notice(directory: str | None) -> str:
    """One line that says what is happening, and whether every start will repeat it."""
    doing = "compiling Postprior's kernels, which can take a minute"
    if directory is not None:
        return f"{doing}; later starts load them from a cache, which NUMBA_CACHE_DIR can move"
    places = "the install's directory nor the user's cache directory"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        places = f"{chosen!r} nor {places}"
    return (
        f"{doing}; every start will repeat this, because neither {places} can be written:"
        " set NUMBA_CACHE_DIR to a writable directory"
    )


@cache
def _warn_once(notice: str) -> None:
    # A program that turns warnings into errors must not fail just because it runs first.
    with suppress(RuntimeWarning):
        warnings.warn_explicit(notice, RuntimeWarning, "postprior_model", 0)


class _Listener(event.Listener):
    def __init__(self) -> None:
        self.handle: Callable[[str], object] = _warn_once

    def on_start(self, event: Any) -> None:
        function = event.data["dispatcher"]
        # The program may have compiled functions of its own, and numba has many.
        if function in KERNELS:
            self.handle(compile_notice(directory_of(function)))

    def on_end(self, event: Any) -> None:
        pass


KERNELS: set[object] = set()
"""Every kernel that has been declared."""

_LISTENER = _Listener()
event.register("numba:compile", _LISTENER)  # type: ignore[no-untyped-call]


@contextmanager
def on_cache_miss(handle: Callable[[str], object]) -> Iterator[None]:
    """Gives `handle` the notice before each compilation, in place of the warning.

    If it raises, nothing is compiled and the kernel's caller gets the exception.
    """
    previous, _LISTENER.handle = _LISTENER.handle, handle
    try:
        yield
    finally:
        _LISTENER.handle = previous
