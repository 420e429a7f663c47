"""Methods that tell a cluster's sure rows, its lower set, from those on its boundary.

Each cluster has two weighted means, or planes: of its lower set, and of its boundary.
"""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from fuzzyswarm.engine.compiling import portable
from fuzzyswarm.engine.layout import (
    Array,
    Model,
    Needs,
    Parameter,
    SufficientStatistics,
    count_of,
    mass_of,
    mean_of,
    statistic_of,
)
from fuzzyswarm.engine.numbers import Number, like, minimum, where
from fuzzyswarm.engine.rules import (
    Row,
    fuzzy_memberships,
    least_distance,
    parameter_of,
    power,
    relative_memberships,
    two_nearest,
)
from fuzzyswarm.engine.solver import with_updated_parameters
from fuzzyswarm.estimators import constraints
from fuzzyswarm.estimators.base import FuzzyClusterer, estimator
from fuzzyswarm.estimators.problem import Problem, Solution
from fuzzyswarm.estimators.swarm import CenterSwarm
from fuzzyswarm.search import counts
from fuzzyswarm.search.pruning import PruningSearch

#: A row's grade in a cluster. Outside its upper set, that is 0.
BOUNDARY, LOWER = 1, 2
TWO_PLANES = Needs(planes=2, descends=False)
_USUAL_RATIO = 1.5  # as in CRAN's SoftClustering
_LEAST_RATIO = 1.001  # by which boundaries are all but empty


@portable
def mix_sets(statistics: SufficientStatistics, j: int, column: int, lower_weight: float) -> float:
    """Return the weighted mix of a lower set's mean and its boundary's, or the one that exists."""
    lower, boundary = mean_of(statistics, 0, j, column), mean_of(statistics, 1, j, column)
    if lower != lower:
        return boundary
    return lower if boundary != boundary else lower_weight * lower + (1 - lower_weight) * boundary


@portable
def _split(row: Row, label: Number, limit: Number, is_sure: Number, factor: Number) -> None:
    """Share out the weights, times `factor`: a sure row's to its own lower set, and any other's to
    the boundary of each cluster within reach."""
    zero = like(factor, 0)
    sure, unsure = where(is_sure, factor, zero), where(is_sure, zero, factor)
    for j in range(row.n_clusters):
        weight = row.weights[j]
        row.weights[j] = where(label == like(label, j), weight * sure, zero)
        row.weights[row.n_clusters + j] = where(row.distances[j] <= limit, weight * unsure, zero)


@portable
def _grade(row: Row, label: Number, limit: Number, is_sure: Number) -> None:
    zero = like(label, 0)
    for j in range(row.n_clusters):
        own = where(label == like(label, j), like(zero, LOWER), zero)
        near = where(row.distances[j] <= limit, like(zero, BOUNDARY), zero)
        row.memberships[j] = where(is_sure, own, near)


class RoughClusterer(FuzzyClusterer):
    """A method with lower and upper sets. Its `predict_proba` gives FCM's memberships."""

    def predict_sets(self, X: Any) -> tuple[Any, Any]:
        """Return the lower and the upper sets, as boolean arrays of shape (n_samples, n_clusters_).

        A row in a lower set surely belongs to that cluster, and is in no other upper set. Any
        other row may belong to each cluster whose upper set holds it, its best one among them.
        """
        grades = self._evaluate(X, "grades")
        return grades == LOWER, grades >= BOUNDARY


class Rough(NamedTuple):
    """A row may belong to each cluster within a multiple of its least distance."""

    m: float
    squared_ratio: float
    lower_weight: float

    def needs(self) -> Needs:
        return TWO_PLANES

    def membership_step(self, row: Row, sample_weight: Number) -> Number:
        label, nearest, second = two_nearest(row)
        for j in range(row.n_clusters):
            row.weights[j] = like(sample_weight, 1)
        limit = nearest * self.squared_ratio
        _split(row, label, limit, second > limit, sample_weight)
        return sample_weight * nearest

    def write_grades(self, row: Row) -> None:
        label, nearest, second = two_nearest(row)
        limit = nearest * self.squared_ratio
        _grade(row, label, limit, second > limit)

    def update_center(self, statistics: SufficientStatistics, j: int, column: int) -> float:
        return mix_sets(statistics, j, column, self.lower_weight)


