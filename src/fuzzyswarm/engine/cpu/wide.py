"""Measuring and summing long Euclidean rows where they lie.

Transposing costs as much as several clusters do, and a strip of long rows outgrows the cache.

Centres are taken a few at a time. The distance to the first of them, the anchor, is a sum of
squared gaps. The others follow from a dot product with those gaps, at half the arithmetic.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, typeof, types

from fuzzyswarm.engine.addresses import Source
from fuzzyswarm.engine.compiling import callback, inlined, keep_small, routine
from fuzzyswarm.engine.cpu.wide_loops import ABREAST, PULLS_AT_ONCE, add_dots, add_moments
from fuzzyswarm.engine.layout import Layout
from fuzzyswarm.engine.numbers import like
from fuzzyswarm.engine.simd.lanes import REGISTERS, VECTOR_BYTES, Lanes
from fuzzyswarm.engine.simd.memory import (
    Pointer,
    lane_count,
    load,
    recast,
    scalars_at,
    scalars_of,
    shifted,
    store,
)
from fuzzyswarm.engine.simd.shuffles import lane_bits, lane_sum, lowest_bit
from fuzzyswarm.engine.simd.unrolling import RUNNING

# What these loops are asked to do: once a pass, once a strip, once a tile and once a block.
PACK, MEASURE, SUM_UP, HAND_OVER = range(4)


class Room(NamedTuple):
    """What the loops work on. Lines are `pitch` apart."""

    layout: Layout
    source: Source
    #: The staged centres, and after them the origin.
    centers: Pointer
    #: A vector of zeros and then one of ones, from which an overlap's mask is read.
    ramp: Pointer
    #: Zeros, the origin, and then each anchor, or each other centre less its anchor.
    lines: Pointer
    #: Each centre's squared distance to its anchor.
    offsets: Pointer
    #: A block's moments in float64, a line for each cluster.
    moments: Pointer
    pitch: int
    lanes: int


def room_size(layout: Layout, lanes: int) -> int:
    """Return the most scalars that a `Room` takes."""
    return (
        (2 + layout.clusters + 2 * layout.pulled) * (layout.columns + 2 * lanes)
        + layout.clusters
        + 2 * lanes
    )


@routine
def _squared_gap(room: Room, row: Pointer, origin: Pointer, center: Pointer) -> float:
    keep_small()
    columns, lanes = room.layout.columns, room.lanes
    whole, end = (columns - 1) // lanes * lanes, columns - lanes
    gap = (load(row, end) - load(origin, end) - load(center, end)) * load(
        room.ramp, columns - whole
    )
    squares = gap * gap
    for column in range(0, whole, lanes):
        gap = load(row, column) - load(origin, column) - load(center, column)
        squares += gap * gap
    return float(lane_sum(squares))


@inlined
def _rows_from(room: Room, first: int) -> Pointer:
    return shifted(scalars_at(room.source.address, room.ramp), first * room.source.row_stride)


@inlined
def _staged(room: Room, j: int) -> Pointer:
    return shifted(room.centers, j * (room.layout.width + room.layout.traits))


@inlined
def _line(room: Room, line: int) -> Pointer:
    return shifted(room.lines, line * room.pitch)


@inlined
def _subtract(room: Room, first: Pointer, second: Pointer, target: Pointer) -> None:
    keep_small()
    end = room.layout.columns - room.lanes
    for start in range(0, room.layout.columns, room.lanes):
        column = start if start < end else end
        store(target, column, load(first, column) - load(second, column))


@inlined
def _pack(room: Room) -> None:
    keep_small()
    clusters, zeros = room.layout.clusters, room.lines
    for lane in range(2 * room.lanes):
        room.ramp[lane] = lane >= room.lanes
    for column in range(room.pitch):
        zeros[column] = 0
    for place in range(room.layout.pulled * room.pitch):
        room.moments[place] = 0
    _subtract(room, _staged(room, clusters), zeros, _line(room, 1))
    rounds, first = -(-clusters // RUNNING), 0
    for turn in range(rounds):
        count, anchor = (clusters - first) // (rounds - turn), _staged(room, first)
        for j in range(first, first + count):
            _subtract(room, _staged(room, j), zeros if j == first else anchor, _line(room, 2 + j))
            room.offsets[j] = _squared_gap(room, _staged(room, j), zeros, anchor)
        first += count


@inlined
def _measure(room: Room, first: int, distances: Pointer, ahead: int, span: int) -> bool:
    keep_small()
    columns, clusters, lanes = room.layout.columns, room.layout.clusters, room.lanes
    side, stride, last = lanes // REGISTERS, room.source.row_stride, room.source.rows - 1 - first
    rows, origin = _rows_from(room, first), _line(room, 1)
    rounds, registers, j = -(-clusters // RUNNING), -(-columns // side), 0
    step = span // (side * rounds * registers) + 1
    strip = rows, stride, last, columns, origin, shifted(room.ramp, lanes - -columns % side)
    zero = like(distances[0], 0)
    # A distance under this share of the anchor's has lost digits, and is worked out afresh.
    cancelled = 1 / 256 if lanes * 8 == VECTOR_BYTES else 1 / 16
    for turn in range(rounds):
        count, out = (clusters - j) // (rounds - turn), scalars_of(shifted(distances, j))
        for other in range(j, j + count):
            distances[other] = zero
        add_dots(count, *strip, _line(room, 2 + j), room.pitch, out, ahead, step)
        anchor = distances[j]
        if lane_bits(anchor < np.inf) != lane_bits(zero < np.inf):
            return False
        for other in range(j + 1, j + count):
            distances[other] = anchor + room.offsets[other] - distances[other] * 2
            doubtful = lane_bits(distances[other] < anchor * cancelled)
            while doubtful:
                lane, doubtful = lowest_bit(doubtful), doubtful & doubtful - 1
                row = shifted(rows, (lane if lane < last else last) * stride)
                scalars_of(distances)[other * lanes + lane] = _squared_gap(
                    room, row, origin, _staged(room, other)
                )
        j, ahead = j + count, ahead + step * registers * side
    return True


@inlined
def _sum_up(
    room: Room, first: int, strips: int, pulls: Pointer, totals: Pointer, ahead: int, span: int
) -> None:
    keep_small()
    layout, source, lanes = room.layout, room.source, room.lanes
    height = strips * lanes if first + strips * lanes < source.rows else source.rows - first
    chunk, rounds = ABREAST * lanes // REGISTERS, -(-layout.pulled // PULLS_AT_ONCE)
    step = span // (rounds * -(-layout.columns // chunk) * height) + 1
    for start in range(0, layout.columns, chunk):
        rows, origin = shifted(_rows_from(room, first), start), shifted(_line(room, 1), start)
        j, end = 0, layout.columns - lanes // REGISTERS - start
        cells = rows, source.row_stride, height, origin, end
        for turn in range(rounds):
            count, own = (layout.pulled - j) // (rounds - turn), scalars_of(shifted(pulls, j))
            out = shifted(room.moments, j * room.pitch + start)
            add_moments(count, *cells, own, layout.pulls, out, room.pitch, ahead, step)
            j, ahead = j + count, ahead + step * height
    for j in range(layout.pulled):
        mass = pulls[j]
        for s in range(1, strips):
            mass += pulls[s * layout.pulls + j]
        totals[layout.first_moment + layout.columns * layout.pulls + j] += lane_sum(mass)


@inlined
def _hand_over(room: Room, totals: Pointer) -> None:
    """Move the moments to the totals."""
    layout, side = room.layout, room.lanes // REGISTERS
    whole, overlap = layout.columns // side * side, -layout.columns % side
    for column in range(layout.columns):
        place = column if column < whole else column + overlap
        for j in range(layout.pulled):
            totals[layout.first_moment + column * layout.pulls + j] += room.moments[
                j * room.pitch + place
            ]
    for place in range(layout.pulled * room.pitch):
        room.moments[place] = 0


def _serve(
    action: int,
    layout: Layout,
    source: Source,
    centers: Pointer,
    space: Pointer,
    totals: Pointer,
    first: int,
    strips: int,
    vectors: Pointer,
    ahead: int,
    span: int,
) -> int:
    """Do one of the four actions, fetching `span` bytes from `ahead` on the way.

    `vectors` are the distances of the strip from `first`, or the pulls of the tile from there.
    Measuring gives up, and returns 0, at a missing cell.
    """
    keep_small()
    lanes, ramp = lane_count(space), scalars_of(space)
    side = lanes // REGISTERS
    # An odd number of registers keeps the lines from sharing cache sets.
    pitch = (-(-layout.columns // (ABREAST * side)) * ABREAST | 1) * side
    lines = shifted(ramp, 2 * lanes)
    moments = shifted(lines, (2 + layout.clusters) * pitch)
    offsets = shifted(moments, 2 * layout.pulled * pitch)
    room = Room(
        layout, source, centers, ramp, lines, offsets, recast(moments, totals), pitch, lanes
    )
    if action == MEASURE:
        return int(_measure(room, first, vectors, ahead, span))
    if action == SUM_UP:
        _sum_up(room, first, strips, vectors, totals, ahead, span)
    elif action == PACK:
        _pack(room)
    else:
        _hand_over(room, totals)
    return 1


@cache
def _compiled(dtype: Any) -> Any:
    scalar, whole = from_dtype(dtype), types.intp
    vectors = types.CPointer(Lanes(scalar))
    layout, source = (typeof(kind._make([0] * len(kind._fields))) for kind in (Layout, Source))
    memory = types.CPointer(scalar), vectors, types.CPointer(types.float64)
    return callback(
        whole(whole, layout, source, *memory, whole, whole, vectors, whole, whole), _serve
    )


def entry_for(dtype: Any) -> int:
    """Return the address of `_serve`. Every method shares it, and short rows never compile it."""
    return int(_compiled(dtype).address)
