"""A strip is some consecutive values of a table's row, held in SIMD registers (as in strip mining).

Numba vectorises a loop over a row, but keeps a running sum in memory and checks at each row whether the arrays overlap.
For rows as short as ours that takes longer than the arithmetic.

A table of `uint16` holds bfloat16 numbers, and its strips are in single precision.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

_FLAGS = ("reassoc", "contract")
_CACHE_LINE = 64
LANES = 16
"""So many numbers of single precision fill a cache line, and the widest register."""

# A caller leaves out an intrinsic's first argument, which its own type does not allow for.
intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic


class _Strip(types.Type):
    def __init__(self, dtype: Any, length: int) -> None:
        self.dtype, self.length = dtype, length
        super().__init__(f"Strip({dtype}, {length})")


@register_model(_Strip)
class _Registers(models.PrimitiveModel):
    def __init__(self, manager: Any, strip: _Strip) -> None:
        vector = ir.VectorType(manager.lookup(strip.dtype).get_value_type(), strip.length)
        super().__init__(manager, strip, vector)  # type: ignore[no-untyped-call]


def _address(context: Any, builder: Any, kinds: Any, values: Any, strip: _Strip) -> Any:
    """`values` start with a C-contiguous table, a row and a column, none of which is checked."""
    table = context.make_array(kinds[0])(context, builder, values[0])
    place = [context.cast(builder, values[axis], kinds[axis], types.intp) for axis in (1, 2)]
    first = cgutils.get_item_pointer(context, builder, kinds[0], table, place)
    return builder.bitcast(first, context.get_value_type(strip).as_pointer())


def _widened(dtype: Any) -> Any:
    return types.float32 if dtype == types.uint16 else dtype


def _words(length: int, value: int) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), length), value)


def _broadcast(builder: Any, value: Any, length: int) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, length), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(blank, value, ir.IntType(32)(0)), blank, _words(length, 0))


def _reduced(builder: Any, strip: Any, vector: Any) -> Any:
    number, name = vector.type.element, f"llvm.vector.reduce.fadd.v{strip.length}f{strip.dtype.bitwidth}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(number, [number, vector.type]), name)
    return builder.call(function, [number(-0.0), vector], fastmath=_FLAGS)


@intrinsic(prefer_literal=True)
def load(_: Any, table: Any, row: Any, column: Any, length: Any) -> Any:
    """`length` must be a compile-time constant."""
    if table.layout != "C":
        return None
    stored, strip = (_Strip(each, length.literal_value) for each in (table.dtype, _widened(table.dtype)))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature.args, values, stored)
        loaded = builder.load(address, align=1, typ=context.get_value_type(stored))
        if stored == strip:
            return loaded
        shift = _words(strip.length, 16)
        return builder.bitcast(builder.shl(builder.zext(loaded, shift.type), shift), context.get_value_type(strip))

    return strip(table, row, column, length), emit


@intrinsic
def store(_: Any, table: Any, row: Any, column: Any, strip: Any) -> Any:
    if table.layout != "C" or _widened(table.dtype) != strip.dtype:
        return None
    stored = _Strip(table.dtype, strip.length)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = values[3]
        if stored != strip:
            half, shift = _words(strip.length, 0x8000), _words(strip.length, 16)
            rounded = builder.lshr(builder.add(builder.bitcast(value, half.type), half), shift)
            value = builder.trunc(rounded, context.get_value_type(stored))
        builder.store(value, _address(context, builder, signature.args, values, stored), align=1)

    return types.none(table, row, column, strip), emit


@intrinsic
def filled(_: Any, value: Any) -> Any:
    """Make a strip of `LANES` equal numbers."""
    kind = _Strip(types.float32, LANES)
    return kind(types.float32), lambda _, builder, __, values: _broadcast(builder, values[0], LANES)


@intrinsic
def add_scaled(_: Any, total: Any, factor: Any, strip: Any) -> Any:
    """Compute `total + factor * strip`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factors = _broadcast(builder, values[1], strip.length)
        return builder.fadd(values[0], builder.fmul(factors, values[2], flags=_FLAGS), flags=_FLAGS)

    return strip(total, strip.dtype, strip), emit


@intrinsic
def add_product(_: Any, total: Any, one: Any, other: Any) -> Any:
    """Compute `total + one * other`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(values[0], builder.fmul(*values[1:], flags=_FLAGS), flags=_FLAGS)

    return total(total, one, other), emit


@intrinsic
def larger(_: Any, one: Any, other: Any) -> Any:
    """Take the larger number in each lane, or the first where either is NaN."""
    return one(one, other), lambda _, builder, __, v: builder.select(builder.fcmp_ordered("<", *v), v[1], v[0])


@intrinsic
def lane_sum(_: Any, strip: Any) -> Any:
    return strip.dtype(strip), lambda _, builder, __, values: _reduced(builder, strip, values[0])


@intrinsic
def dot(_: Any, one: Any, other: Any) -> Any:
    return one.dtype(one, other), lambda _, builder, __, v: _reduced(builder, one, builder.fmul(*v, flags=_FLAGS))


@intrinsic(prefer_literal=True)
def prefetch(_: Any, table: Any, row: Any, column: Any, length: Any) -> Any:
    """Start to bring a strip into the cache. Otherwise a large table makes each row wait for memory."""
    strip = _Strip(table.dtype, length.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first = builder.bitcast(_address(context, builder, signature.args, values, strip), cgutils.voidptr_t)
        for offset in range(0, strip.length * strip.dtype.bitwidth // 8, _CACHE_LINE):
            _fetch(builder, builder.gep(first, [cgutils.intp_t(offset)]))

    return types.none(table, row, column, length), emit


@intrinsic
def prefetch_value(_: Any, values: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        first = context.make_array(values)(context, builder, given[0]).data
        _fetch(builder, builder.bitcast(builder.gep(first, [given[1]]), cgutils.voidptr_t))

    return types.none(values, types.intp), emit


def _fetch(builder: Any, address: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
    to_read_soon = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *to_read_soon])
