"""The back end for rows in this process's memory, or mapped into it."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from fuzzyswarm.engine import steering
from fuzzyswarm.engine.addresses import Outputs, Source, address_of
from fuzzyswarm.engine.course import ONE_UPDATE, STATE, Course
from fuzzyswarm.engine.cpu import crew
from fuzzyswarm.engine.cpu.sweep import Job
from fuzzyswarm.engine.cpu.tiling import tile_for
from fuzzyswarm.engine.geometries import Euclidean
from fuzzyswarm.engine.layout import (
    DESCRIBE,
    ITERATE,
    SUM,
    UNREADABLE,
    Array,
    Layout,
    Maths,
    lay_out,
)
from fuzzyswarm.engine.rows import Rows
from fuzzyswarm.engine.simd.lanes import VECTOR_BYTES

_NO_OUTPUTS = Outputs()
_WORTH_WAKING = 150e-6  # seconds of work
_BETWEEN_INTERRUPTS = 0.1  # seconds
_ROWS_AT_ONCE = 1 << 20
_FREELY_COPIED_BYTES = 1 << 27
_FREELY_HELD_TOTALS = 1 << 25
_CELLS_IN_CACHE = 1 << 15


@lru_cache(maxsize=1024)
def _divide(layout: Layout, rows: int, itemsize: int, totals: int) -> tuple[int, float]:
    """Return the rows in a block, which no thread count changes, and a pass's rough seconds."""
    seconds = rows * (layout.pulls * (0.04 * layout.width + 0.3) + 0.2 * layout.width + 1) * 1e-9
    seconds += rows * layout.clusters * layout.shapes * 0.02e-9
    # Each block has totals of its own to hold, clear and add.
    worthwhile = math.sqrt(seconds / (2e-6 + totals * 0.5e-9))
    affordable = max(rows * layout.width / 2, _FREELY_HELD_TOTALS) / totals
    blocks = 1 << int(math.log2(max(min(worthwhile, affordable, crew.MOST_BLOCKS), 1)))
    lanes = VECTOR_BYTES // itemsize
    return max(-(-rows // (blocks * lanes)), 1) * lanes, seconds


class LocalRows(Rows):
    """A NumPy array of any strides, which is never copied."""

    def __init__(self, X: Array, weights: Array | None = None, threads: int = 1) -> None:
        # The rows may start at any byte, as those that came over a network do.
        self.X = X.copy() if X.strides[0] % X.itemsize or X.strides[1] % X.itemsize else X
        self.shape, self.dtype, self.threads = X.shape, X.dtype, threads
        self.weights = None if weights is None else np.require(weights, X.dtype, ["C", "A"])
        self._source = Source.of(self.X, self.weights)

    def job(self, maths: Maths, clusters: int, mode: int, outputs: Outputs = _NO_OUTPUTS) -> Job:
        layout = lay_out(maths, clusters)
        suits_wide = type(maths.geometry) is Euclidean and self._source.column_stride == 1
        tiling = tile_for(layout, self.dtype, suits_wide)
        return Job(maths.geometry, maths.rule, layout, tiling, self._source, outputs, mode)

    def _run(self, job: Job, course: Course, written: object = None) -> Array:
        totals = job.layout.size if job.mode >= SUM else job.layout.first_moment
        block_rows, seconds = _divide(job.layout, self.shape[0], self.dtype.itemsize, totals)
        partials = np.empty((max(-(-self.shape[0] // block_rows), 1), totals))
        counters = crew.new_counters()
        passes = int(_BETWEEN_INTERRUPTS / (seconds + 1e-6)) + 1

        # After an interrupt a helper may outlive this call, so it holds what it writes by address.
        def task(patience: int, held: object = written) -> None:
            scratch = np.empty(job.tiling.size, self.dtype)
            crew.work(job, course, block_rows, partials, counters, passes, scratch, patience)

        expected = seconds * min(course.stop.max_steps, 5)
        # Helpers would only wait for the compiler.
        is_shared = expected > _WORTH_WAKING and bool(crew.work.signatures)  # type: ignore[attr-defined]
        try:
            crew.with_helpers(task, min(self.threads, len(partials)) if is_shared else 1)
        finally:
            crew.dismiss(counters)
        return partials[0]

    def _pass(self, maths: Maths, state: Array, mode: int, **written: Array) -> Array:
        outputs = Outputs(**{name: address_of(array) for name, array in written.items()})
        job = self.job(maths, len(state), mode, outputs)
        course = steering.begin(job.layout, state, ONE_UPDATE, False, self.dtype)
        return self._run(job, course, written)

    def total(self, maths: Maths, state: Array, mode: int) -> Array:
        return self._pass(maths, state, mode).copy()

    def advance(self, maths: Maths, course: Course) -> None:
        state = course.states[STATE]
        if self._run(self.job(maths, len(state), ITERATE), course)[UNREADABLE]:
            self.refuse(maths, state)

    def _describe(self, maths: Maths, state: Array, *names: str) -> tuple[list[Array], bool]:
        arrays = self.room_for(names, len(state))
        totals = self._pass(maths, state, DESCRIBE, **dict(zip(names, arrays, strict=True)))
        return arrays, not totals[UNREADABLE]

    def describe(self, maths: Maths, state: Array, *names: str) -> list[Array]:
        arrays, is_readable = self._describe(maths, state, *names)
        if not is_readable:
            self.refuse(maths, state)
        return arrays

    def take(self, positions: Array) -> Array:
        return np.ascontiguousarray(self.X[positions])

    def mapped(self, function: Callable[[Array], Array], columns: int) -> Rows:
        if self.X.nbytes > _FREELY_COPIED_BYTES:
            from fuzzyswarm.engine.chunked import ConvertedRows

            return ConvertedRows(self.X, self.weights, self.threads, function)
        X = np.empty((self.shape[0], columns), self.dtype)
        for start, block in self.blocks(_CELLS_IN_CACHE // columns + 1):
            X[start : start + block.shape[0]] = function(block.X)
        return LocalRows(X, self.weights, self.threads)

    def blocks(self, size: int) -> Iterator[tuple[int, "LocalRows"]]:
        """Yield each stretch of rows, without its weights, after the position of its first."""
        for start in range(0, self.shape[0], size):
            yield start, LocalRows(self.X[start : start + size], threads=self.threads)

    def beyond(self, maths: Maths, state: Array, distance: float, most: int) -> tuple[Array, Array]:
        found = np.empty(0, np.intp), np.empty(0)
        for start, block in self.blocks(_ROWS_AT_ONCE):
            (nearest,), _ = block._describe(maths, state, "nearest")
            far = np.flatnonzero(~(nearest <= distance))
            found = furthest([found, (start + far, nearest[far])], most)
        return found


def furthest(parts: list[tuple[Array, Array]], most: int) -> tuple[Array, Array]:
    """Join lists of positions and distances, and keep the furthest. NaN is furthest of all."""
    positions, distances = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    if len(positions) <= most:
        return positions, distances
    closeness = -np.nan_to_num(distances, nan=np.inf, posinf=np.inf)
    candidates = np.flatnonzero(closeness <= np.partition(closeness, most - 1)[most - 1])
    kept = np.sort(candidates[np.argsort(closeness[candidates], kind="stable")[:most]])
    return positions[kept], distances[kept]
