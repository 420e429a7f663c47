"""The back end for rows in this process's memory, or mapped into it."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from fuzzyswarm.engine.addresses import Outputs, Source, address_of
from fuzzyswarm.engine.backend import Backend
from fuzzyswarm.engine.cpu import pool
from fuzzyswarm.engine.cpu.sweep import Job
from fuzzyswarm.engine.cpu.tiling import tile_for
from fuzzyswarm.engine.distances import Euclidean
from fuzzyswarm.engine.layout import (
    EVALUATE,
    ITERATE,
    NON_FINITE,
    SUM,
    Array,
    Layout,
    Model,
    lay_out,
)
from fuzzyswarm.engine.simd.lanes import VECTOR_BYTES
from fuzzyswarm.engine.solver import begin
from fuzzyswarm.engine.solver_state import ONE_UPDATE, STATE, SolverState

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
    blocks = 1 << int(math.log2(max(min(worthwhile, affordable, pool.MOST_BLOCKS), 1)))
    lanes = VECTOR_BYTES // itemsize
    return max(-(-rows // (blocks * lanes)), 1) * lanes, seconds


class LocalBackend(Backend):
    """A NumPy array of any strides, which is never copied."""

    def __init__(self, X: Array, weights: Array | None = None, threads: int = 1) -> None:
        # The rows may start at any byte, as those that came over a network do.
        self.X = X.copy() if X.strides[0] % X.itemsize or X.strides[1] % X.itemsize else X
        self.shape, self.dtype, self.threads = X.shape, X.dtype, threads
        self.weights = None if weights is None else np.require(weights, X.dtype, ["C", "A"])
        self._source = Source.of(self.X, self.weights)

    def job(self, model: Model, clusters: int, mode: int, outputs: Outputs = _NO_OUTPUTS) -> Job:
        layout = lay_out(model, clusters)
        suits_wide = type(model.distance) is Euclidean and self._source.column_stride == 1
        tiling = tile_for(layout, self.dtype, suits_wide)
        return Job(model.distance, model.rule, layout, tiling, self._source, outputs, mode)

    def _run(self, job: Job, solver: SolverState, written: object = None) -> Array:
        totals = job.layout.size if job.mode >= SUM else job.layout.first_moment
        block_rows, seconds = _divide(job.layout, self.shape[0], self.dtype.itemsize, totals)
        partials = np.empty((max(-(-self.shape[0] // block_rows), 1), totals))
        counters = pool.new_counters()
        passes = int(_BETWEEN_INTERRUPTS / (seconds + 1e-6)) + 1

        # After an interrupt a helper may outlive this call, so it holds what it writes by address.
        def task(patience: int, held: object = written) -> None:
            scratch = np.empty(job.tiling.size, self.dtype)
            pool.work(job, solver, block_rows, partials, counters, passes, scratch, patience)

        expected = seconds * min(solver.stop.max_steps, 5)
        # Helpers would only wait for the compiler.
        is_shared = expected > _WORTH_WAKING and bool(pool.work.signatures)  # type: ignore[attr-defined]
        try:
            pool.with_helpers(task, min(self.threads, len(partials)) if is_shared else 1)
        finally:
            pool.dismiss(counters)
        return partials[0]

    def _pass(self, model: Model, state: Array, mode: int, **written: Array) -> Array:
        outputs = Outputs(**{name: address_of(array) for name, array in written.items()})
        job = self.job(model, len(state), mode, outputs)
        solver = begin(job.layout, state, ONE_UPDATE, False, self.dtype)
        return self._run(job, solver, written)

    def total(self, model: Model, state: Array, mode: int) -> Array:
        return self._pass(model, state, mode).copy()

    def advance(self, model: Model, solver: SolverState) -> None:
        state = solver.states[STATE]
        if self._run(self.job(model, len(state), ITERATE), solver)[NON_FINITE]:
            self.refuse(model, state)

    def _evaluate(self, model: Model, state: Array, *names: str) -> tuple[list[Array], bool]:
        arrays = self.room_for(names, len(state))
        totals = self._pass(model, state, EVALUATE, **dict(zip(names, arrays, strict=True)))
        return arrays, not totals[NON_FINITE]

    def evaluate(self, model: Model, state: Array, *names: str) -> list[Array]:
        arrays, is_readable = self._evaluate(model, state, *names)
        if not is_readable:
            self.refuse(model, state)
        return arrays

    def take(self, positions: Array) -> Array:
        return np.ascontiguousarray(self.X[positions])

    def mapped(self, function: Callable[[Array], Array], columns: int) -> Backend:
        if self.X.nbytes > _FREELY_COPIED_BYTES:
            from fuzzyswarm.engine.chunked import ConvertedBackend

            return ConvertedBackend(self.X, self.weights, self.threads, function)
        X = np.empty((self.shape[0], columns), self.dtype)
        for start, block in self.blocks(_CELLS_IN_CACHE // columns + 1):
            X[start : start + block.shape[0]] = function(block.X)
        return LocalBackend(X, self.weights, self.threads)

    def blocks(self, size: int) -> Iterator[tuple[int, "LocalBackend"]]:
        """Yield each stretch of rows, without its weights, after the position of its first."""
        for start in range(0, self.shape[0], size):
            yield start, LocalBackend(self.X[start : start + size], threads=self.threads)

    def farthest(
        self, model: Model, state: Array, threshold: float, most: int
    ) -> tuple[Array, Array]:
        found = np.empty(0, np.intp), np.empty(0)
        for start, block in self.blocks(_ROWS_AT_ONCE):
            (nearest,), _ = block._evaluate(model, state, "nearest")
            far = np.flatnonzero(~(nearest <= threshold))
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
