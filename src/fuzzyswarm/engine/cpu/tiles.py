"""Measuring the distances of transposed rows, and summing those rows.

A strip is as many rows as a vector has lanes, transposed: one vector for each lifted column, then
one of ones, then one for each column that is zero at its holes. A tile is a few strips.
"""

from typing import Any, NamedTuple

import numpy as np

from fuzzyswarm.engine.addresses import Source
from fuzzyswarm.engine.compiling import call_back, hook, inlined, routine
from fuzzyswarm.engine.distances import finish, term
from fuzzyswarm.engine.layout import Array, Layout
from fuzzyswarm.engine.numbers import Number, like, where
from fuzzyswarm.engine.simd.lanes import VECTOR_BYTES
from fuzzyswarm.engine.simd.memory import (
    Pointer,
    data_of,
    lane_count,
    prefetch,
    scalars_of,
    shifted,
)
from fuzzyswarm.engine.simd.shuffles import lane_bits, lowest_bit

_LINE = 64  # bytes in a cache line


class Ahead(NamedTuple):
    """Where a later strip's cells lie, a vector's worth at each step."""

    address: int
    step: int
    #: The bytes from one strip to the next.
    span: int


@inlined
def ahead_of(source: Source, first: int, itemsize: int) -> Ahead:
    step = VECTOR_BYTES if source.column_stride == 1 else source.column_stride * itemsize
    return Ahead(
        source.address + first * source.row_stride * itemsize,
        step,
        source.row_stride * VECTOR_BYTES,
    )


@inlined
def fetch(ahead: Ahead, column: int, line: int) -> None:
    """Ask for one line of one step. Each loop over the columns asks for another, to keep the
    memory busy but never swamped."""
    prefetch(ahead.address + column * ahead.step + line * _LINE % VECTOR_BYTES)


class Tile(NamedTuple):
    """Where one thread's working space lies."""

    layout: Layout
    strips: Pointer
    most_strips: int
    strip_stride: int
    pulls: Pointer
    #: Each cluster's lifted centre, then its shape and traits.
    centers: Pointer
    center_stride: int
    spare: Pointer
    #: The entry to `products.py`.
    products: int


@inlined
def strip_of(tile: Tile, s: int) -> Pointer:
    return shifted(tile.strips, s * tile.strip_stride)


@routine
def weigh_holes(layout: Layout, strip: Pointer, holed: bool) -> None:
    """Make a strip ready to be summed in a tile in which some strip has holes."""
    masks = shifted(strip, layout.width + 1)
    zero = like(strip[0], 0)
    for column in range(layout.columns):
        if holed:
            for lifted in range(column, layout.width, layout.columns):
                strip[lifted] *= masks[column]
        else:
            masks[column] = zero
    if holed:
        strip[layout.width] = zero


@inlined
def _masked(value: Number, masks: Pointer | None, column: int) -> Number:
    if masks is None:
        return value
    return value * masks[column]


@routine
def measure(
    distance: Any,
    strip: Pointer,
    masks: Pointer | None,
    centers: Pointer,
    stride: int,
    count: int,
    distances: Pointer,
    ahead: Ahead,
) -> None:
    """Write a strip's distance to each centre, four at a time so that the sums fill the registers.

    Differences, not dot products: they lose no digits near a centre, where memberships need them.
    """
    zero = like(strip[0], 0)
    for j in range(0, count, 4):
        v0, v1 = shifted(centers, j * stride), shifted(centers, (j + 1) * stride)
        v2, v3 = shifted(v0, 2 * stride), shifted(v1, 2 * stride)
        d0 = d1 = d2 = d3 = zero
        rest = count - j
        for column in range(distance.columns):
            fetch(ahead, column, 2 + j // 4)
            if count <= 4:
                fetch(ahead, column, 3)
            d0 += _masked(term(distance, strip, v0, column), masks, column)
            if rest > 1:
                d1 += _masked(term(distance, strip, v1, column), masks, column)
                if rest > 2:
                    d2 += _masked(term(distance, strip, v2, column), masks, column)
                    if rest > 3:
                        d3 += _masked(term(distance, strip, v3, column), masks, column)
        # A sum that is not in use is written over by the first.
        distances[j + 3 * (rest > 3)], distances[j + 2 * (rest > 2)] = (
            finish(distance, d3),
            finish(distance, d2),
        )
        distances[j + (rest > 1)], distances[j] = finish(distance, d1), finish(distance, d0)


@inlined
def count_unreadable(distance: Number, count: Number) -> Number:
    return count + where(distance < np.inf, like(distance, 0), 1)


@routine
def count_bins(layout: Layout, places: Pointer, weights: Pointer, totals: Array) -> None:
    """Add each positive weight to its bin in its cluster's histogram."""
    for j in range(layout.clusters):
        counted, first = lane_bits(weights[j] > 0), j * lane_count(places)
        while counted:
            lane = first + lowest_bit(counted)
            place = layout.first_bin + j * layout.bins + int(scalars_of(places)[lane])
            totals[place] += scalars_of(weights)[lane]
            counted &= counted - 1


# A geometry that is no sum over columns, or whose centre is no mean, overrides these two.


@hook
def measure_strip(
    distance: Any, tile: Tile, s: int, holed: bool, distances: Pointer, ahead: Ahead
) -> None:
    """Write one strip's distance to each centre."""
    strip, count = strip_of(tile, s), tile.layout.clusters
    if holed:
        masks = shifted(strip, tile.layout.width + 1)
        measure(distance, strip, masks, tile.centers, tile.center_stride, count, distances, ahead)
    else:
        measure(distance, strip, None, tile.centers, tile.center_stride, count, distances, ahead)


@hook
def gather(
    distance: Any, tile: Tile, strips: int, holed_strips: int, totals: Array, ahead: Ahead
) -> None:
    """Add the weighed strips to the totals. `holed_strips` has a bit for each strip."""
    layout, lines = tile.layout, tile.layout.width + 1
    if holed_strips:
        lines += layout.columns
        for s in range(strips):
            weigh_holes(layout, strip_of(tile, s), holed_strips >> s & 1 == 1)
    rows, pulls = (tile.strips, tile.strip_stride, lines), (tile.pulls, layout.pulls, layout.pulled)
    moments = shifted(data_of(totals), layout.first_moment)
    call_back(tile.products, *rows, *pulls, strips, moments, False, ahead)