@estimator
class RoughCMeans(RoughClusterer):
    """Rough c-means (Lingras and West 2004).

    `m` shapes only the start and `predict_proba`, and `objective_` is the sum of the squared
    distances to the nearest centres.

    Parameters
    ----------
    ratio : float or "auto", default="auto"
        A row is in the upper set of each cluster within this multiple of its least distance.
        "auto" is 1.5, with its excess over 1 halved until no lower set is empty.
    lower_weight : float, default=0.7
        The weight of the lower set's mean in a centre. The boundary's mean has the rest.

    Attributes
    ----------
    ratio_ : float

    Examples
    --------
    >>> from fuzzyswarm import RoughCMeans
    >>> model = RoughCMeans(2).fit([[0], [1], [2], [10], [11], [12]])
    >>> lower, upper = model.predict_sets([[1], [6]])
    >>> lower.tolist(), upper.tolist()
    ([[True, False], [False, False]], [[True, False], [True, True]])
    """

    _: KW_ONLY
    ratio: float | Literal["auto"] = "auto"
    lower_weight: float = 0.7

    _constraints: ClassVar = {"ratio": constraints.number_from(1, 1e6).or_one_of("auto")}
    _chosen = ("ratio",)

    def _rule(self, m: float, **chosen: Any) -> Rough:
        return Rough(m, chosen["ratio"] ** 2, float(self.lower_weight))

    def _minimize(self, problem: Problem, centers: Array, m: float) -> Solution:
        def has_lower_sets(centers: Array) -> bool:
            model = Model(problem.distance, self._rule(m, ratio=ratio))
            statistics = problem.first_backend.sufficient_statistics(model, centers)
            return all(mass_of(statistics, 0, j, 0) for j in range(len(centers)))

        ratio = _USUAL_RATIO if self.ratio == "auto" else float(self.ratio)
        while self.ratio == "auto" and ratio > _LEAST_RATIO:
            if has_lower_sets(centers):
                solution = self._solve(problem, centers, m, ratio=ratio)
                if has_lower_sets(solution.fit.centers):
                    return solution
            ratio = 1 + (ratio - 1) / 2
        return self._solve(problem, centers, m, ratio=ratio)


@portable
def _has_margin(nearest: Number, second: Number, total: Number, m: float, sigma: float) -> Number:
    one = like(total, 1)
    return one - power(minimum(nearest / second, one), 1 / (m - 1)) >= total * sigma


class RoughFuzzy(NamedTuple):
    """A row is sure if its top membership leads by sigma, and else lies between two clusters."""

    m: float
    sigma: float
    lower_weight: float

    def needs(self) -> Needs:
        return TWO_PLANES

    def membership_step(self, row: Row, sample_weight: Number) -> Number:
        label, nearest, second = two_nearest(row)
        total = relative_memberships(row, self.m, nearest)
        factor = sample_weight * power(like(total, 1) / total, self.m)
        _split(row, label, second, _has_margin(nearest, second, total, self.m, self.sigma), factor)
        return factor * total * nearest

    def write_grades(self, row: Row) -> None:
        label, nearest, second = two_nearest(row)
        total = relative_memberships(row, self.m, nearest)
        _grade(row, label, second, _has_margin(nearest, second, total, self.m, self.sigma))

    def update_center(self, statistics: SufficientStatistics, j: int, column: int) -> float:
        return mix_sets(statistics, j, column, self.lower_weight)


@estimator
class RoughFuzzyCMeans(RoughClusterer):
    """Rough-fuzzy c-means.

    Parameters
    ----------
    sigma : float, default=0.28
        A row whose top membership leads its second by this much is in its cluster's lower set.
        Any other is in the boundary of both.
    lower_weight : float, default=0.9
        The weight of the lower set's mean in a centre. The boundary's mean has the rest.
    """

    _: KW_ONLY
    sigma: float = 0.28
    lower_weight: float = 0.9

    def _rule(self, m: float, **chosen: Any) -> RoughFuzzy:
        return RoughFuzzy(m, float(self.sigma), float(self.lower_weight))


