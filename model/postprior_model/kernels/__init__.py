"""The one way in which the library declares compiled code.

A *kernel* is called from Python, and is cached on disk. A *step* is called from compiled code, and
becomes part of each kernel that reaches it. With `NUMBA_DISABLE_JIT=1` both are plain Python.
"""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, cast

import numba

from postprior_model.kernels.cache_misses import KERNELS
from postprior_model.kernels.sources import digest_of

__all__ = ["inlined_step", "kernel", "step"]

_F = TypeVar("_F", bound=Callable[..., Any])

PATCHED_VERSIONS = ("0.68.",)
"""The versions of numba that `patched_numba` is tested with. Any other is used unpatched."""

_PATCH = numba.__version__.startswith(PATCHED_VERSIONS) and not os.getenv("POSTPRIOR_PLAIN_NUMBA")
_compiler = import_module(f"{__name__}.{'patched_numba' if _PATCH else 'plain_numba'}")


def kernel(*, nogil: bool = False, allocates: bool = False) -> Callable[[_F], _F]:
    """Compile a function on its first call, or load it from the cache.

    Unless it `allocates` arrays, it goes without numba's reference counts, which saves time.
    """
    options: dict[str, Any] = {
        "nogil": nogil,
        "_nrt": allocates,
        "no_cfunc_wrapper": True,
        **_compiler.KERNEL_OPTIONS,
    }

    def declare(function: _F) -> _F:
        # Numba notices a change to the kernel's own file only. It names the cached files after
        # the function, so with this in the name it never loads code made from other sources.
        function.__qualname__ += f"_{digest_of(function.__module__, _compiler.__name__)}"
        try:
            compiled = numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no directory for the cache can be written
            compiled = numba.njit(**options)(function)
        KERNELS.add(compiled)
        return cast(_F, compiled)

    return declare


def step(function: _F) -> _F:
    """Compile a function into its callers. It allocates nothing, and takes no keywords."""
    _compiler.declare_step(function, always_inline=False)
    return function


def inlined_step(function: _F) -> _F:
    """A step that is always inlined, for the few in the hottest loops."""
    _compiler.declare_step(function, always_inline=True)
    return function
