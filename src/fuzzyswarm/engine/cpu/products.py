"""The inner loop that sums a tile's weighted rows. Every method shares one compiled copy."""

from typing import Any

from numba import typeof, types

from fuzzyswarm.engine.addresses import Ahead
from fuzzyswarm.engine.compiling import by_address, keep_small
from fuzzyswarm.engine.simd.lanes import REGISTERS, VECTOR_BYTES, Lanes
from fuzzyswarm.engine.simd.memory import Pointer, scalars_of, shifted
from fuzzyswarm.engine.simd.unrolling import RUNNING, Value, unrolled


@unrolled(RUNNING, REGISTERS)
def _add_in_registers(
    count: int,
    n_weights: int,
    lines: Value,
    stride: Value,
    weights: Value,
    pitch: Value,
    n_simd_blocks: Value,
    totals: Value,
    ahead: Value,
    simd_bytes: Value,
) -> None:
    side, sums = lines.side, lines.new_sums(count, n_weights)
    lanes = side * REGISTERS
    with n_simd_blocks.times() as s, s.constant(REGISTERS).times() as part:
        (ahead + s * simd_bytes + part * (VECTOR_BYTES // REGISTERS)).fetch(1)
        loaded = [
            (weights + (s * pitch + i) * lanes + part * side).register() for i in range(n_weights)
        ]
        for k in range(count):
            line = (lines + (s * stride + k) * lanes + part * side).register()
            for total, weight in zip(sums[k], loaded, strict=True):
                total.add(weight * line)
    for k in range(count):
        (totals + pitch * k).add_folded([total.value for total in sums[k]])


def _accumulate(
    tile: Pointer,
    stride: int,
    lines: int,
    weights: Pointer,
    pitch: int,
    n_weights: int,
    n_simd_blocks: int,
    totals: Pointer,
    is_symmetric: bool,
    ahead: Ahead,
) -> int:
    """Add the product of each of a tile's lines with each weight to `totals`, line after line.

    Of every `pitch` weights, the first `n_weights` count. If the result `is_symmetric`, only its
    lower triangle is sure to be summed. Some of the tile `ahead` is fetched on the way.
    """
    keep_small()
    rounds, line = -(-lines // RUNNING), 0
    for turn in range(rounds):
        count, fetched = (lines - line) // (rounds - turn), 0
        for j in range(0, line + count if is_symmetric else n_weights, REGISTERS):
            some = n_weights - j if n_weights - j < REGISTERS else REGISTERS
            cells, own = scalars_of(shifted(tile, line)), scalars_of(shifted(weights, j))
            sums = shifted(totals, line * pitch + j)
            later = ahead.address + (line + fetched) * ahead.step
            _add_in_registers(
                count, some, cells, stride, own, pitch, n_simd_blocks, sums, later, ahead.span
            )
            fetched += fetched + 1 < count
        line += count
    return 0


def _types_for(scalar: Any) -> tuple[Any, ...]:
    vectors, whole = types.CPointer(Lanes(scalar)), types.intp
    operands = vectors, whole, whole, vectors, whole, whole, whole, types.CPointer(types.float64)
    return *operands, types.boolean, typeof(Ahead(0, 0, 0))


address_for, add_products = by_address(_accumulate, _types_for)
