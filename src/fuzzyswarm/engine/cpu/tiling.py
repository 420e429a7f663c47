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

    #: The addresses of `products.py` and `wide.py`. The latter is 0 if all rows are transposed.
    products: int
    wide: int
    #: The SIMD blocks in a transposed tile, and in one that is read where it lies.
    n_simd_blocks: int
    n_wide_blocks: int
    simd_stride: int
    weights: int
    distances: int
    memberships: int
    statistics: int
    spare: int
    centers: int
    workspace: int
    #: The whole, in scalars.
    size: int


def _is_wide(layout: Layout, lanes: int) -> bool:
    """Say whether transposing a row costs more than adding up a register for each cluster."""
    # The crossover is measured, not derived.
    registers = layout.n_features * REGISTERS / lanes
    return registers >= REGISTERS and (registers >= 24 or layout.n_clusters <= 2 * registers - 2)


@lru_cache(maxsize=1024)
def tile_for(layout: Layout, dtype: Any, suits_wide: bool) -> Tiling:
    """`suits_wide` says that the distance is Euclidean, and that each row lies in one piece."""
    lanes = VECTOR_BYTES // dtype.itemsize
    is_wide = suits_wide and _is_wide(layout, lanes)
    touched = (
        layout.width + 1 + layout.weight_stride + layout.spare * layout.n_clusters
    ) * VECTOR_BYTES
    n_wide_blocks = min(max(_TILE_BYTES // touched, 1), 2048 // VECTOR_BYTES)
    n_simd_blocks = max(n_wide_blocks, 2)
    # An odd stride keeps the SIMD blocks from sharing cache sets.
    simd_stride = layout.width + max(1 + layout.n_features, WIDEST_SQUARE) | 1
    weights = n_simd_blocks * simd_stride
    distances = weights + n_simd_blocks * layout.weight_stride
    memberships = distances + layout.n_clusters
    statistics = memberships + layout.n_clusters
    spare = statistics + layout.n_statistics * layout.n_clusters
    centers = spare + 1 + (n_simd_blocks * (layout.n_clusters + 1) + 3) * layout.spare
    workspace = (
        centers + (layout.n_clusters + 1) * (layout.width + layout.n_parameters) // lanes + 1
    )
    size = (workspace + 1) * lanes + is_wide * wide.workspace_size(layout, lanes)
    entries = products.address_for(dtype), wide.address_for(dtype) if is_wide else 0
    places = weights, distances, memberships, statistics, spare, centers, workspace
    return Tiling(*entries, n_simd_blocks, n_wide_blocks, simd_stride, *places, size)
