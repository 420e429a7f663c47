"""From a pass's scatter to each cluster's next shape, for the methods whose clusters have one."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotri

from fuzzyswarm.engine.covariance import Mahalanobis, Scatter, mirrored, scatter_of
from fuzzyswarm.engine.layout import FIRST_TALLY, Array, Maths, Sums
from fuzzyswarm.engine.rows import Rows
from fuzzyswarm.engine.rules.elliptic import MEMBERS, FuzzyCounted, Mixture
from fuzzyswarm.search.axes import principal_axes
from fuzzyswarm.search.fuzzifier import automatic_m
from fuzzyswarm.search.sample import Sample
from fuzzyswarm.search.starts import start_centers

#: The most numbers in all clusters' covariances together.
MOST_CELLS = 25_000_000
FREEDOM = 5.0


def _mean_variance(matrices: Array) -> Array:
    return np.asarray(np.trace(matrices, axis1=-2, axis2=-1) / matrices.shape[-1])[..., None]


def _widened(matrices: Array, variance: Array | float) -> Array:
    """Add a variance to every column, in place."""
    np.einsum("...ii->...i", matrices)[...] += variance
    return matrices


def shrunk(matrices: Array, share: float, floor: float) -> Array:
    """Move covariances by this share towards round ones of the same total variance."""
    return _widened((1 - share) * matrices, share * _mean_variance(matrices) + floor)


def pooled_shares(members: Array, columns: int) -> Array:
    """Return how much of each cluster's covariance comes from all clusters together."""
    return np.asarray(5 * columns / (5 * columns + members))


def _covariances(scatter: Scatter) -> Array:
    # Divided by the memberships, heavy tails would take hundreds of updates to settle.
    return np.asarray(
        scatter.squares / np.where(scatter.masses > 0, scatter.masses, 1)[:, None, None]
    )


def _pooled(scatter: Scatter, members: Array) -> tuple[Array, Array]:
    """Return each covariance drawn towards their weighted average, and that average."""
    average = scatter.squares.sum(axis=0) / scatter.masses.sum()
    shares = pooled_shares(members, len(average))[:, None, None]
    return (1 - shares) * _covariances(scatter) + shares * average, average


def _inverses(covariances: Array) -> tuple[Array, Array]:
    """Return each precision as a line, and the logarithm of each covariance's determinant."""
    factors = np.linalg.cholesky(covariances)
    log_volumes = 2 * np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
    for factor in factors:
        factor[:] = dpotri(factor.T, lower=False, overwrite_c=True)[0].T
    return mirrored(factors).reshape(len(factors), -1), log_volumes


def members_of(sums: Sums) -> Array:
    first = FIRST_TALLY + MEMBERS * sums.layout.clusters
    return sums.totals[first : first + sums.layout.clusters]


def round_state(centers: Array, precision: Array | None = None) -> Array:
    """Return a state in which every cluster has one precision, by default the Euclidean one."""
    shape = np.eye(centers.shape[1]) if precision is None else precision
    return np.column_stack([centers, np.tile(shape.ravel(), (len(centers), 1))])


def fuzzy_maths(columns: int, m: float, normalised: bool = False) -> Maths:
    return Maths(Mahalanobis(columns), FuzzyCounted(float(m), int(normalised)))


def mixture_maths(columns: int, freedom: float) -> Maths:
    return Maths(Mahalanobis(columns), Mixture(2.0, freedom, float(columns)))


def _roundness(columns: int) -> float:
    """Return the share by which Gustafson and Kessel's covariances are shrunk."""
    return min(max(0.05 * (columns - 2), 0.02), 0.75)


def as_one_cluster(sample: Sample) -> Sample:
    """Return the rows in the metric of a Gustafson-Kessel cluster that holds them all."""
    gaps, columns = sample.filled - sample.mean, sample.shape[1]
    scatter, axes = principal_axes(gaps, sample.weights)
    share = _roundness(columns)
    variances = (1 - share) * scatter / (scatter.sum() / columns or 1) + share
    return sample.like(gaps @ (axes / np.sqrt(variances)))


