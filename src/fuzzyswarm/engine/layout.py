"""What a pass computes, and where each number lies."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fuzzyswarm.engine.compiling import give_unique_name, portable

Array = np.ndarray[Any, Any]

# What a pass does.
EVALUATE = 0  # write values for each row
SCORE = 1  # sum the objective and the tallies, with the sizes, the weight and the silhouette
SUM = 2  # sum all that an update needs
ITERATE = 3  # sum and update, until the fit ends

# The head of a pass's totals. The tallies follow, cluster sizes first, then the moments,
# then any histograms, then a geometry's own sums.
OBJECTIVE, NON_FINITE, WEIGHT, SILHOUETTE, FIRST_STATISTIC = range(5)
SIZE = 0


class Parameter(NamedTuple):
    """An array that each cluster has beside its centre. A fit keeps it as `name_`."""

    name: str
    shape: tuple[int, ...] = ()


def size_of(parameters: tuple[Parameter, ...]) -> int:
    return sum(math.prod(parameter.shape) for parameter in parameters)


class Needs(NamedTuple):
    """What a rule asks of the engine."""

    #: Weighted means of the rows, for each cluster.
    planes: int = 1
    #: Sums for each cluster, counting its size.
    statistics: int = 1
    #: What each cluster carries from pass to pass, beside its centre.
    parameters: tuple[Parameter, ...] = ()
    #: Whether each update lowers the objective, which makes acceleration safe.
    descends: bool = True
    #: Bins in each cluster's histogram. If there are any, `membership_step` leaves each cluster's
    #: bin in `memberships` and the weight to count there in `distances`.
    bins: int = 0


class Space(NamedTuple):
    """What a geometry asks of the engine."""

    #: A row's length once it is lifted.
    width: int
    #: Whether a shift of rows and centres alike leaves the distances as they are.
    shiftable: bool = True
    #: Whether a centre may be extrapolated.
    smooth: bool = True
    #: Whether the distance is the square of the one that users know.
    squared: bool = True
    #: What each cluster's distance depends on, beside its centre.
    parameters: tuple[Parameter, ...] = ()
    #: For a distance with its own loops, the numbers that each cluster needs in the totals, and as
    #: working vectors for each SIMD block.
    extra: int = 0
    spare: int = 0


class Model(NamedTuple):
    """A method: how distance is measured, and how distances become weights."""

    distance: Any
    rule: Any

    @property
    def descends(self) -> bool:
        return bool(self.rule.needs().descends and self.distance.space().smooth)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(self.distance.space().parameters + self.rule.needs().parameters)

    def pack(self, centers: Array, parameters: Mapping[str, Array]) -> Array:
        """Return the state that a pass reads: a line for each cluster, with its centre first."""
        lines = [np.reshape(parameters[name], (len(centers), -1)) for name, _ in self.parameters]
        return np.hstack([centers, *lines]) if lines else centers

    def unpack(self, state: Array) -> dict[str, Array]:
        """Return the cluster parameters in a state, by name."""
        parameters, end = {}, self.distance.columns
        for name, shape in self.parameters:
            start, end = end, end + math.prod(shape)
            parameters[name] = state[:, start:end].reshape(-1, *shape)
        return parameters


class Layout(NamedTuple):
    """The sizes of one pass. A state has a line for each cluster: centre, shape, traits."""

    clusters: int
    columns: int
    width: int
    shapes: int
    #: All the numbers after a centre, its shape among them.
    traits: int
    shiftable: int
    spare: int
    #: Planes times clusters, and the same rounded up to whole registers.
    pulled: int
    pulls: int
    tallies: int
    #: Moments: a line of `pulls` sums for each lifted column, then for the weights of whole
    #: rows, then for each column's weights in rows that have holes.
    first_moment: int
    bins: int
    first_bin: int
    first_extra: int
    size: int


@portable
def whole_registers(count: int) -> int:
    """Round up for the widest processor, so that totals from unlike machines still add up."""
    return -(-count // 4) * 4


@lru_cache(maxsize=1024)
def _lay_out(needs: Needs, space: Space, clusters: int, columns: int) -> Layout:
    pulls = whole_registers(needs.planes * clusters)
    first_moment = FIRST_STATISTIC + needs.statistics * clusters
    first_bin = first_moment + (space.width + 1 + columns) * pulls
    return Layout(
        clusters=clusters,
        columns=columns,
        width=space.width,
        shapes=size_of(space.parameters),
        traits=size_of(space.parameters + needs.parameters),
        spare=space.spare,
        shiftable=int(space.shiftable),
        pulled=needs.planes * clusters,
        pulls=pulls,
        tallies=needs.statistics,
        first_moment=first_moment,
        bins=needs.bins,
        first_bin=first_bin,
        first_extra=first_bin + needs.bins * clusters,
        size=first_bin + (needs.bins + space.extra) * clusters,
    )


def lay_out(model: Model, clusters: int) -> Layout:
    for part in model:  # Every pass is laid out before it reaches compiled code.
        give_unique_name(type(part))
    return _lay_out(model.rule.needs(), model.distance.space(), clusters, model.distance.columns)


@portable
def origin_of(layout: Layout, state: Array, column: int) -> float:
    """Return what a pass subtracts from a column, so that a large offset costs no digits.

    The centres' value nearest to zero is never much larger than a row near any centre. It is
    rounded so that float32 holds it exactly.
    """
    origin = state[0, column]
    for j in range(1, layout.clusters):
        if abs(state[j, column]) < abs(origin):
            origin = state[j, column]
    return float(np.float32(origin)) if layout.shiftable and abs(origin) < 1e38 else 0.0


class SufficientStatistics(NamedTuple):
    """The totals of one pass. Those of separate blocks of rows add up."""

    layout: Layout
    totals: Array

    def means(self) -> Array:
        """Return the first plane's means about the origin, a line for each cluster."""
        layout = self.layout
        moments = self.totals[layout.first_moment : layout.first_bin]
        lines = moments.reshape(-1, layout.pulls)[:, : layout.clusters]
        with np.errstate(invalid="ignore"):
            return (lines[: layout.columns] / (lines[layout.width] + lines[layout.width + 1 :])).T


@portable
def statistic_of(sums: SufficientStatistics, tally: int, j: int) -> float:
    return sums.totals[FIRST_STATISTIC + tally * sums.layout.clusters + j]


@portable
def count_of(sums: SufficientStatistics, j: int, place: int) -> float:
    return sums.totals[sums.layout.first_bin + j * sums.layout.bins + place]


@portable
def moment_of(sums: SufficientStatistics, plane: int, j: int, line: int) -> float:
    layout = sums.layout
    return sums.totals[layout.first_moment + line * layout.pulls + plane * layout.clusters + j]


@portable
def mass_of(sums: SufficientStatistics, plane: int, j: int, column: int) -> float:
    """Return the weight behind one lifted column's mean."""
    layout = sums.layout
    holed = layout.width + 1 + (column if column < layout.columns else column - layout.columns)
    return moment_of(sums, plane, j, layout.width) + moment_of(sums, plane, j, holed)


@portable
def mean_of(sums: SufficientStatistics, plane: int, j: int, column: int) -> float:
    """Return a weighted mean about the origin, or NaN if no row has a weight in it."""
    mass = mass_of(sums, plane, j, column)
    return moment_of(sums, plane, j, column) / mass if mass > 0 else np.nan