@estimator
class RoughSwarmFCM(RoughFuzzyCMeans, CenterSwarm):
    """RP-FCM: rough-fuzzy c-means with a swarm, which prunes clusters to find their count.

    `n_clusters=(low, high)` bounds the walk, and `selection_` holds the Davies-Bouldin index of
    each count that it visited.

    Parameters
    ----------
    prune : "least-missed" or "cardinality", default="least-missed"
        Which clusters a round removes. "cardinality", the patent's rule, removes those with the
        smallest lower sets, and ends the walk once none is under `min_cardinality`.
    prune_rate : float, default=0.08
        The share of the clusters that a round removes; at least one goes.
    min_cardinality : float, default=20
        The weight of a lower set that "cardinality" never removes.
    n_steps : int, default=80
        The most steps of a round's swarm. It stops sooner when its best stands still.

    Examples
    --------
    >>> from fuzzyswarm import RoughSwarmFCM
    >>> X = [[x + offset] for x in (0, 1, 2, 3) for offset in (0, 50, 100)]
    >>> RoughSwarmFCM((2, 5), random_state=0).fit(X).n_clusters_
    3
    """

    _: KW_ONLY
    n_steps: int = 80
    prune: Literal["least-missed", "cardinality"] = "least-missed"
    prune_rate: float = 0.08
    min_cardinality: float = 20

    _constraints: ClassVar = {
        "prune": constraints.one_of("least-missed", "cardinality"),
        "prune_rate": constraints.number_from(0, 1),
        "min_cardinality": constraints.number_from(0),
    }

    def _pruning(self, problem: Problem, m: float) -> PruningSearch:
        model, points = Model(problem.distance, self._rule(m)), problem.points

        def smallest_lower_sets(centers: Array, most: int) -> Array:
            sizes = points.row_weights @ (points.evaluate(model, centers, "grades")[0] == LOWER)
            smallest = np.argsort(sizes, kind="stable")[:most]
            return smallest[sizes[smallest] < self.min_cardinality]

        removed = smallest_lower_sets if self.prune == "cardinality" else None
        return PruningSearch(points, model, self._swarm(), problem.rng, self.prune_rate, removed)

    def _select_n_clusters(self, problem: Problem, m: float) -> counts.Selection:
        settings = {"chooses_m": self.m == "auto", "balance": self.balance}
        centers = problem.start(problem.high, m, None, **settings)
        selection = self._pruning(problem, m).run(centers, problem.low, problem.progress)
        return selection._replace(is_final=not self.balance)

    def _minimize(self, problem: Problem, centers: Array, m: float) -> Solution:
        if self._runs_swarm() and not (self.balance and problem.searches_start):
            centers = self._pruning(problem, m).improve(centers)
        return self._solve(problem, centers, m)


# Shadowed sets (Pedrycz 1998) split each cluster's memberships into core, shadow and excluded. The
# threshold α balances what excluding and elevating take from the memberships against the number of
# rows left in the shadow. It follows from a histogram of the memberships in the pass before.

BINS = 512  # which gives α to 0.002

# Cluster parameters: memberships up to the first are excluded, and from the second up are core.
_EXCLUDED, _CORE = 0, 1
# The statistic of the memberships far below α, which are only summed, since counting is slow.
_UNCOUNTED = 1


@portable
def _observe(row: Row, j: int, membership: Number, sample_weight: Number) -> None:
    """Ask the back end to count a membership in the cluster's histogram, or add it to the rest."""
    zero = like(sample_weight, 0)
    is_counted = membership >= like(zero, 0.5 * parameter_of(row, _EXCLUDED, j))
    row.statistics[_UNCOUNTED * row.n_clusters + j] += where(
        is_counted, zero, sample_weight * membership
    )
    row.memberships[j] = minimum(membership * BINS, like(zero, BINS - 1))
    row.distances[j] = where(is_counted, sample_weight, zero)


@portable
def _set_thresholds(statistics: SufficientStatistics, parameters: Array) -> None:
    for j in range(len(parameters)):
        first, top, shadow = BINS, 0, 0.0
        for place in range(BINS):
            if count_of(statistics, j, place) > 0:
                first, top = place if place < first else first, place + 1
                shadow += count_of(statistics, j, place)
        # The balance rises with α, so step α up a bin at a time until it is nearest to 0.
        balance, steps = statistic_of(statistics, _UNCOUNTED, j) - shadow, 0
        while 2 * steps + 2 <= top:
            low, high = count_of(statistics, j, steps), count_of(statistics, j, top - 1 - steps)
            stepped = balance + (low + high) * (1 + (steps + 0.5) / BINS)
            if stepped + balance >= 0:
                break
            balance, steps = stepped, steps + 1
        if not statistic_of(statistics, _UNCOUNTED, j) and steps < first < top:
            steps = first  # α is at least the least membership
        parameters[j, _EXCLUDED] = steps / BINS
        parameters[j, _CORE] = (top - (steps if steps else 1)) / BINS if top else 2.0


@portable
def _is_core(row: Row, j: int, membership: Number) -> Number:
    return membership >= like(membership, parameter_of(row, _CORE, j))


@portable
def _is_excluded(row: Row, j: int, membership: Number) -> Number:
    return membership < like(membership, parameter_of(row, _EXCLUDED, j))


