"""The back end for rows on a GPU, or on their way to one."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NoReturn

import cupy
import numpy as np

from fuzzyswarm.caching import cached_property
from fuzzyswarm.engine.addresses import Outputs, Source, address_of
from fuzzyswarm.engine.backend import Backend, keep_farthest
from fuzzyswarm.engine.compiling import kernel
from fuzzyswarm.engine.cpu.sweep import stage
from fuzzyswarm.engine.cuda.kernels import kernel_of
from fuzzyswarm.engine.cuda.plan import WARP, Pass, Plan, plan_for
from fuzzyswarm.engine.layout import EVALUATE, NON_FINITE, SUM, Array, Layout, Model, lay_out
from fuzzyswarm.engine.simd.memory import scalars_at

_BLOCK_BYTES = 1 << 28  # uploaded or written at a time: a small part of any card, yet few launches
_WORK_BYTES = 1 << 29  # bounds all thread blocks' totals and tiles, which grow with the problem
_FREE_FRACTION = 0.8  # of free memory for an uploaded table, leaving the rest for work and results

# What the kernels honour. A method that asks for anything more is refused.
_SERVED = {"planes", "statistics", "parameters", "descends", "bins"}
_SERVED |= {"width", "shiftable", "smooth", "squared"}


def serves(model: Model) -> bool:
    """Say whether the method's update needs only the statistics that the kernels sum."""
    has_own_loops = hasattr(model.distance, "accumulate")
    return not has_own_loops and all(
        name in _SERVED or value == request._field_defaults.get(name)
        for request in (model.rule.needs(), model.distance.space())
        for name, value in request._asdict().items()
    )


@kernel
def _stage_at(distance: Any, layout: Layout, state: Array, address: int, template: Array) -> None:
    stage(distance, layout, state, scalars_at(address, template))


def _staged(plan: Plan, layout: Layout, model: Model, state: Array, dtype: Any) -> Array:
    """Return the lifted centres, a line for each column, then the origin and the parameters."""
    lines = np.zeros((plan.n_clusters + 1, plan.width + plan.n_parameters), dtype)
    state = np.array(state, np.float64, order="C")
    _stage_at(model.distance, layout, state, address_of(lines), lines)
    centers = np.zeros((plan.width, plan.center_pitch), dtype)
    centers[:, : plan.n_clusters] = lines[:-1, : plan.width].T
    return np.concatenate([centers, lines[-1, : plan.width], lines[:-1, plan.width :]], axis=None)


def _arranged(plan: Plan, layout: Layout, partial: Array) -> Array:
    """Return a kernel's totals in the order of the layout."""
    totals, heads = np.zeros(layout.size), plan.tile_rows // WARP * plan.head
    totals[: plan.head] = partial[:heads].reshape(-1, plan.head).sum(axis=0)
    if plan.mode == SUM:
        sums, totals[layout.first_bin :] = np.split(partial[heads:], [plan.lines * plan.n_weights])
        moments = totals[layout.first_moment : layout.first_bin].reshape(-1, layout.weight_stride)
        moments[: plan.lines, : plan.n_weights] = sums.reshape(plan.lines, plan.n_weights)
    return totals


@cache
def _shared_bytes(device: int) -> int:
    return int(cupy.cuda.Device(device).attributes["MaxSharedMemoryPerMultiprocessor"])


def _free_bytes() -> int:
    pool = cupy.get_default_memory_pool()
    free = cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
    return int(min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free)


def _upload(array: Any) -> Any:
    if isinstance(array, cupy.ndarray):
        return array
    order: Any = "F" if abs(array.strides[0]) < abs(array.strides[-1]) else "C"
    # `cupy.asarray` would first copy the whole array into pinned memory.
    copy = cupy.empty(array.shape, array.dtype, order)
    copy.set(np.asarray(array, order=order))
    return copy


