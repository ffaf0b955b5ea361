"""How the scan is compiled. None of it allocates, so none of it pays for reference counts.

Inner functions get no Python wrapper and no copy for each constant argument, which shortens the
first start. They are cached within the kernel that calls them, and numba sees changes only in a
kernel's own file: after editing one, delete `__pycache__`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., object])
_njit: Any = njit
_register: Any = register_jitable


def kernel(function: _Function) -> _Function:
    """A function that Python calls."""
    return cast(_Function, _njit(cache=True, nogil=True, _nrt=False)(function))


def inner(function: _Function) -> _Function:
    """A function that only compiled code calls."""
    return cast(_Function, _register(_nrt=False, forceinline=False)(function))


def inlined(function: _Function) -> _Function:
    """The same, for the few that run once a word and must not cost a call."""
    return cast(_Function, _register(_nrt=False, forceinline=True)(function))