@portable
def _grade_shadowed(row: Row, m: float) -> None:
    label, _, _ = two_nearest(row)
    fuzzy_memberships(row, m)
    zero, boundary = like(label, 0), like(label, BOUNDARY)
    own = boundary
    for j in range(row.n_clusters):
        own = where(
            (label == like(label, j)) & _is_core(row, j, row.memberships[j]), like(own, LOWER), own
        )
    for j in range(row.n_clusters):
        other = where(_is_excluded(row, j, row.memberships[j]) | (own > boundary), zero, boundary)
        row.memberships[j] = where(label == like(label, j), own, other)


class ShadowedClusterer(RoughClusterer):
    """A method whose sets follow from a threshold for each cluster.

    Attributes
    ----------
    thresholds_ : ndarray of shape (n_clusters_, 2)
        A cluster excludes memberships below the first, and its core begins at the second.
    """

    def _minimize(self, problem: Problem, centers: Array, m: float) -> Solution:
        model = Model(problem.distance, self._rule(m))
        state = model.pack(centers, {"thresholds": np.zeros((len(centers), 2))})
        state = with_updated_parameters(
            model, problem.first_backend.sufficient_statistics(model, state), state
        )
        return self._solve(problem, centers, m, model.unpack(state))


class Shadowed(NamedTuple):
    """A row has the weight 1 in the core, u ** m in the shadow, and u ** m ** m if excluded."""

    m: float

    def needs(self) -> Needs:
        return Needs(
            statistics=2, parameters=(Parameter("thresholds", (2,)),), descends=False, bins=BINS
        )

    def membership_step(self, row: Row, sample_weight: Number) -> Number:
        nearest, one = least_distance(row), like(sample_weight, 1)
        total = relative_memberships(row, self.m, nearest)
        top = one / total
        factor, exponent = power(top, self.m), self.m ** (self.m - 1)
        for j in range(row.n_clusters):
            membership, weight = row.memberships[j] * top, row.weights[j] * factor
            weight = where(_is_excluded(row, j, membership), power(weight, exponent), weight)
            row.weights[j] = sample_weight * where(_is_core(row, j, membership), one, weight)
            _observe(row, j, membership, sample_weight)
        return sample_weight * factor * total * nearest

    def write_grades(self, row: Row) -> None:
        _grade_shadowed(row, self.m)

    def update_parameters(self, statistics: SufficientStatistics, parameters: Array) -> None:
        _set_thresholds(statistics, parameters)


@estimator
class ShadowedCMeans(ShadowedClusterer):
    """Shadowed c-means (Mitra, Pedrycz and Barman 2010), which finds its own thresholds."""

    def _rule(self, m: float, **chosen: Any) -> Shadowed:
        return Shadowed(m)


class ShadowedRough(NamedTuple):
    """Rough c-means, with the core as the lower set and the shadow as the boundary."""

    m: float
    lower_weight: float

    def needs(self) -> Needs:
        return Needs(
            planes=2,
            statistics=2,
            parameters=(Parameter("thresholds", (2,)),),
            descends=False,
            bins=BINS,
        )

    def membership_step(self, row: Row, sample_weight: Number) -> Number:
        nearest, zero = least_distance(row), like(sample_weight, 0)
        total = relative_memberships(row, self.m, nearest)
        top = like(total, 1) / total
        for j in range(row.n_clusters):
            membership = row.memberships[j] * top
            is_core = _is_core(row, j, membership)
            row.weights[j] = where(is_core, sample_weight, zero)
            is_outside = is_core | _is_excluded(row, j, membership)
            row.weights[row.n_clusters + j] = where(is_outside, zero, sample_weight)
            _observe(row, j, membership, sample_weight)
        return sample_weight * power(top, self.m) * total * nearest

    def write_grades(self, row: Row) -> None:
        _grade_shadowed(row, self.m)

    def update_center(self, statistics: SufficientStatistics, j: int, column: int) -> float:
        return mix_sets(statistics, j, column, self.lower_weight)

    def update_parameters(self, statistics: SufficientStatistics, parameters: Array) -> None:
        _set_thresholds(statistics, parameters)


@estimator
class ShadowedRoughCMeans(ShadowedClusterer):
    """Rough c-means with a shadowed set's core as lower set, and its shadow as boundary.

    Parameters
    ----------
    lower_weight : float, default=0.7
        The weight of the core's mean in a centre. The shadow's mean has the rest.
    """

    _: KW_ONLY
    lower_weight: float = 0.7

    def _rule(self, m: float, **chosen: Any) -> ShadowedRough:
        return ShadowedRough(m, float(self.lower_weight))
