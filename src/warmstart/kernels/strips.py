"""A strip is some consecutive values of a table's row, held in SIMD registers (as in strip mining).

Numba vectorises a loop over a row, but keeps a running sum in memory and checks at each row whether the arrays overlap.
For rows as short as ours that takes longer than the arithmetic.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

_FLAGS = ("reassoc", "contract")
_CACHE_LINE = 64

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


@intrinsic(prefer_literal=True)
def load(_: Any, table: Any, row: Any, column: Any, length: Any) -> Any:
    """`length` must be a compile-time constant."""
    if table.layout != "C":
        return None
    strip = _Strip(table.dtype, length.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature.args, values, strip)
        return builder.load(address, align=1, typ=context.get_value_type(strip))

    return strip(table, row, column, length), emit


@intrinsic
def store(_: Any, table: Any, row: Any, column: Any, strip: Any) -> Any:
    if table.layout != "C" or table.dtype != strip.dtype:
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature.args, values, strip), align=1)

    return types.none(table, row, column, strip), emit


@intrinsic
def add_scaled(_: Any, total: Any, factor: Any, strip: Any) -> Any:
    """Compute `total + factor * strip`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        blank = ir.Constant(values[2].type, ir.Undefined)
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), strip.length), None)
        factors = builder.shuffle_vector(builder.insert_element(blank, values[1], ir.IntType(32)(0)), blank, zeros)
        return builder.fadd(values[0], builder.fmul(factors, values[2], flags=_FLAGS), flags=_FLAGS)

    return strip(total, strip.dtype, strip), emit


@intrinsic
def dot(_: Any, one: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = values[0].type.element
        name = f"llvm.vector.reduce.fadd.v{one.length}f{one.dtype.bitwidth}"
        total = cgutils.get_or_insert_function(builder.module, ir.FunctionType(number, [number, values[0].type]), name)
        return builder.call(total, [number(-0.0), builder.fmul(*values, flags=_FLAGS)], fastmath=_FLAGS)

    return one.dtype(one, other), emit


@intrinsic(prefer_literal=True)
def prefetch(_: Any, table: Any, row: Any, column: Any, length: Any) -> Any:
    """Start to bring a strip into the cache. Otherwise a large table makes each row wait for memory."""
    strip = _Strip(table.dtype, length.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first = builder.bitcast(_address(context, builder, signature.args, values, strip), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [first.type, *[cgutils.int32_t] * 3])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read_soon = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
        for offset in range(0, strip.length * strip.dtype.bitwidth // 8, _CACHE_LINE):
            builder.call(fetch, [builder.gep(first, [cgutils.intp_t(offset)]), *to_read_soon])

    return types.none(table, row, column, length), emit
