"""Which inner loops a pass uses, and how it divides one thread's scratch space."""

from functools import lru_cache
from typing import Any, NamedTuple

from fuzzyswarm.engine.cpu import products, wide
from fuzzyswarm.engine.cpu.loading import WIDEST_SQUARE
from fuzzyswarm.engine.layout import Layout
from fuzzyswarm.engine.simd.lanes import REGISTERS, VECTOR_BYTES

_TILE_BYTES = 256 * 1024  # leaves room in any second-level cache


class Tiling(NamedTuple):
    """Places and sizes are in vectors."""

    #: The entries to `products.py` and `wide.py`. The latter is 0 if every strip is transposed.
    products: int
    wide: int
    #: The strips in a transposed tile, and in one that is read where it lies.
    strips: int
    wide_strips: int
    strip_stride: int
    pulls: int
    distances: int
    shares: int
    tallies: int
    spare: int
    centers: int
    room: int
    #: The whole, in scalars.
    size: int


def _is_wide(layout: Layout, lanes: int) -> bool:
    """Say whether transposing a row costs more than adding up a register for each cluster."""
    registers = layout.columns * REGISTERS / lanes
    return layout.columns >= lanes and (registers >= 24 or layout.clusters <= 2 * registers - 2)


@lru_cache(maxsize=1024)
def tile_for(layout: Layout, dtype: Any, suits_wide: bool) -> Tiling:
    """`suits_wide` says that the distance is Euclidean, and that each row lies in one piece."""
    lanes = VECTOR_BYTES // dtype.itemsize
    is_wide = suits_wide and _is_wide(layout, lanes)
    touched = (layout.width + 1 + layout.pulls + layout.spare * layout.clusters) * VECTOR_BYTES
    wide_strips = min(max(_TILE_BYTES // touched, 1), 2048 // VECTOR_BYTES)
    strips = max(wide_strips, 2)
    # An odd stride keeps the strips from sharing cache sets.
    strip_stride = layout.width + max(1 + layout.columns, WIDEST_SQUARE) | 1
    pulls = strips * strip_stride
    distances = pulls + strips * layout.pulls
    shares = distances + layout.clusters
    tallies = shares + layout.clusters
    spare = tallies + layout.tallies * layout.clusters
    centers = spare + 1 + (strips * (layout.clusters + 1) + 3) * layout.spare
    room = centers + (layout.clusters + 1) * (layout.width + layout.traits) // lanes + 1
    size = (room + 1) * lanes + is_wide * wide.room_size(layout, lanes)
    entries = products.entry_for(dtype), wide.entry_for(dtype) if is_wide else 0
    places = pulls, distances, shares, tallies, spare, centers, room
    return Tiling(*entries, strips, wide_strips, strip_stride, *places, size)
