"""What a model asks of a pass, and where the pass keeps each number."""

import math
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from fuzzyswarm.engine.compiling import HOOKS, give_unique_name, portable

Array = np.ndarray[Any, Any]

# What a pass does.
EVALUATE = 0  # write values for each row
SCORE = 1  # sum the objective and the rule's statistics, with the sizes and the silhouette
SUM = 2  # sum all that an update needs
ITERATE = 3  # sum and update, until the fit ends

# A pass returns one float64 array, its totals, which starts with these. The rule's statistics
# follow, cluster sizes first, then the moments, then any histograms, then a distance's own sums.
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

    #: Weighted means of the rows for each cluster, each with its own set of weights, or plane.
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
    """What a distance asks of the engine."""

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


class Distance(Protocol):
    """A NamedTuple of numbers. It overrides the hooks in which it is not Euclidean."""

    @property
    def n_features(self) -> int: ...

    def space(self) -> Space: ...


class MembershipRule(Protocol):
    """A NamedTuple of numbers. It overrides the hooks in which it is not fuzzy c-means."""

    @property
    def m(self) -> float: ...

    def needs(self) -> Needs: ...


class Model(NamedTuple):
    """A method: how distance is measured, and how distances become weights."""

    distance: Distance
    rule: MembershipRule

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
        parameters, end = {}, self.distance.n_features
        for name, shape in self.parameters:
            start, end = end, end + math.prod(shape)
            parameters[name] = state[:, start:end].reshape(-1, *shape)
        return parameters


@cache
def _prepare_classes(distance: type, rule: type) -> None:
    """Check both classes against their protocols, and give them names of their own."""
    for kind, role, protocol in ((distance, "distance", Distance), (rule, "rule", MembershipRule)):
        required = [name for name in vars(protocol) if name[0] != "_"]
        known = sorted({*required, *HOOKS[role]})
        # A misspelt hook would never be called, and the method would be plain FCM.
        for name in dir(kind):
            is_own = name[0] != "_" and not hasattr(tuple, name)
            if is_own and callable(getattr(kind, name)) and name not in known:
                hint = "".join(f" Did you mean {one}?" for one in get_close_matches(name, known, 1))
                raise TypeError(
                    f"{kind.__name__}.{name} is no hook of a {role}.{hint} "
                    f"A {role} may define {', '.join(known)}."
                )
        if not all(hasattr(kind, name) for name in (*required, "_fields")):
            raise TypeError(f"{kind.__name__} must be a NamedTuple with {' and '.join(required)}.")
        give_unique_name(kind)


class Layout(NamedTuple):
    """The sizes of one pass. A state has a line for each cluster: its centre, then parameters."""

    n_clusters: int
    n_features: int
    width: int
    #: The numbers after a centre: the distance's, which come first, and all of them.
    n_distance_parameters: int
    n_parameters: int
    shiftable: int
    spare: int
    #: A row's weights (planes times clusters), and the same rounded up to whole registers.
    n_weights: int
    weight_stride: int
    n_statistics: int
    #: Moments: a line of `weight_stride` weighted sums for each lifted column, then for the
    #: weights of complete rows, then for each column's weights in rows with missing cells.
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
def _lay_out(needs: Needs, space: Space, n_clusters: int, n_features: int) -> Layout:
    weight_stride = whole_registers(needs.planes * n_clusters)
    first_moment = FIRST_STATISTIC + needs.statistics * n_clusters
    first_bin = first_moment + (space.width + 1 + n_features) * weight_stride
    return Layout(
        n_clusters=n_clusters,
        n_features=n_features,
        width=space.width,
        n_distance_parameters=size_of(space.parameters),
        n_parameters=size_of(space.parameters + needs.parameters),
        spare=space.spare,
        shiftable=int(space.shiftable),
        n_weights=needs.planes * n_clusters,
        weight_stride=weight_stride,
        n_statistics=needs.statistics,
        first_moment=first_moment,
        bins=needs.bins,
        first_bin=first_bin,
        first_extra=first_bin + needs.bins * n_clusters,
        size=first_bin + (needs.bins + space.extra) * n_clusters,
    )


def lay_out(model: Model, n_clusters: int) -> Layout:
    _prepare_classes(type(model[0]), type(model[1]))  # every pass comes here before compiled code
    return _lay_out(
        model.rule.needs(), model.distance.space(), n_clusters, model.distance.n_features
    )


@portable
def origin_of(layout: Layout, state: Array, column: int) -> float:
    """Return what a pass subtracts from a column, so that a large offset costs no digits.

    The centres' value nearest to zero is never much larger than a row near any centre. It is
    rounded so that float32 holds it exactly.
    """
    origin = state[0, column]
    for j in range(1, layout.n_clusters):
        if abs(state[j, column]) < abs(origin):
            origin = state[j, column]
    return float(np.float32(origin)) if layout.shiftable and abs(origin) < 1e38 else 0.0


def rule_statistics(layout: Layout, totals: Array) -> Array:
    """Return the rule's statistics in one pass's totals or many, with a column for each cluster."""
    shape = (*totals.shape[:-1], layout.n_statistics, layout.n_clusters)
    return totals[..., FIRST_STATISTIC : layout.first_moment].reshape(shape)


class SufficientStatistics(NamedTuple):
    """The totals of one pass. Those of separate blocks of rows add up."""

    layout: Layout
    totals: Array

    def means(self) -> Array:
        """Return the first plane's means about the origin, a line for each cluster."""
        layout = self.layout
        moments = self.totals[layout.first_moment : layout.first_bin]
        lines = moments.reshape(-1, layout.weight_stride)[:, : layout.n_clusters]
        with np.errstate(invalid="ignore"):
            return (
                lines[: layout.n_features] / (lines[layout.width] + lines[layout.width + 1 :])
            ).T


@portable
def statistic_of(stats: SufficientStatistics, statistic: int, j: int) -> float:
    return stats.totals[FIRST_STATISTIC + statistic * stats.layout.n_clusters + j]


@portable
def count_of(stats: SufficientStatistics, j: int, place: int) -> float:
    return stats.totals[stats.layout.first_bin + j * stats.layout.bins + place]


@portable
def moment_of(stats: SufficientStatistics, plane: int, j: int, line: int) -> float:
    layout = stats.layout
    return stats.totals[
        layout.first_moment + line * layout.weight_stride + plane * layout.n_clusters + j
    ]


@portable
def mass_of(stats: SufficientStatistics, plane: int, j: int, column: int) -> float:
    """Return the sum of the weights, or mass, behind one lifted column's mean."""
    layout = stats.layout
    line = layout.width + 1 + (column if column < layout.n_features else column - layout.n_features)
    return moment_of(stats, plane, j, layout.width) + moment_of(stats, plane, j, line)


@portable
def mean_of(stats: SufficientStatistics, plane: int, j: int, column: int) -> float:
    """Return a weighted mean about the origin, or NaN if no row has a weight in it."""
    mass = mass_of(stats, plane, j, column)
    return moment_of(stats, plane, j, column) / mass if mass > 0 else np.nan
