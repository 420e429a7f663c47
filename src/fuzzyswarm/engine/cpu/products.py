"""The inner loop that sums a tile's weighted rows. Every method shares one compiled copy."""

from functools import cache
from typing import Any

from numba import from_dtype, typeof, types

from fuzzyswarm.engine.compiling import callback, keep_small
from fuzzyswarm.engine.cpu.tiles import Ahead
from fuzzyswarm.engine.simd.lanes import REGISTERS, VECTOR_BYTES, Lanes
from fuzzyswarm.engine.simd.memory import Pointer, scalars_of, shifted
from fuzzyswarm.engine.simd.unrolling import RUNNING, Value, unrolled


@unrolled(RUNNING, REGISTERS)
def _add_products(
    count: int,
    pulled: int,
    lines: Value,
    stride: Value,
    pulls: Value,
    pitch: Value,
    strips: Value,
    totals: Value,
    ahead: Value,
    strip_bytes: Value,
) -> None:
    side, sums = lines.side, lines.new_sums(count, pulled)
    lanes = side * REGISTERS
    with strips.times() as s, s.constant(REGISTERS).times() as part:
        (ahead + s * strip_bytes + part * (VECTOR_BYTES // REGISTERS)).fetch(1)
        weights = [
            (pulls + (s * pitch + i) * lanes + part * side).register() for i in range(pulled)
        ]
        for k in range(count):
            line = (lines + (s * stride + k) * lanes + part * side).register()
            for total, weight in zip(sums[k], weights, strict=True):
                total.add(weight * line)
    for k in range(count):
        (totals + pitch * k).add_folded([total.value for total in sums[k]])


def _accumulate(
    tile: Pointer,
    stride: int,
    lines: int,
    pulls: Pointer,
    pitch: int,
    pulled: int,
    strips: int,
    totals: Pointer,
    is_symmetric: bool,
    ahead: Ahead,
) -> int:
    """Add the product of each of a tile's lines with each pull to `totals`, line after line.

    Of every `pitch` pulls, the first `pulled` count. If the result `is_symmetric`, only its lower
    triangle is sure to be summed. Some of the tile `ahead` is fetched on the way.
    """
    keep_small()
    rounds, line = -(-lines // RUNNING), 0
    for turn in range(rounds):
        count, fetched = (lines - line) // (rounds - turn), 0
        for j in range(0, line + count if is_symmetric else pulled, REGISTERS):
            some = pulled - j if pulled - j < REGISTERS else REGISTERS
            cells, own = scalars_of(shifted(tile, line)), scalars_of(shifted(pulls, j))
            sums, later = (
                shifted(totals, line * pitch + j),
                ahead.address + (line + fetched) * ahead.step,
            )
            _add_products(count, some, cells, stride, own, pitch, strips, sums, later, ahead.span)
            fetched += fetched + 1 < count
        line += count
    return 0


@cache
def _compiled(dtype: Any) -> Any:
    vectors, whole = types.CPointer(Lanes(from_dtype(dtype))), types.intp
    operands = vectors, whole, whole, vectors, whole, whole, whole, types.CPointer(types.float64)
    return callback(whole(*operands, types.boolean, typeof(Ahead(0, 0, 0))), _accumulate)


def entry_for(dtype: Any) -> int:
    """Return the address of `_accumulate`."""
    return int(_compiled(dtype).address)
