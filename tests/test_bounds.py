"""The kernels stay inside their arrays. Run as a script, this file is the child process.

NUMBA_BOUNDSCHECK checks each index into an array, but not the inner loops' pointers. For those,
the rows, and a pass's scratch space, totals and outputs each lie against a page that cannot be
read or written: first at their end, and then at their start. Neither check sees one part of the
scratch space run into the next.
"""

import ctypes
import mmap
import os
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from references import blobs, with_holes

from fuzzyswarm.engine import backend, local, seeding
from fuzzyswarm.engine.compiling import kernel
from fuzzyswarm.engine.covariance import Mahalanobis
from fuzzyswarm.engine.distances import Euclidean
from fuzzyswarm.engine.layout import Model
from fuzzyswarm.engine.rules import Fuzzy
from fuzzyswarm.engine.simd.memory import data_of
from fuzzyswarm.engine.solver_state import Stop


class GuardedNumPy:
    """NumPy, except that `empty` puts its array against a closed page."""

    def __init__(self, at_end):
        self.at_end = at_end

    def __getattr__(self, name):
        return getattr(np, name)

    def empty(self, shape, dtype=float, order="C"):
        size, page = int(np.prod(shape)) * np.dtype(dtype).itemsize, mmap.PAGESIZE
        inside = -(-size // page) * page
        memory = np.frombuffer(mmap.mmap(-1, inside + 2 * page), np.uint8)
        for start in (0, page + inside):
            address = ctypes.c_void_p(memory.ctypes.data + start)
            assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
        first = page + (inside - size if self.at_end else 0)
        return memory[first : first + size].view(dtype).reshape(shape, order=order)

    def copy(self, array, order="C"):
        copy = self.empty(array.shape, array.dtype, order)
        copy[...] = array
        return copy


def run_kernels(guarded):
    shapes = product([1, 9, 33, 64, 333], [1, 3, 7, 8, 21, 67, 203], [1, 5, 13])
    for shape, order, missing, dtype in product(shapes, "CF", [0, 0.1], ["f4", "f8"]):
        n_samples, n_features, n_clusters = shape
        complete = blobs(400, n_features, n_clusters)[0].astype(dtype)
        X = with_holes(complete.copy(), missing)[:n_samples].astype(dtype)
        X[:, 0] = complete[:n_samples, 0]
        sample_weight = guarded.copy(np.ones(n_samples, dtype))
        rows = local.LocalBackend(guarded.copy(X, order), sample_weight, threads=2)
        centers = complete[-n_clusters:]
        model = Model(Euclidean(n_features), Fuzzy(1.7))
        rows.minimize(model, centers, Stop(10, 0.0))
        rows.score(model, centers)
        rows.evaluate(model, centers, *backend.OUTPUTS)
        if not missing:
            seeding.seed(rows.X, sample_weight, n_clusters, np.random.default_rng(0))
        if n_features <= 21 and dtype == "f8":
            model = Model(Mahalanobis(n_features), Fuzzy(1.7))
            precisions = np.tile(np.eye(n_features), (n_clusters, 1, 1))
            rows.sufficient_statistics(model, model.pack(centers, {"precisions": precisions}))


def read_past_the_end(array, by_pointer):
    return data_of(array)[len(array)] if by_pointer else array[len(array)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
def test_the_kernels_stay_inside_their_arrays(tmp_path):
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_OPT": "1"}
    child = subprocess.run(
        [sys.executable, __file__], env=os.environ | settings, capture_output=True, text=True
    )
    # An error in a function that is called by address is only printed.
    assert (child.stderr, child.stdout.split()) == ("", ["inside", "IndexError"])
    assert child.returncode < 0  # the deliberate read through a pointer met its closed page


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for at_end in (False, True):
        local.np = guarded = GuardedNumPy(at_end)
        backend.Backend.empty_outputs.__defaults__ = (guarded,)
        run_kernels(guarded)
    print("inside")
    # Both checks must be able to fail.
    array, read = guarded.empty(4), kernel(read_past_the_end)
    with pytest.raises(IndexError):
        read(array, False)
    print("IndexError", flush=True)
    read(array, True)
