"""The back end for a Dask array, on the current scheduler. Only centres and totals travel."""

from collections.abc import Callable
from typing import Any, NoReturn
from uuid import uuid4

import dask
import dask.array as da
import numpy as np

from fuzzyswarm.engine.backend import OUTPUTS, Backend
from fuzzyswarm.engine.chunked import ChunkedBackend, counting_from
from fuzzyswarm.engine.layout import Array, Model
from fuzzyswarm.engine.local import LocalBackend

_JOINED_AT_ONCE = 32  # results in one task: few to hold at once, and a shallow tree


class _Call:
    """A function of a chunk, with arguments that Dask passes on without looking inside."""

    def __init__(self, dtype: Any, function: Callable[..., Any], *arguments: Any) -> None:
        self.dtype, self.function, self.arguments = dtype, function, arguments

    def __call__(self, X: Array, weights: Array | None, start: int) -> Any:
        # Dask runs the chunks side by side, so each takes one thread.
        return self.function(LocalBackend(_typed(X, self.dtype), weights), start, *self.arguments)


def _typed(X: Array, dtype: Any) -> Array:
    # Dask does not hold a chunk to the type that its array declares.
    return np.asarray(np.ma.filled(np.asanyarray(X, dtype), np.nan))


def _refuse_shuffled(_: Array) -> NoReturn:
    raise ValueError(
        "The result would not line up with X's rows, whose order after a Dask shuffle or merge "
        "is not fixed. Call frame = frame.persist(), and predict from that frame."
    )


def _evaluate(chunk: LocalBackend, start: int, column_names: Any, *request: Any) -> Array:
    chunk.column_names = column_names
    with counting_from(start):
        return chunk.evaluate(*request)[0]


def _evaluate_block(X: Array, starts: Array, call: _Call, block_id: Any = None) -> Array:
    try:
        return np.asarray(call(X, None, int(starts[block_id[0]])))
    except ValueError as error:
        if block_id[0] and not starts.any():
            error.add_note(
                f"Chunk sizes are unknown, so rows count from chunk {block_id[0]}'s first."
            )
        raise


class DaskBackend(ChunkedBackend):
    """A 2-d Dask array of floats. Its chunks' sizes must be known for all but `evaluate`.

    If `is_shuffled`, the user's rows have no fixed order, so `evaluate`'s arrays raise an error.
    """

    def __init__(self, X: Any, weights: Array | None = None, is_shuffled: bool = False) -> None:
        self._is_shuffled = is_shuffled
        self.X = X if X.numblocks[1] == 1 else X.rechunk({1: -1})
        self.shape, self.dtype, self.weights = X.shape, X.dtype, weights
        is_counted = not np.isnan(self.shape[0])
        sizes = np.array(self.X.chunks[0]) if is_counted else np.zeros(self.X.numblocks[0])
        self._starts = (np.cumsum(sizes) - sizes).astype(np.intp)
        # Optimising loses persisted chunks in some versions of Dask.
        self._chunks = list(self.X.to_delayed(optimize_graph=False).ravel())
        self._weight_chunks = [None] * len(self._chunks)
        if weights is not None:
            # Sent once, not with every pass. The workers keep them for as long as this array lives.
            self._sent = da.from_array(weights, self.X.chunks[:1], name=False).persist()
            self._weight_chunks = list(self._sent.to_delayed(optimize_graph=False))

    def reduce(
        self, function: Callable[..., Any], join: Callable[[list[Any]], Any], *arguments: Any
    ) -> Any:
        call = dask.delayed(
            _Call(self.dtype, function, *arguments), name=f"fuzzyswarm-{uuid4().hex}"
        )
        each = zip(self._chunks, self._weight_chunks, self._starts.tolist(), strict=True)
        parts = [call(*chunk) for chunk in each]
        while len(parts) > _JOINED_AT_ONCE:
            groups = range(0, len(parts), _JOINED_AT_ONCE)
            parts = [dask.delayed(join)(parts[first : first + _JOINED_AT_ONCE]) for first in groups]
        return join(list(dask.compute(*parts, optimize_graph=False)))

    def evaluate(self, model: Model, state: Array, *names: str) -> list[Any]:
        arrays = []
        for name in names:
            dtype, dimensions = OUTPUTS[name]
            call = _Call(self.dtype, _evaluate, self.column_names, model, state.copy(), name)
            chunks = (self.X.chunks[0], (len(state),))[:dimensions]
            meta = np.empty((0,) * dimensions, dtype or self.dtype)
            if self._is_shuffled:
                # Refused only when computed, since the centres of a fit need no order.
                blank = da.empty(self.X.numblocks[0], chunks=1)
                array = blank[:, None] if dimensions == 2 else blank
                arrays.append(array.map_blocks(_refuse_shuffled, chunks=chunks, meta=meta))
                continue
            arrays.append(
                self.X.map_blocks(
                    _evaluate_block,
                    starts=self._starts,
                    call=call,
                    chunks=chunks,
                    drop_axis=[1] * (dimensions == 1),
                    meta=meta,
                )
            )
        return arrays

    def take(self, positions: Array) -> Array:
        parts = np.split(positions, np.searchsorted(positions, self._starts[1:]))
        each = zip(self._chunks, parts, self._starts, strict=True)
        taken = [dask.delayed(np.take)(X, part - start, 0) for X, part, start in each if len(part)]
        return np.concatenate(
            [_typed(X, self.dtype) for X in dask.compute(*taken, optimize_graph=False)]
        )

    def _mapped(self, function: Callable[[Array], Array], n_features: int) -> Backend:
        dtype, chunks = self.dtype, (self.X.chunks[0], (n_features,))
        meta = np.empty((0, 0), dtype)
        X = self.X.map_blocks(lambda X: function(_typed(X, dtype)), chunks=chunks, meta=meta)
        return DaskBackend(X, self.weights, self._is_shuffled)
