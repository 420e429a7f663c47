"""From what a user passes as X to the back end that holds it."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from fuzzyswarm.engine import cuda
from fuzzyswarm.engine.chunked import ConvertedRows
from fuzzyswarm.engine.cpu.crew import thread_count
from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.local import LocalRows
from fuzzyswarm.engine.rows import Rows
from fuzzyswarm.estimators.inputs import as_array, as_weights, refuse_other_columns

_FREELY_COPIED_CELLS = 1 << 24


def _is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def _is_large_array(X: Any) -> bool:
    least = 1 if isinstance(X, np.memmap) else _FREELY_COPIED_CELLS
    return type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size >= least


def _dask_array(estimator: Any, X: Any, reset: bool, counted: bool) -> Any:
    import dask.array as da

    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, rows and columns, but has {X.ndim}.")
    if hasattr(X, "columns"):
        # Text can be told only by its type here, since no row is at hand.
        refuse_other_columns(X._meta_nonempty)
        as_array(estimator, X._meta_nonempty, reset)
        dtype = np.float32 if set(X.dtypes) == {np.dtype(np.float32)} else np.float64
        X = X.astype(dtype).to_dask_array()
    else:
        X = X.compute_chunk_sizes() if np.isnan(X.shape[1]) else X
        as_array(estimator, np.zeros((1, X.shape[1]), X.dtype), reset)
        if isinstance(X._meta, np.ma.MaskedArray):
            X = da.ma.filled(X.astype(np.float64), np.nan)
    if counted and np.isnan(X.shape[0]):
        X = X.copy().compute_chunk_sizes()
    if X.shape[0] == 0:
        raise ValueError("X has no rows.")
    return X


def _working_type(
    estimator: Any, dtype: Any, typical: Callable[[], Array], weights: Array | None
) -> Any:
    """Return float32 for float32 rows, if their squares, weights and u ** m stay in its range."""
    is_steep = isinstance(estimator.m, Real) and float(estimator.m) > 6
    if dtype != np.float32 or is_steep or not estimator._takes_float32:
        return np.float64
    size = np.fmax.reduce(np.abs(typical()), axis=None)
    is_extreme = 0 < size < 1e-10 or size > 1e15
    return (
        np.float64 if is_extreme or not (weights is None or 1e-6 < weights.max() < 1e9) else dtype
    )


def as_rows(
    estimator: Any, X: Any, sample_weight: Any = None, *, reset: bool = False, counted: bool = True
) -> Rows:
    """Check X against the estimator, or with `reset` record its columns there.

    Unless `counted`, a Dask collection's length may stay unknown.
    """
    uses_gpu = estimator.device == "cuda" or (estimator.device is None and cuda.is_on_gpu(X))
    if uses_gpu and _is_dask(X):
        raise ValueError('A Dask collection is clustered on the CPU. Leave out device="cuda".')
    if uses_gpu:
        cuda.require_gpu()
    # Where X is not converted whole, its first row has all that scikit-learn checks.
    if _is_dask(X):
        array = _dask_array(estimator, X, reset, counted)
    elif uses_gpu and cuda.is_on_gpu(X):
        array = cuda.as_cupy(X)
        as_array(estimator, (array[:1] if array.ndim else array).get(), reset)
    elif _is_large_array(X):
        array = np.asarray(X)
        as_array(estimator, array[:1], reset)
    else:
        array = as_array(estimator, cuda.on_host(X), reset)

    def typical() -> Array:
        if not reset:
            return np.asarray(estimator.cluster_centers_)
        return np.asarray(
            array[:64] if _is_dask(X) else cuda.on_host(array[:: len(array) // 64 + 1])
        )

    sample_weight = sample_weight.compute() if _is_dask(sample_weight) else sample_weight
    weights = as_weights(cuda.on_host(sample_weight), array.shape[0])
    # Searches count rows by their weights, so shares of a whole are scaled up to a mean of 1.
    unit = 1.0
    if reset and weights is not None:
        unit = min(float(weights.sum(dtype=np.float64) / np.count_nonzero(weights)), 1.0)
        weights = weights if unit == 1 else np.divide(weights, unit, dtype=np.float64)
    dtype = _working_type(estimator, array.dtype, typical, weights)
    threads = thread_count(estimator.n_jobs)
    rows: Rows
    if _is_dask(X):
        from fuzzyswarm.engine.dask_rows import DaskRows

        rows = DaskRows(array.astype(dtype), weights)
    elif uses_gpu:
        from fuzzyswarm.engine.cuda.rows import CudaRows

        with array.device if cuda.is_on_gpu(array) else nullcontext():
            array = array.astype(dtype, copy=False)
        metric = getattr(estimator, "metric", None)
        method = type(estimator).__name__ + (f" with the {metric} metric" if metric else "")
        rows = CudaRows(array, weights, method, cuda.exporter_for(X))
    elif array.dtype != dtype and _is_large_array(X):
        rows = ConvertedRows(array, weights, threads, partial(np.asarray, dtype=dtype))
    else:
        rows = LocalRows(array.astype(dtype, copy=False), weights, threads)
    rows.column_names = getattr(estimator, "feature_names_in_", None)
    rows.weight_unit = unit
    return rows
