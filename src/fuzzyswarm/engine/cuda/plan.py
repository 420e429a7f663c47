"""How a pass is divided among a block's threads and laid out in its memory."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

from fuzzyswarm.engine.layout import SUM, Layout

WARP = 32  # threads that run in step, fixed by the hardware

_VECTOR_BYTES = 16  # the widest load
_SECTOR_BYTES = 32  # the least that memory delivers
_MOST_OWN_BYTES = 2048  # the driver reserves a thread's own memory for every thread that could run
_ROWS_IN_A_SUM = 512  # float32 sums of more rows would drop the smallest weights
_MOST_SUMS = 40  # what one thread's registers hold beside their operands

# The blocks that must fit on a multiprocessor, and the rows and threads of each, best first
# as measured.
_TILES = ((7, 256, 256), (3, 128, 128), (3, 64, 128), (3, 32, 128), (2, 32, 256), (1, 32, 256))


class Plan(NamedTuple):
    """The constants of one kernel.

    A block of threads takes a tile of rows at a time, transposed into lines: one for each lifted
    column, one of ones, a mask for each column's missing cells, then distances and weights.
    """

    mode: int
    has_missing: int
    lifts: int
    n_clusters: int
    n_features: int
    width: int
    n_parameters: int
    #: Planes times clusters.
    n_weights: int
    #: The lines that are summed.
    lines: int
    #: The totals before the moments.
    head: int
    bins: int

    #: How many blocks should share a multiprocessor, which bounds the registers of each.
    blocks: int
    threads: int
    tile_rows: int
    #: Scalars from one line to the next, and in the widest load.
    pitch: int
    vector: int
    #: Neighbouring threads that load neighbouring cells of a row.
    abreast: int
    #: One thread measures this many rows against this many centres.
    measured_rows: int
    measured_centers: int
    measurings: int
    #: One thread sums this many lines times this many weights, over one of `groups` sets of rows.
    summed_lines: int
    summed_weights: int
    line_sets: int
    weight_sets: int
    groups: int
    tiles_in_a_sum: int

    #: Scalars from one column of the centres to the next. The origin and the parameters follow.
    center_pitch: int
    staged: int
    #: The first line of each part of a tile. `own_line` is 0 if each thread holds its
    #: memberships and its head itself.
    distance_line: int
    weight_line: int
    own_line: int
    tile: int
    #: The tile and the centres lie in shared memory, or if this is 0 in global memory.
    shared_bytes: int

    @property
    def partial(self) -> int:
        """The length of a block's totals: a head for each warp of rows, moments, histograms."""
        moments = self.lines * self.n_weights if self.mode == SUM else 0
        return self.tile_rows // WARP * self.head + moments + self.n_clusters * self.bins


def _ceil(count: int, size: int) -> int:
    return -(-count // size)


def _cost(tasks: int, threads: int, steps: float, arithmetic: int, loaded: int) -> float:
    """Return a stage's rough time. A scalar from shared memory costs about two operations."""
    busy, waited = _ceil(tasks, WARP), _ceil(tasks, threads) * threads // WARP
    return (busy + waited) * steps * (arithmetic + 2 * loaded)


def _measuring(tile_rows: int, n_clusters: int, threads: int, vector: int) -> tuple[int, int]:
    def cost(shape: tuple[int, int]) -> float:
        tasks = tile_rows // shape[0] * _ceil(n_clusters, shape[1])
        return _cost(tasks, threads, 1, 2 * shape[0] * shape[1], sum(shape))

    return min(product((vector, 4), (1, 2, *range(vector, 9, vector))), key=cost)


def _summing(
    tile_rows: int, lines: int, n_weights: int, threads: int, vector: int
) -> tuple[int, int, int]:
    def cost(shape: tuple[int, int, int]) -> float:
        tasks = _ceil(lines, shape[0]) * _ceil(n_weights, shape[1]) * shape[2]
        # A thread with several tasks must hand over its sums after each.
        steps = tile_rows / shape[2] + (64 if tasks > threads else 0)
        return _cost(tasks, threads, steps, shape[0] * shape[1], shape[0] + shape[1])

    groups = [count for count in (1, 2, 4, 8, 16, 32) if count * vector <= tile_rows]
    shapes = product(range(1, 10), range(1, 9), groups)
    return min((shape for shape in shapes if shape[0] * shape[1] <= _MOST_SUMS), key=cost)


class Pass(NamedTuple):
    """What a kernel must do."""

    layout: Layout
    planes: int
    mode: int
    itemsize: int
    has_missing: bool
    lifts: bool
    #: Whether a row's cells are neighbours in memory.
    by_rows: bool


def tiled(work: Pass, tile_rows: int, threads: int, blocks: int) -> Plan:
    layout, itemsize = work.layout, work.itemsize
    n_clusters, vector = layout.n_clusters, _VECTOR_BYTES // itemsize
    n_weights = work.planes * n_clusters
    lines = layout.width + 1 + layout.n_features * work.has_missing
    measured_rows, measured_centers = _measuring(tile_rows, n_clusters, threads, vector)
    summed_lines, summed_weights, groups = _summing(tile_rows, lines, n_weights, threads, vector)
    padded = _ceil(n_clusters, measured_centers) * measured_centers
    center_pitch = _ceil(padded, vector) * vector
    staged = center_pitch * layout.width + layout.width + n_clusters * layout.n_parameters
    line_sets, weight_sets = _ceil(lines, summed_lines), _ceil(n_weights, summed_weights)
    distance_line = line_sets * summed_lines
    weight_line = distance_line + padded
    end = weight_line + weight_sets * summed_weights
    own = n_clusters + layout.first_moment
    bins = layout.bins if work.mode == SUM else 0
    own_line = end if bins or own * itemsize > _MOST_OWN_BYTES else 0
    pitch = tile_rows + vector  # so that neighbouring lines start in different banks
    tile = (end + own * bool(own_line)) * pitch
    abreast = min(1 << (layout.n_features - 1).bit_length(), _SECTOR_BYTES // itemsize)
    return Plan(
        mode=work.mode,
        has_missing=int(work.has_missing),
        lifts=int(work.lifts),
        n_clusters=n_clusters,
        n_features=layout.n_features,
        width=layout.width,
        n_parameters=layout.n_parameters,
        n_weights=n_weights,
        lines=lines,
        head=layout.first_moment,
        bins=bins,
        blocks=blocks,
        threads=threads,
        tile_rows=tile_rows,
        pitch=pitch,
        vector=vector,
        abreast=abreast if work.by_rows else 1,
        measured_rows=measured_rows,
        measured_centers=measured_centers,
        measurings=tile_rows // measured_rows * padded // measured_centers,
        summed_lines=summed_lines,
        summed_weights=summed_weights,
        line_sets=line_sets,
        weight_sets=weight_sets,
        groups=groups,
        tiles_in_a_sum=_ROWS_IN_A_SUM * groups // tile_rows * (1 if itemsize == 4 else 8),
        center_pitch=center_pitch,
        staged=staged,
        distance_line=distance_line,
        weight_line=weight_line,
        own_line=own_line,
        tile=tile,
        shared_bytes=(tile + staged) * itemsize,
    )


@lru_cache(maxsize=1024)
def plan_for(work: Pass, shared_bytes: int) -> Plan:
    """Return the largest tile of which enough fit in shared memory to hide each other's waits."""
    for blocks, tile_rows, threads in _TILES:
        plan = tiled(work, tile_rows, threads, min(blocks, 4))
        if blocks * (plan.shared_bytes + 1024) <= shared_bytes:
            return plan
    return tiled(work, 64, 256, 2)._replace(shared_bytes=0)
