"""Back ends for rows that come a chunk at a time. Each chunk takes the pass in local memory."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from fuzzyswarm.engine.backend import Backend
from fuzzyswarm.engine.layout import Array, Model
from fuzzyswarm.engine.local import LocalBackend, furthest
from fuzzyswarm.exceptions import UnreadableRowError

_CHUNK_CELLS = 1 << 19


def _total(chunk: LocalBackend, start: int, model: Model, state: Array, mode: int) -> Array:
    return chunk.total(model, state, mode)


def _farthest(chunk: LocalBackend, start: int, *arguments: Any) -> tuple[Array, Array]:
    positions, distances = chunk.farthest(*arguments)
    return start + positions, distances


@contextmanager
def counting_from(start: int) -> Iterator[None]:
    """Give an error about a chunk's row its place in the whole table."""
    try:
        yield
    except UnreadableRowError as error:
        raise UnreadableRowError(start + error.row, *error.args[1:]) from None


class ChunkedBackend(Backend):
    """Sums of chunks add up, so a back end need only say where a function of a chunk runs."""

    @abstractmethod
    def reduce(
        self, function: Callable[..., Any], join: Callable[[list[Any]], Any], *arguments: Any
    ) -> Any:
        """Join each `function(chunk, its first position, *arguments)`, always in one order."""

    def total(self, model: Model, state: Array, mode: int) -> Array:
        return np.array(self.reduce(_total, sum, model, state, mode))

    def farthest(
        self, model: Model, state: Array, threshold: float, most: int
    ) -> tuple[Array, Array]:
        found = self.reduce(_farthest, partial(furthest, most=most), model, state, threshold, most)
        return found[0], found[1]


class ConvertedBackend(ChunkedBackend):
    """An array too large to copy, such as a mapped file of integers, converted chunk by chunk."""

    def __init__(
        self,
        X: Array,
        weights: Array | None,
        threads: int,
        convert: Callable[[Array], Array],
    ) -> None:
        self._X, self.weights, self._threads, self._convert = X, weights, threads, convert
        first = convert(X[:1])
        self.shape, self.dtype = (len(X), first.shape[1]), first.dtype

    def _chunks(self) -> Iterator[tuple[int, LocalBackend]]:
        size = _CHUNK_CELLS // self._X.shape[1] + 1
        for start in range(0, self.shape[0], size):
            part = slice(start, start + size)
            weights = None if self.weights is None else self.weights[part]
            chunk = LocalBackend(self._convert(self._X[part]), weights, self._threads)
            chunk.column_names = self.column_names
            yield start, chunk

    def reduce(
        self, function: Callable[..., Any], join: Callable[[list[Any]], Any], *arguments: Any
    ) -> Any:
        joined: list[Any] = []
        for start, chunk in self._chunks():
            joined = [join([*joined, function(chunk, start, *arguments)])]
        return joined[0]

    def evaluate(self, model: Model, state: Array, *names: str) -> list[Array]:
        arrays = self.room_for(names, len(state))
        for start, chunk in self._chunks():
            with counting_from(start):
                for array, part in zip(arrays, chunk.evaluate(model, state, *names), strict=True):
                    array[start : start + len(part)] = part
        return arrays

    def take(self, positions: Array) -> Array:
        return self._convert(self._X[positions])

    def mapped(self, function: Callable[[Array], Array], columns: int) -> Backend:
        convert = self._convert
        return ConvertedBackend(
            self._X, self.weights, self._threads, lambda X: function(convert(X))
        )
