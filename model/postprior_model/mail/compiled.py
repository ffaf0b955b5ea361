"""The memory that the compiled scanners may touch.

A scanner reaches memory only through a `Buffer`, which checks every index: a read outside it gives
0 and a write outside it is dropped, so hostile mail cannot overrun it. Numba's own checked
arrays take several times the instructions. With `NUMBA_DISABLE_JIT=1` all of this is plain Python
and such an index raises instead, which is how the fuzzer finds one.
"""

# Numba's extension points have no types.
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators, allow-subclassing-any

import operator
from typing import Any, Protocol, cast

from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.core import cgutils
from numba.core.types import common
from numba.core.typing import templates


class Buffer(Protocol):
    """Bytes or 64-bit numbers. Indexes count from the front only."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> int: ...
    def __setitem__(self, index: int, value: int, /) -> None: ...


def checked(buffer: Any) -> Buffer:
    """`bytes`, a `bytearray` or a flat array as a `Buffer`, without a copy."""
    return cast(Buffer, buffer)


def scratch(size: int) -> Buffer:
    """So many zeros, on a kernel's stack. `size` is a constant, so most checks compile away."""
    return cast(Buffer, [0] * size)


def find(data: Buffer, byte: int, start: int, end: int) -> int:
    """The first place of `byte` in `data[start:end]`, or else `end`."""
    found = cast(bytes, data).find(byte, start, end)
    return end if found < 0 else found


def copy(data: Buffer, start: int, end: int, out: Buffer, written: int) -> int:
    """Append `data[start:end]` to `out[:written]`, and give the new length. They may overlap."""
    memoryview(cast(bytearray, out))[written : written + end - start] = cast(bytes, data)[start:end]
    return written + end - start


# The rest tells numba how to compile those functions and the use of a `Buffer`.


class _BufferType(types.Type):
    def __init__(self, dtype):
        self.dtype = dtype
        super().__init__(f"checked({dtype})")


@extending.register_model(_BufferType)
class _BufferModel(extending.models.StructModel):
    def __init__(self, manager, kind):
        super().__init__(
            manager, kind, [("data", types.CPointer(kind.dtype)), ("size", types.intp)]
        )


extending.type_callable(checked)(lambda _: lambda buffer: _BufferType(buffer.dtype))
extending.type_callable(find)(lambda _: lambda data, byte, start, end: types.intp)
extending.type_callable(copy)(lambda _: lambda data, start, end, out, written: types.intp)


@templates.infer_global(scratch)
class _Scratch(templates.AbstractTemplate):
    prefer_literal = True

    def generic(self, arguments, _keywords):
        return _BufferType(types.intp)(*arguments)


@templates.infer_global(len)
@templates.infer_global(operator.getitem)
@templates.infer_global(operator.setitem)
class _Indexing(templates.AbstractTemplate):
    def generic(self, arguments, _keywords):
        if isinstance(arguments[0], _BufferType):
            result = types.none if len(arguments) == 3 else types.intp
            return result(arguments[0], *[types.intp] * (len(arguments) - 1))
        return None


@extending.lower_builtin(checked, common.Buffer)
def _checked(context, builder, signature, arguments):
    buffer = context.make_array(signature.args[0])(context, builder, arguments[0])
    kind = context.get_value_type(signature.return_type)
    return cgutils.make_anonymous_struct(builder, [buffer.data, buffer.nitems], kind)


@extending.lower_builtin(scratch, types.IntegerLiteral)
def _scratch(context, builder, signature, _arguments):
    size = signature.args[0].literal_value
    numbers = cgutils.alloca_once(builder, ir.ArrayType(cgutils.intp_t, size), zfill=True)
    kind = context.get_value_type(signature.return_type)
    first = cgutils.gep_inbounds(builder, numbers, 0, 0)
    return cgutils.make_anonymous_struct(builder, [first, cgutils.intp_t(size)], kind)


@extending.lower_builtin(len, _BufferType)
def _len(_context, builder, _signature, arguments):
    return builder.extract_value(arguments[0], 1)


@extending.lower_builtin(operator.getitem, _BufferType, types.intp)
def _getitem(context, builder, signature, arguments):
    (data, size), index = cgutils.unpack_tuple(builder, arguments[0], 2), arguments[1]
    result = cgutils.alloca_once_value(builder, index.type(0))
    with builder.if_then(builder.icmp_unsigned("<", index, size), likely=True):
        item = builder.load(builder.gep(data, [index]))
        builder.store(context.cast(builder, item, signature.args[0].dtype, types.intp), result)
    return builder.load(result)


@extending.lower_builtin(operator.setitem, _BufferType, types.intp, types.intp)
def _setitem(context, builder, signature, arguments):
    (data, size), index = cgutils.unpack_tuple(builder, arguments[0], 2), arguments[1]
    with builder.if_then(builder.icmp_unsigned("<", index, size), likely=True):
        item = context.cast(builder, arguments[2], types.intp, signature.args[0].dtype)
        builder.store(item, builder.gep(data, [index]))
    return context.get_dummy_value()


def _stretch(builder, buffer, start, count):
    """The address of `count` bytes from `start`, and whether all of them lie within the buffer."""
    data, size = cgutils.unpack_tuple(builder, buffer, 2)
    starts_within = builder.icmp_unsigned("<=", start, size)
    ends_within = builder.icmp_unsigned("<=", count, builder.sub(size, start))
    return builder.gep(data, [start]), builder.and_(starts_within, ends_within)


@extending.lower_builtin(find, _BufferType, types.Integer, types.Integer, types.Integer)
def _find(context, builder, _signature, arguments):
    data, byte, start, end = arguments
    count = builder.sub(end, start)
    address, is_within = _stretch(builder, data, start, count)
    result = cgutils.alloca_once_value(builder, end)
    with builder.if_then(is_within, likely=True):
        kind = ir.FunctionType(address.type, [address.type, cgutils.int32_t, count.type])
        memchr = cgutils.get_or_insert_function(builder.module, kind, "memchr")
        found = builder.call(memchr, [address, builder.trunc(byte, cgutils.int32_t), count])
        offset = builder.sub(builder.ptrtoint(found, end.type), builder.ptrtoint(address, end.type))
        place = builder.select(cgutils.is_null(builder, found), end, builder.add(start, offset))
        builder.store(place, result)
    return builder.load(result)


@extending.lower_builtin(
    copy, _BufferType, types.Integer, types.Integer, _BufferType, types.Integer
)
def _copy(_context, builder, _signature, arguments):
    data, start, end, out, written = arguments
    count = builder.sub(end, start)
    source, can_read = _stretch(builder, data, start, count)
    target, can_write = _stretch(builder, out, written, count)
    with builder.if_then(builder.and_(can_read, can_write), likely=True):
        cgutils.raw_memmove(builder, target, source, count, 1)
    return builder.add(written, count)