def unit_volumes(scatter: Scatter, members: Array, floor: float) -> Array:
    """Return Gustafson and Kessel's state, in which every precision has the determinant 1."""
    columns = scatter.means.shape[1]
    precisions, log_volumes = _inverses(shrunk(_covariances(scatter), _roundness(columns), floor))
    return np.column_stack([scatter.means, precisions * np.exp(log_volumes / columns)[:, None]])


def _mixture_state(means: Array, covariances: Array, members: Array, log_peak: float) -> Array:
    precisions, log_volumes = _inverses(covariances)
    log_shares = np.log(np.maximum(members / members.sum(), 1e-30))
    return np.column_stack([means, precisions, log_shares - log_volumes / 2 + log_peak])


def student_mixture(scatter: Scatter, members: Array, floor: float) -> Array:
    """Return Gath and Geva's state."""
    (covariances, average), columns = _pooled(scatter, members), scatter.means.shape[1]
    covariances = _widened(0.97 * covariances, 0.03 * _mean_variance(average) + floor)
    log_peak = math.lgamma((FREEDOM + columns) / 2) - math.lgamma(FREEDOM / 2)
    log_peak -= columns / 2 * math.log(FREEDOM * math.pi)
    return _mixture_state(scatter.means, covariances, members, log_peak)


def normal_mixture(scatter: Scatter, members: Array, floor: float, shrinkage: float = 0.1) -> Array:
    """Return the state of the shape-adaptive method's last step."""
    columns = scatter.means.shape[1]
    covariances = shrunk(_pooled(scatter, members)[0], shrinkage, floor)
    return _mixture_state(scatter.means, covariances, members, -columns / 2 * math.log(2 * math.pi))


@dataclass(frozen=True)
class ShapeUpdate:
    """One update of the centres and shapes. `floor` is a variance that every column keeps."""

    reshape: Callable[[Scatter, Array, float], Array]
    floor: float
    #: Missing cells are filled by regression, which could carry a centre past these.
    bounds: tuple[Array, Array]

    def __call__(self, rows: Rows, maths: Maths, state: Array) -> tuple[Sums, Array]:
        sums = rows.sums(maths, state)
        scatter = scatter_of(sums, state[:, : rows.shape[1]])
        np.clip(scatter.means, *self.bounds, out=scatter.means)
        reshaped = self.reshape(scatter, members_of(sums), self.floor)
        others = state[:, reshaped.shape[1] :]
        return sums, np.column_stack([reshaped, others]) if others.size else reshaped


def whitened_start(
    sample: Sample, count: int, m: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return FCM's centres for the rows as they look with no direction longer than another.

    With them comes the matrix that makes the rows so. There must be more rows than columns.
    """
    gaps = sample.filled - sample.mean
    scatter, axes = principal_axes(gaps, sample.weights)
    lengths = np.sqrt(scatter / scatter.mean() + 0.01)
    whitened = sample.like(gaps @ (axes / lengths))
    centers = start_centers(whitened, "auto", count, min(m, automatic_m(whitened)), rng)
    return sample.mean + (centers * lengths) @ axes.T, axes / lengths


def information_criterion(rows: Rows, maths: Maths, state: Array) -> float:
    """Return BIC for a mixture's crisp partition (ICL), in nats for each row. Lower is better.

    Unlike plain BIC it does not reward overlapping components that only refine one cluster's shape.
    """
    weights, columns = rows.host_weights(), rows.shape[1]
    total = rows.shape[0] if weights is None else float(weights.sum())
    labels, costs = rows.describe(maths, state, "labels", "nearest")
    members = np.bincount(labels, weights, len(state))
    if not members.all():
        return math.inf
    own_shapes = (1 - pooled_shares(members, columns)).sum()
    free = len(state) * (columns + 1) + own_shapes * columns * (columns + 1) / 2
    # A sample's rows stand for more, but tell no more than their own number.
    rows_seen = min(total, rows.shape[0]) if weights is not None and total > 1 else rows.shape[0]
    penalty = free * math.log(rows_seen) / (2 * rows_seen)
    return float(np.average(costs, weights=weights)) * math.log(2) + penalty
