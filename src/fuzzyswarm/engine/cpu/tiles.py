"""Measuring the distances of transposed rows, and summing those rows.

A SIMD block is as many rows as a vector has lanes, transposed: one vector for each lifted column,
then one of ones, then for each column a mask that is zero at its missing cells. A tile is as many
SIMD blocks as stay in the cache.
"""

from typing import Any, NamedTuple

import numpy as np

from fuzzyswarm.engine.addresses import Ahead, Source
from fuzzyswarm.engine.compiling import hook, inlined, routine
from fuzzyswarm.engine.cpu.products import add_products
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
    cells: Pointer
    most_simd_blocks: int
    simd_stride: int
    weights: Pointer
    #: Each cluster's lifted centre, then its parameters.
    centers: Pointer
    center_stride: int
    spare: Pointer
    #: The address of `products.py`.
    products: int


@inlined
def simd_block_of(tile: Tile, s: int) -> Pointer:
    return shifted(tile.cells, s * tile.simd_stride)


@routine
def apply_masks(layout: Layout, simd_block: Pointer, has_missing: bool) -> None:
    """Make a SIMD block ready to be summed in a tile that has missing cells."""
    masks = shifted(simd_block, layout.width + 1)
    zero = like(simd_block[0], 0)
    for column in range(layout.n_features):
        if has_missing:
            for lifted in range(column, layout.width, layout.n_features):
                simd_block[lifted] *= masks[column]
        else:
            masks[column] = zero
    if has_missing:
        simd_block[layout.width] = zero


@inlined
def _masked(value: Number, masks: Pointer | None, column: int) -> Number:
    if masks is None:
        return value
    return value * masks[column]


@routine
def measure(
    distance: Any,
    simd_block: Pointer,
    masks: Pointer | None,
    centers: Pointer,
    stride: int,
    n_centers: int,
    distances: Pointer,
    ahead: Ahead,
) -> None:
    """Write the distances to the centres, four at a time so that the sums fill the registers.

    Differences, not dot products: they lose no digits near a centre, where memberships need them.
    """
    zero = like(simd_block[0], 0)
    for j in range(0, n_centers, 4):
        v0, v1 = shifted(centers, j * stride), shifted(centers, (j + 1) * stride)
        v2, v3 = shifted(v0, 2 * stride), shifted(v1, 2 * stride)
        d0 = d1 = d2 = d3 = zero
        rest = n_centers - j
        for column in range(distance.n_features):
            fetch(ahead, column, 2 + j // 4)
            if n_centers <= 4:
                fetch(ahead, column, 3)
            d0 += _masked(term(distance, simd_block, v0, column), masks, column)
            if rest > 1:
                d1 += _masked(term(distance, simd_block, v1, column), masks, column)
                if rest > 2:
                    d2 += _masked(term(distance, simd_block, v2, column), masks, column)
                    if rest > 3:
                        d3 += _masked(term(distance, simd_block, v3, column), masks, column)
        # A sum that is not in use is written over by the first.
        distances[j + 3 * (rest > 3)], distances[j + 2 * (rest > 2)] = (
            finish(distance, d3),
            finish(distance, d2),
        )
        distances[j + (rest > 1)], distances[j] = finish(distance, d1), finish(distance, d0)


@inlined
def count_non_finite(distance: Number, count: Number) -> Number:
    return count + where(distance < np.inf, like(distance, 0), 1)


@routine
def count_bins(layout: Layout, places: Pointer, weights: Pointer, totals: Array) -> None:
    """Add each positive weight to its bin in its cluster's histogram."""
    for j in range(layout.n_clusters):
        counted, first = lane_bits(weights[j] > 0), j * lane_count(places)
        while counted:
            lane = first + lowest_bit(counted)
            place = layout.first_bin + j * layout.bins + int(scalars_of(places)[lane])
            totals[place] += scalars_of(weights)[lane]
            counted &= counted - 1


# A distance that is no sum over columns, or whose centre is no mean, overrides these two.


@hook
def write_distances(
    distance: Any, tile: Tile, s: int, has_missing: bool, distances: Pointer, ahead: Ahead
) -> None:
    """Write one SIMD block's distance to each centre."""
    simd_block = simd_block_of(tile, s)
    centers = (tile.centers, tile.center_stride, tile.layout.n_clusters)
    if has_missing:
        masks = shifted(simd_block, tile.layout.width + 1)
        measure(distance, simd_block, masks, *centers, distances, ahead)
    else:
        measure(distance, simd_block, None, *centers, distances, ahead)


@hook
def accumulate(
    distance: Any, tile: Tile, n_simd_blocks: int, missing_bits: int, totals: Array, ahead: Ahead
) -> None:
    """Add the weighted rows to the totals. `missing_bits` has a bit for each SIMD block."""
    layout, lines = tile.layout, tile.layout.width + 1
    if missing_bits:
        lines += layout.n_features
        for s in range(n_simd_blocks):
            apply_masks(layout, simd_block_of(tile, s), missing_bits >> s & 1 == 1)
    rows = (tile.cells, tile.simd_stride, lines)
    weights = (tile.weights, layout.weight_stride, layout.n_weights)
    moments = shifted(data_of(totals), layout.first_moment)
    add_products(tile.products, *rows, *weights, n_simd_blocks, moments, False, ahead)
