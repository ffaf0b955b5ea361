"""Lets a kernel give up the interpreter's lock for a long scan only."""

# Numba's extension points have no types.
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from numba import extending, types
from numba.core import cgutils

_LONG_SCAN_BYTES = 128 << 10


def release_gil(size: int) -> int:
    """Let other threads run, if `size` bytes are to be scanned. Give the result to `retake_gil`.

    A small mail keeps the lock: taking it back from a busy thread takes longer than the scan.
    """
    return 0


def retake_gil(released: int) -> None:
    """Must follow `release_gil` on every path out of a kernel."""


extending.type_callable(release_gil)(lambda _: lambda size: types.intp)
extending.type_callable(retake_gil)(lambda _: lambda released: types.none)


@extending.lower_builtin(release_gil, types.Integer)
def _release_gil(context, builder, _signature, arguments):
    (size,) = arguments
    released = cgutils.alloca_once_value(builder, size.type(0))
    with builder.if_then(builder.icmp_signed(">", size, size.type(_LONG_SCAN_BYTES))):
        thread = context.get_python_api(builder).save_thread()
        builder.store(builder.ptrtoint(thread, size.type), released)
    return builder.load(released)


@extending.lower_builtin(retake_gil, types.Integer)
def _retake_gil(context, builder, _signature, arguments):
    with builder.if_then(cgutils.is_not_null(builder, arguments[0])):
        thread = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        context.get_python_api(builder).restore_thread(thread)
    return context.get_dummy_value()
