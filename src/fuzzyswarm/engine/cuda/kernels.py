"""Compiling a kernel for each plan, and keeping it on disk."""

import hashlib
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from joblib import Memory

from fuzzyswarm.engine.addresses import Outputs, Source
from fuzzyswarm.engine.cuda.plan import Plan
from fuzzyswarm.engine.layout import Model

_SCALARS = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64}


def _plain(value: Any) -> Any:
    """Return a nest of tuples with each number as a bool, an int64 or a float64."""
    if not isinstance(value, tuple):
        return _SCALARS[np.asarray(value).dtype.kind](value)
    return getattr(value, "_make", tuple)(map(_plain, value))


def _parts(value: Any) -> Iterator[Any]:
    """Yield each tuple and number of a nest, in order."""
    yield value
    if isinstance(value, tuple):
        for field in value:
            yield from _parts(field)


def compile_cubin(plan: Plan, model: Model, dtype: str, key: Any = None) -> bytes:
    """Compile for the current device. `key` is whatever else the result depends on."""
    with warnings.catch_warnings():
        # Its import uses a form that NumPy 2.5 deprecates, and cannot be retried if that raises.
        warnings.simplefilter("ignore", DeprecationWarning)
        from numba_cuda_mlir import compiler, types
    from numba_cuda_mlir.numba_cuda.typing.typeof import typeof

    from fuzzyswarm.engine.cuda.reals import register_portable
    from fuzzyswarm.engine.cuda.sweep import kernel_for

    logging.getLogger("fuzzyswarm").info(
        "Compiling for this GPU. This takes some seconds, once for each shape of problem."
    )
    entry = kernel_for(plan, getattr(types, dtype))
    register_portable()
    arguments = (*model, Source(0, 0, 0, 0, 0), Outputs(), 0, 0, 0)
    signature = types.none(*map(typeof, arguments))
    options = {"launch_bounds": (plan.threads, plan.blocks), "abi_info": {"abi_name": "sweep"}}
    return bytes(compiler.compile_cubin(entry, signature, **options))


@cache
def _digest(*classes: type) -> str:
    """Return a digest of the engine's source, and of any other file that defines these classes."""
    files = {getattr(sys.modules[kind.__module__], "__file__", None) for kind in classes}
    sources = {*Path(__file__).parents[1].rglob("*.py"), *map(Path, filter(None, files))}
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()


@cache
def _cached_compiler() -> Any:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fuzzyswarm")
    try:
        return Memory(folder, verbose=0).cache(compile_cubin, ignore=["model"])
    except OSError:  # the folder is not writable
        return compile_cubin


class Kernel:
    """A compiled pass, loaded on the current device."""

    def __init__(self, plan: Plan, model: Model, dtype: str, kinds: tuple[type, ...]) -> None:
        device, self.plan = cupy.cuda.Device(), plan
        names = [f"{kind.__module__}.{kind.__qualname__}" for kind in kinds]
        key = names, _digest(*kinds), device.compute_capability, version("numba-cuda-mlir")
        self._module = cupy.cuda.Module()
        self._module.load(_cached_compiler()(plan, model, dtype, key))
        self._function = self._module.get_function("sweep")
        driver, address = cupy.cuda.driver, self._function.ptr
        limit = driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        driver.funcSetAttribute(address, limit, plan.shared_bytes)
        #: How many blocks the device runs at once.
        self.blocks = device.attributes["MultiProcessorCount"] * (
            driver.occupancyMaxActiveBlocksPerMultiprocessor(
                address, plan.threads, plan.shared_bytes
            )
        )

    def bind(self, blocks: int, model: Model, *addresses: int) -> Callable[[], None]:
        """Return a function that launches the kernel with these arguments."""
        numbers = [part for part in _parts(_plain(model)) if not isinstance(part, tuple)]
        arguments, plan = (*numbers, *map(np.int64, addresses)), self.plan
        return partial(self._function, (blocks,), (plan.threads,), arguments, plan.shared_bytes)


_LOADED: dict[Any, Kernel] = {}


def kernel_of(plan: Plan, model: Model, dtype: Any) -> Kernel:
    """Return the kernel for a method's types. Its parameters' values are arguments."""
    model = _plain(model)
    kinds = tuple(map(type, _parts(model)))
    key = plan, kinds, dtype, cupy.cuda.runtime.getDevice()
    if key not in _LOADED:
        _LOADED[key] = Kernel(plan, model, dtype.name, kinds)
    return _LOADED[key]