class _Launch:
    """One kind of pass over one array, kept since preparing takes longer than a short pass."""

    def __init__(
        self,
        model: Model,
        n_clusters: int,
        mode: int,
        has_missing: bool,
        X: Any,
        source: Source,
        outputs: Outputs,
    ) -> None:
        self._model, self._layout = model, lay_out(model, n_clusters)
        planes, lifts = model.rule.needs().planes, hasattr(model.distance, "lift")
        by_rows = source.column_stride == 1
        work = Pass(self._layout, planes, mode, X.itemsize, has_missing, lifts, by_rows)
        self._plan = plan = plan_for(work, _shared_bytes(X.device.id))
        compiled = kernel_of(plan, model, X.dtype)
        tile = 0 if plan.shared_bytes else plan.tile
        affordable = max(_WORK_BYTES // (8 * plan.partial + X.itemsize * tile), 1)
        blocks = min(compiled.blocks, -(-len(X) // plan.tile_rows), affordable)
        self._centers = cupy.empty(plan.staged, X.dtype)
        self._partials = cupy.zeros((blocks, plan.partial))
        self._tiles = cupy.zeros(blocks * tile, X.dtype)
        addresses = (array.data.ptr for array in (self._centers, self._partials, self._tiles))
        self._start = compiled.bind(blocks, model, *source, *outputs, *addresses)

    def totals(self, state: Array) -> Array:
        plan, layout = self._plan, self._layout
        self._centers.set(_staged(plan, layout, self._model, state, self._centers.dtype))
        self._start()
        added = self._partials.sum(axis=0).get()
        self._partials.data.memset_async(0, self._partials.nbytes)
        return _arranged(plan, layout, added)


class CudaBackend(Backend):
    """A CuPy array of any strides, which is never copied, or a NumPy array.

    A NumPy array is uploaded once if it fits, and otherwise block by block in every pass.

    Parameters
    ----------
    method : str
        The name by which to refuse a method that the kernels cannot serve.
    export : callable, optional
        Turns a CuPy array of results into the caller's kind of array, if X is on the device.
    """

    is_on_cpu = False

    def __init__(
        self,
        X: Any,
        weights: Array | None = None,
        method: str = "This method",
        export: Callable[[Any], Any] = lambda array: array,
    ) -> None:
        self.X, self.shape, self.dtype = X, X.shape, X.dtype
        self.weights = None if weights is None else np.require(weights, X.dtype, ["C", "A"])
        self._method, self._export = method, export
        self._is_on_host = not isinstance(X, cupy.ndarray)
        self._device_id = cupy.cuda.runtime.getDevice() if self._is_on_host else X.device.id
        self._has_missing = False
        self._last: tuple[Any, _Launch] | None = None

    @cached_property
    def _resident(self) -> tuple[Any, Any] | None:
        """The rows and the weights on the device, or None if they do not fit."""
        needed = self.X.nbytes + (0 if self.weights is None else self.weights.nbytes)
        if self._is_on_host and needed > _FREE_FRACTION * _free_bytes():
            return None
        return _upload(self.X), None if self.weights is None else _upload(self.weights)

    def _blocks(self, written: int = 0) -> Iterator[tuple[slice, Any, Any]]:
        """Yield stretches of rows and weights on the device. Each row will need `written` more."""
        X, weights = self._resident or (self.X, self.weights)
        scalars = written + (0 if self._resident else self.shape[1])
        if not scalars:
            yield slice(0, len(X)), X, weights
            return
        size = max(_BLOCK_BYTES // (scalars * X.itemsize), 1)
        for start in range(0, len(X), size):
            part = slice(start, start + size)
            yield part, _upload(X[part]), None if weights is None else _upload(weights[part])

    def _decline(self) -> NoReturn:
        raise ValueError(
            f"{self._method} does not run on a GPU: its update needs more than weighted means "
            'of the rows. Use the device "cpu".'
        )

    def _mapped(self, function: Callable[[Array], Array], n_features: int) -> Backend:
        self._decline()

    def _pass(
        self, model: Model, state: Array, mode: int, X: Any, weights: Any = None, **outputs: int
    ) -> Array:
        down, along = (stride // X.itemsize for stride in X.strides)
        source = Source(X.data.ptr, len(X), down, along, 0 if weights is None else weights.data.ptr)
        # Tuples of different classes can be equal, but their texts are not.
        key = repr(model), len(state), mode, self._has_missing, source, outputs
        if self._last is None or self._last[0] != key:
            if not serves(model):
                self._decline()
            settings = len(state), mode, self._has_missing
            self._last = key, _Launch(model, *settings, X, source, Outputs(**outputs))
        totals = self._last[1].totals(state)

        # Most tables are whole, so missing cells are looked for only once a distance is NaN.
        if totals[NON_FINITE] and not self._has_missing:
            self._has_missing = True
            return self._pass(model, state, mode, X, weights, **outputs)
        return totals

    def total(self, model: Model, state: Array, mode: int) -> Array:
        with cupy.cuda.Device(self._device_id):
            parts = (self._pass(model, state, mode, X, weights) for _, X, weights in self._blocks())
            return sum(parts, np.zeros(()))

    def _evaluate(self, model: Model, state: Array, X: Any, *names: str) -> tuple[list[Any], bool]:
        arrays = self.empty_outputs(names, len(X), len(state), cupy)
        outputs = {name: array.data.ptr for name, array in zip(names, arrays, strict=True)}
        return arrays, not self._pass(model, state, EVALUATE, X, **outputs)[NON_FINITE]

    def evaluate(self, model: Model, state: Array, *names: str) -> list[Any]:
        def read(X: Any) -> list[Any]:
            arrays, is_finite = self._evaluate(model, state, X, *names)
            if not is_finite:
                self.refuse(model, state)
            return arrays

        with cupy.cuda.Device(self._device_id):
            if not self._is_on_host:
                return list(map(self._export, read(self.X)))
            wholes = self.empty_outputs(names, self.shape[0], len(state))
            for part, X, _ in self._blocks(sum(whole[0].size for whole in wholes)):
                for whole, array in zip(wholes, read(X), strict=True):
                    whole[part] = array.get(order="F")
            return wholes

    def take(self, positions: Array) -> Array:
        with cupy.cuda.Device(self._device_id):
            return np.asarray(cupy.asnumpy(self.X[positions]))

    def farthest(
        self, model: Model, state: Array, threshold: float, most: int
    ) -> tuple[Array, Array]:
        found = np.empty(0, np.intp), np.empty(0)
        with cupy.cuda.Device(self._device_id):
            for part, X, _ in self._blocks(written=4):
                (nearest,), _ = self._evaluate(model, state, X, "nearest")
                far = cupy.flatnonzero(~(nearest <= threshold))
                found = keep_farthest([found, (part.start + far.get(), nearest[far].get())], most)
        return found
