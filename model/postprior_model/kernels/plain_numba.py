"""Compiles kernels and steps with numba as it comes. The results equal `patched_numba`'s."""

from collections.abc import Callable
from typing import Any

from numba import extending

KERNEL_OPTIONS: dict[str, Any] = {}


def declare_step(function: Callable[..., Any], *, always_inline: bool) -> None:
    """Let compiled code call `function`."""
    register: Any = extending.register_jitable
    register(_nrt=False, error_model="numpy", forceinline=always_inline)(function)
