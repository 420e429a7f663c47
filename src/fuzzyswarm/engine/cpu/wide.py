"""Measuring and summing long Euclidean rows where they lie.

Transposing costs as much as several clusters do, and a SIMD block of long rows outgrows the cache.

Centres are taken a few at a time. The distance to the first of them, the anchor, is a sum of
squared gaps. The others follow from a dot product with those gaps, at half the arithmetic.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import typeof, types

from fuzzyswarm.engine.addresses import Source
from fuzzyswarm.engine.compiling import by_address, inlined, keep_small, routine
from fuzzyswarm.engine.cpu.wide_loops import ABREAST, WEIGHTS_AT_ONCE, add_dots, add_moments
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

# What these loops are asked to do: once a pass, once a SIMD block, once a tile and once a block.
PACK, MEASURE, SUM_UP, HAND_OVER = range(4)


class Workspace(NamedTuple):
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


def workspace_size(layout: Layout, lanes: int) -> int:
    """Return the most scalars that a `Workspace` takes."""
    return (
        (2 + layout.n_clusters + 2 * layout.n_weights) * (layout.n_features + 2 * lanes)
        + layout.n_clusters
        + 2 * lanes
    )


@routine
def _squared_gap(work: Workspace, row: Pointer, origin: Pointer, center: Pointer) -> float:
    keep_small()
    n_features, lanes = work.layout.n_features, work.lanes
    whole, end = (n_features - 1) // lanes * lanes, n_features - lanes
    gap = (load(row, end) - load(origin, end) - load(center, end)) * load(
        work.ramp, n_features - whole
    )
    squares = gap * gap
    for column in range(0, whole, lanes):
        gap = load(row, column) - load(origin, column) - load(center, column)
        squares += gap * gap
    return float(lane_sum(squares))


@inlined
def _rows_from(work: Workspace, first: int) -> Pointer:
    return shifted(scalars_at(work.source.address, work.ramp), first * work.source.row_stride)


@inlined
def _staged(work: Workspace, j: int) -> Pointer:
    return shifted(work.centers, j * (work.layout.width + work.layout.n_parameters))


@inlined
def _line(work: Workspace, line: int) -> Pointer:
    return shifted(work.lines, line * work.pitch)


@inlined
def _subtract(work: Workspace, first: Pointer, second: Pointer, target: Pointer) -> None:
    keep_small()
    end = work.layout.n_features - work.lanes
    for start in range(0, work.layout.n_features, work.lanes):
        column = start if start < end else end
        store(target, column, load(first, column) - load(second, column))


@inlined
def _pack(work: Workspace) -> None:
    keep_small()
    n_clusters, zeros = work.layout.n_clusters, work.lines
    for lane in range(2 * work.lanes):
        work.ramp[lane] = lane >= work.lanes
    for column in range(work.pitch):
        zeros[column] = 0
    for place in range(work.layout.n_weights * work.pitch):
        work.moments[place] = 0
    _subtract(work, _staged(work, n_clusters), zeros, _line(work, 1))
    rounds, first = -(-n_clusters // RUNNING), 0
    for turn in range(rounds):
        count, anchor = (n_clusters - first) // (rounds - turn), _staged(work, first)
        for j in range(first, first + count):
            _subtract(work, _staged(work, j), zeros if j == first else anchor, _line(work, 2 + j))
            work.offsets[j] = _squared_gap(work, _staged(work, j), zeros, anchor)
        first += count


@inlined
def _measure(work: Workspace, first: int, distances: Pointer, ahead: int, span: int) -> bool:
    keep_small()
    n_features = work.layout.n_features
    n_clusters = work.layout.n_clusters
    lanes = work.lanes
    side = lanes // REGISTERS
    stride = work.source.row_stride
    last = work.source.n_samples - 1 - first
    rows, origin = _rows_from(work, first), _line(work, 1)
    rounds, registers, j = -(-n_clusters // RUNNING), -(-n_features // side), 0
    step = span // (side * rounds * registers) + 1
    cells = (rows, stride, last, n_features, origin, shifted(work.ramp, lanes - -n_features % side))
    zero = like(distances[0], 0)
    # A distance under this fraction of the anchor's has lost digits, and is worked out afresh.
    cancelled = 1 / 256 if lanes * 8 == VECTOR_BYTES else 1 / 16
    for turn in range(rounds):
        count, out = (n_clusters - j) // (rounds - turn), scalars_of(shifted(distances, j))
        for other in range(j, j + count):
            distances[other] = zero
        add_dots(count, *cells, _line(work, 2 + j), work.pitch, out, ahead, step)
        anchor = distances[j]
        if lane_bits(anchor < np.inf) != lane_bits(zero < np.inf):
            return False
        for other in range(j + 1, j + count):
            distances[other] = anchor + work.offsets[other] - distances[other] * 2
            doubtful = lane_bits(distances[other] < anchor * cancelled)
            while doubtful:
                lane, doubtful = lowest_bit(doubtful), doubtful & doubtful - 1
                row = shifted(rows, (lane if lane < last else last) * stride)
                scalars_of(distances)[other * lanes + lane] = _squared_gap(
                    work, row, origin, _staged(work, other)
                )
        j, ahead = j + count, ahead + step * registers * side
    return True


@inlined
def _sum_up(
    work: Workspace,
    first: int,
    n_simd_blocks: int,
    weights: Pointer,
    totals: Pointer,
    ahead: int,
    span: int,
) -> None:
    keep_small()
    layout, source, lanes = work.layout, work.source, work.lanes
    height = n_simd_blocks * lanes
    height = height if first + height < source.n_samples else source.n_samples - first
    chunk, rounds = ABREAST * lanes // REGISTERS, -(-layout.n_weights // WEIGHTS_AT_ONCE)
    step = span // (rounds * -(-layout.n_features // chunk) * height) + 1
    for start in range(0, layout.n_features, chunk):
        rows = shifted(_rows_from(work, first), start)
        origin = shifted(_line(work, 1), start)
        j, end = 0, layout.n_features - lanes // REGISTERS - start
        cells = rows, source.row_stride, height, origin, end
        for turn in range(rounds):
            count, own = (layout.n_weights - j) // (rounds - turn), scalars_of(shifted(weights, j))
            out = shifted(work.moments, j * work.pitch + start)
            add_moments(count, *cells, own, layout.weight_stride, out, work.pitch, ahead, step)
            j, ahead = j + count, ahead + step * height
    for j in range(layout.n_weights):
        mass = weights[j]
        for s in range(1, n_simd_blocks):
            mass += weights[s * layout.weight_stride + j]
        totals[layout.first_moment + layout.n_features * layout.weight_stride + j] += lane_sum(mass)


@inlined
def _hand_over(work: Workspace, totals: Pointer) -> None:
    """Move the moments to the totals."""
    layout, side = work.layout, work.lanes // REGISTERS
    whole, overlap = layout.n_features // side * side, -layout.n_features % side
    for column in range(layout.n_features):
        place = column if column < whole else column + overlap
        for j in range(layout.n_weights):
            totals[layout.first_moment + column * layout.weight_stride + j] += work.moments[
                j * work.pitch + place
            ]
    for place in range(layout.n_weights * work.pitch):
        work.moments[place] = 0


def _serve(
    action: int,
    layout: Layout,
    source: Source,
    centers: Pointer,
    space: Pointer,
    totals: Pointer,
    first: int,
    n_simd_blocks: int,
    vectors: Pointer,
    ahead: int,
    span: int,
) -> int:
    """Do one of the four actions, fetching `span` bytes from `ahead` on the way.

    `vectors` are the distances of the SIMD block at `first`, or the weights of the tile there.
    Measuring gives up, and returns 0, at a missing cell.
    """
    keep_small()
    lanes, ramp = lane_count(space), scalars_of(space)
    side = lanes // REGISTERS
    # An odd number of registers keeps the lines from sharing cache sets.
    pitch = (-(-layout.n_features // (ABREAST * side)) * ABREAST | 1) * side
    lines = shifted(ramp, 2 * lanes)
    moments = shifted(lines, (2 + layout.n_clusters) * pitch)
    offsets = shifted(moments, 2 * layout.n_weights * pitch)
    work = Workspace(
        layout, source, centers, ramp, lines, offsets, recast(moments, totals), pitch, lanes
    )
    if action == MEASURE:
        return int(_measure(work, first, vectors, ahead, span))
    if action == SUM_UP:
        _sum_up(work, first, n_simd_blocks, vectors, totals, ahead, span)
    elif action == PACK:
        _pack(work)
    else:
        _hand_over(work, totals)
    return 1


def _types_for(scalar: Any) -> tuple[Any, ...]:
    vectors, whole = types.CPointer(Lanes(scalar)), types.intp
    layout, source = (typeof(kind._make([0] * len(kind._fields))) for kind in (Layout, Source))
    memory = types.CPointer(scalar), vectors, types.CPointer(types.float64)
    return whole, layout, source, *memory, whole, whole, vectors, whole, whole


# Every method shares one compiled copy, and short rows never compile it.
address_for, call = by_address(_serve, _types_for)
