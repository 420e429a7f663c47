"""What back ends share whose rows come a chunk at a time. Each chunk is a back end itself."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from fuzzyswarm.engine.backend import Backend, keep_farthest
from fuzzyswarm.engine.layout import Array, Model
from fuzzyswarm.exceptions import UnreadableRowError


def _total(chunk: Backend, start: int, model: Model, state: Array, mode: int) -> Array:
    return chunk.total(model, state, mode)


def _farthest(chunk: Backend, start: int, *arguments: Any) -> tuple[Array, Array]:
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
        found = self.reduce(
            _farthest, partial(keep_farthest, most=most), model, state, threshold, most
        )
        return found[0], found[1]
