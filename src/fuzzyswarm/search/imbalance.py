"""Clusters of unequal size, without labels."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fuzzyswarm.engine.backend import Backend
from fuzzyswarm.engine.batch import minimize_each
from fuzzyswarm.engine.layout import (
    SIZE,
    Array,
    Model,
    Needs,
    Parameter,
    SufficientStatistics,
    size_of,
    statistic_of,
)
from fuzzyswarm.engine.numbers import Number, like, where
from fuzzyswarm.engine.rules import (
    Row,
    adjust_distances,
    membership_step,
    parameter_of,
    relabel,
    two_nearest,
    update_center,
    update_parameters,
    with_settings,
)
from fuzzyswarm.engine.solver_state import Stop
from fuzzyswarm.search.sample import Sample
from fuzzyswarm.search.swaps import cluster_statistics

_STARTS = 8  # enough to draw a row of a far cluster that holds a twentieth of the rows
_LEAST_ROWS = 10  # fewer are outliers


class Balanced(NamedTuple):
    """Another rule, with each row weighed by the mean size over the size of its cluster."""

    m: float
    inner: Any
    #: The places of the sizes and of the balance weights, which follow the inner rule's own.
    statistic: int
    parameter: int

    def needs(self) -> Needs:
        needs: Needs = self.inner.needs()
        return needs._replace(
            statistics=self.statistic + 1,
            parameters=(*needs.parameters, Parameter("balance_weights")),
            descends=False,
        )

    def with_settings(self, settings: Array) -> "Balanced":
        inner = with_settings(self.inner, settings)
        return Balanced(inner.m, inner, self.statistic, self.parameter)

    def adjust_distances(self, row: Row) -> None:
        adjust_distances(self.inner, row)

    def relabel(self, label: Number, nearest: Number) -> Number:
        return relabel(self.inner, label, nearest)

    def membership_step(self, row: Row, sample_weight: Number) -> Number:
        label, _, _ = two_nearest(row)
        factor = zero = like(sample_weight, 0)
        for j in range(row.n_clusters):
            is_own = label == like(label, j)
            factor = where(is_own, like(zero, parameter_of(row, self.parameter, j)), factor)
            row.statistics[self.statistic * row.n_clusters + j] += where(
                is_own, sample_weight, zero
            )
        return membership_step(self.inner, row, sample_weight * factor)

    def update_center(self, statistics: SufficientStatistics, j: int, column: int) -> float:
        return update_center(self.inner, statistics, j, column)

    def update_parameters(self, statistics: SufficientStatistics, parameters: Array) -> None:
        update_parameters(self.inner, statistics, parameters)
        mean_size = 0.0
        for j in range(len(parameters)):
            mean_size += statistic_of(statistics, self.statistic, j) / len(parameters)
        for j in range(len(parameters)):
            size = statistic_of(statistics, self.statistic, j)
            parameters[j, self.parameter] = mean_size / size if size > 0 else 1.0


def balanced(backend: Backend, model: Model, state: Array) -> tuple[Model, Array]:
    """Return the model and the state in which each cluster's rows weigh as much as any other's."""
    needs, sizes = model.rule.needs(), backend.score(model, state).statistics[SIZE]
    rule = Balanced(model.rule.m, model.rule, needs.statistics, size_of(needs.parameters))
    weights = np.divide(sizes.mean(), sizes, out=np.ones_like(sizes), where=sizes > 0)
    return Model(model.distance, rule), np.column_stack([state, weights])


def _likelihood(sample: Sample, centers: Array, labels: Array) -> float:
    """Return a row's mean log-likelihood if the clusters are normal and share their covariance."""
    shares = np.bincount(labels, sample.weights, len(centers)) / sample.total_weight
    if not shares.all():
        return -np.inf
    gaps = sample.filled - centers[labels]
    if sample.weights is not None:
        gaps *= np.sqrt(sample.weights)[:, None]
    # Both products have the same eigenvalues, but for zeros.
    n_features = sample.shape[1]
    scatter = gaps.T @ gaps if n_features <= len(gaps) else gaps @ gaps.T
    ridge = 0.1 * np.trace(scatter) / n_features + 1e-300
    log_det = np.linalg.slogdet(0.9 * scatter + ridge * np.eye(len(scatter)))[1]
    return float(
        shares @ np.log(shares) - (log_det + (n_features - len(scatter)) * np.log(ridge)) / 2
    )


def _starts(sample: Sample, state: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Yield the state, then copies with the least needed centre on a far row."""
    yield state
    n_features = sample.shape[1]
    clusters = cluster_statistics(sample, state[:, :n_features])
    if len(state) > 1 and clusters.nearest.any():
        chances = (clusters.nearest.astype(np.float64) / clusters.nearest.max()) ** 2
        chances *= 1 if sample.weights is None else sample.weights
        for row in rng.choice(len(chances), _STARTS, p=chances / chances.sum()):
            moved = state.copy()
            moved[clusters.removal_costs.argmin(), :n_features] = sample.filled[row]
            yield moved


def start_with_small_clusters(
    sample: Sample, model: Model, state: Array, rng: np.random.Generator
) -> Array:
    """Return centres from which a method for unequal sizes can find a small cluster.

    FCM's optimum splits a large cluster and swallows a small one, and such a method often stays
    there. So it runs from several starts, and the likeliest partition wins.
    """
    starts, n_features = np.array(list(_starts(sample, state, rng))), sample.shape[1]
    ends = minimize_each(sample, model, starts, Stop(100, 1e-3 * sample.radius)).states
    best, best_likelihood = state[:, :n_features], -np.inf
    for start, end in enumerate(ends):
        (labels,) = sample.evaluate(model, end, "labels")
        # An outlier on its own is very likely, but is no cluster.
        if start == 0 or np.bincount(labels, minlength=len(end)).min() >= _LEAST_ROWS:
            likelihood = _likelihood(sample, end[:, :n_features], labels)
            if likelihood > best_likelihood:
                best, best_likelihood = end[:, :n_features], likelihood
    return best
