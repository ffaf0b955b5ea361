"""Decorators for the functions that only compiled code calls.

Unlike `njit` they build no Python wrapper and no copy for each constant argument, which shortens
the first start. These functions are cached within the kernel that calls them, and numba sees
changes only in a kernel's own file: after editing one, delete `__pycache__`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., object])
_register: Any = register_jitable


def inner(function: _Function) -> _Function:
    """It may not allocate, and in return pays no atomic reference counts on its arguments."""
    return cast(_Function, _register(_nrt=False, forceinline=False)(function))


def inlined(function: _Function) -> _Function:
    """The same, for the few that run once a word and must not cost a call."""
    return cast(_Function, _register(_nrt=False, forceinline=True)(function))
