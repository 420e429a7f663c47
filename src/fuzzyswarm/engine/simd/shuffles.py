"""Moving numbers between a vector's lanes, and between the registers that make it up."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fuzzyswarm.engine.simd.lanes import REGISTERS, Lanes, shuffle
from fuzzyswarm.engine.simd.memory import vector_pointer


def join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        picks = list(range(2 * parts[0].type.count))
        parts = [shuffle(builder, parts[i], parts[i + 1], picks) for i in range(0, len(parts), 2)]
    return parts[0]


@intrinsic
def transpose_square(typing: Any, source: Any, stride: Any, target: Any) -> Any:
    """Copy one register's width of rows and columns to `target`, a column to each vector."""
    lanes = Lanes(source.dtype)
    side = lanes.count // REGISTERS

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        element, step = context.get_value_type(lanes.dtype), values[1]

        def register(pointer: Any, offset: Any) -> Any:
            return vector_pointer(builder, pointer, offset, element, side)

        offsets = [builder.mul(step, step.type(i)) for i in range(side)]
        rows = [builder.load(register(values[0], offset), align=1) for offset in offsets]
        span = 1
        while span < side:  # swap ever larger blocks across the diagonal
            low = [side + i - span if i & span else i for i in range(side)]
            high = [pick + span for pick in low]
            for i in (i for i in range(side) if not i & span):
                pair = rows[i], rows[i + span]
                rows[i], rows[i + span] = (
                    shuffle(builder, *pair, low),
                    shuffle(builder, *pair, high),
                )
            span *= 2
        for i, column in enumerate(rows):
            builder.store(column, register(values[2], step.type(i * lanes.count)))

    return types.void(source, types.intp, target), emit


def _halve(builder: Any, vector: Any) -> Any:
    even, odd = (list(range(first, vector.type.count, 2)) for first in (0, 1))
    return builder.fadd(*(shuffle(builder, vector, vector, picks) for picks in (even, odd)))


def fold(builder: Any, vector: Any, count: int) -> Any:
    """Add neighbouring lanes until `count` are left."""
    while vector.type.count > count:
        vector = _halve(builder, vector)
    return vector


@intrinsic
def lane_sum(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total = builder.extract_element(fold(builder, values[0], 1), cgutils.int32_t(0))
        return context.cast(builder, total, lanes.dtype, types.float64)

    return types.float64(lanes), emit


@intrinsic
def lane_bits(typing: Any, mask: Any) -> Any:
    """Return a comparison's result with one bit for each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(mask.count))
        return bits if mask.count == 64 else builder.zext(bits, ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), emit
