"""The one way in which the library declares compiled code.

A *kernel* is called from Python, and is cached on disk. A *step* is called from compiled code, and
becomes part of each kernel that reaches it. With `NUMBA_DISABLE_JIT=1` both are plain Python.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

from postprior_model.kernels.compiler import KernelCompiler, declare_step
from postprior_model.kernels.sources import digest_of

__all__ = ["inlined_step", "kernel", "step"]

_F = TypeVar("_F", bound=Callable[..., Any])


def kernel(*, nogil: bool = False, allocates: bool = False) -> Callable[[_F], _F]:
    """Compile a function on its first call, or load it from the cache.

    One that makes no array is spared numba's reference counts, at run time and in the compiler.
    """
    options: dict[str, Any] = {
        "nogil": nogil,
        "_nrt": allocates,
        "no_cfunc_wrapper": True,
        "pipeline_class": KernelCompiler,
    }

    def declare(function: _F) -> _F:
        # Numba notices a change to the kernel's own file only. It names the cached files after
        # the function, so with this in the name it never loads code made from other sources.
        function.__qualname__ += f"_{digest_of(function.__module__)}"
        try:
            return cast(_F, njit(cache=True, **options)(function))
        except RuntimeError:  # no directory for the cache can be written
            return cast(_F, njit(**options)(function))

    return declare


def step(function: _F) -> _F:
    """Compile a function into its callers. It allocates nothing, and takes no keywords."""
    declare_step(function, always_inline=False)
    return function


def inlined_step(function: _F) -> _F:
    """The same, for the few that must not cost a call."""
    declare_step(function, always_inline=True)
    return function
